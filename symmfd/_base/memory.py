"""How much memory a result may take."""

import math
import os
from functools import cache


@cache
def physical_memory() -> float:
    """The machine's memory in bytes, or infinity if the system does not say."""
    try:
        return os.sysconf("SC_PHYS_PAGES") * os.sysconf("SC_PAGE_SIZE")
    except (AttributeError, ValueError, OSError):
        return math.inf
