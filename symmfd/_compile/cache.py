"""The disk cache: files named by a hash of all that went into them.

A file is written whole or not at all and carries a checksum, so processes may share the folder
without locks, and a damaged file is simply made again. A folder that cannot be written to costs
time and nothing else.
"""

import hashlib
import os
import re
from collections.abc import Callable
from contextlib import suppress
from functools import cache
from pathlib import Path

from symmfd._base.atomic import replacing
from symmfd._base.locks import building

_PACKAGE = Path(__file__).resolve().parent.parent
_IMPORT = re.compile(r"^ *from (symmfd[\w.]*) import (\([^)]*\)|.*)", re.MULTILINE)


def folder() -> Path:
    """The cache folder: `SYMMFD_CACHE`, else the user's own."""
    if chosen := os.environ.get("SYMMFD_CACHE"):
        return Path(chosen).expanduser()
    from platformdirs import user_cache_path

    return user_cache_path("symmfd", appauthor=False)


def digest(*parts: str) -> str:
    return hashlib.sha256("\0".join(parts).encode("utf-8", "backslashreplace")).hexdigest()[:32]


@cache
def code_version(*packages: str) -> str:
    """A hash of the source of these subpackages: what they made is stale once they change."""
    files = [file for name in packages for file in sorted((_PACKAGE / name).rglob("*.py"))]
    return digest(*(file.read_text(encoding="utf-8") for file in files))


@cache
def module_version(module: str) -> str:
    """A hash of the source of one of our modules and of all that it imports, wherever they lie."""
    sources: dict[str, str] = {}
    waiting = [module]
    while waiting:
        name = waiting.pop()
        file = _PACKAGE.joinpath(*name.split(".")[1:]).with_suffix(".py")
        if name not in sources and file.is_file():
            sources[name] = file.read_text(encoding="utf-8")
            for origin, names in _IMPORT.findall(sources[name]):
                waiting += [origin, *(f"{origin}.{part}" for part in re.findall(r"\w+", names))]
    return digest(module, *(sources[name] for name in sorted(sources)))


def cached(name: str, build: Callable[[], bytes]) -> bytes:
    """The content of the cache's file `name`, made by `build` unless it is there and sound."""
    path = folder() / name
    with building:
        with suppress(OSError):
            header, _, content = path.read_bytes().partition(b"\n")
            if header == _header(name, content):
                return content
        content = build()
        with suppress(OSError):
            path.parent.mkdir(parents=True, exist_ok=True)
            with replacing(path) as draft:
                draft.write_bytes(_header(name, content) + b"\n" + content)
        return content


def _header(name: str, content: bytes) -> bytes:
    return b"# checksum " + hashlib.sha256(name.encode() + content).hexdigest().encode()
