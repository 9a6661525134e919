"""Write a file whole or not at all."""

import os
import shutil
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from pathlib import Path


def draft_of(path: str | os.PathLike[str]) -> Path:
    """Return a hidden name that is new, beside the file that `path` leads to."""
    target = Path(os.path.realpath(path))
    return target.with_name(f".{target.stem[:100]}.{os.urandom(6).hex()}{Path(path).suffix}")


@contextmanager
def replacing(path: str | os.PathLike[str]) -> Iterator[Path]:
    """Yield a path to write to, which takes the place of `path` if the block succeeds.

    The draft has the same suffix, for writers that choose a format by it. A link is followed and
    an existing file keeps its permissions. A device or a pipe cannot be replaced, so it is
    yielded itself. Close the draft within the block: Windows renames no file that is open.
    """
    if Path(path).exists() and not Path(path).is_file():
        yield Path(path)
        return
    target, draft = Path(os.path.realpath(path)), draft_of(path)
    try:
        yield draft
        with suppress(FileNotFoundError):
            shutil.copymode(target, draft)
        os.replace(draft, target)
    finally:
        with suppress(OSError):
            draft.unlink()
