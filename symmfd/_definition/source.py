"""Where a definition came from, so that an error can name the file, the line and the key."""

from collections.abc import Iterator, Mapping
from contextlib import contextmanager
from dataclasses import dataclass, field
from pathlib import Path

from symmfd._base.errors import DefinitionError
from symmfd._definition.syntax import FormulaError

#: The way to a value: ("embedding", 1) or ("domain", "sigma", 0).
Place = tuple[str | int, ...]


@dataclass(frozen=True)
class Source:
    file: str = ""
    lines: Mapping[Place, int] = field(default_factory=dict)
    #: What the paths of array files are relative to.
    folder: Path = Path()

    def error(self, place: Place, message: str) -> DefinitionError:
        enclosing = (place[:length] for length in range(len(place), 0, -1))
        line = next((f":{self.lines[outer]}" for outer in enclosing if outer in self.lines), "")
        key = "".join(f"[{part}]" if isinstance(part, int) else f".{part}" for part in place)[1:]
        parts = (self.file + line, key[:80], message)
        return DefinitionError(" ".join(": ".join(filter(None, parts)).splitlines()))

    @contextmanager
    def at(self, *place: str | int) -> Iterator[None]:
        """Give any complaint about a formula inside the block its place."""
        try:
            yield
        except FormulaError as error:
            raise self.error(place, str(error)) from None
