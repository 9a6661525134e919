"""`python -m symmfd` is the `symmfd` command."""

import sys

from symmfd._cli.main import main

if __name__ == "__main__":
    sys.exit(main())
