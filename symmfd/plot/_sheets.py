"""Figures of several panels, made and saved without pyplot, so without any display."""

import os
from collections.abc import Sequence
from pathlib import Path
from typing import Any

from matplotlib import rc_context
from matplotlib.figure import Figure

from symmfd._base.atomic import replacing
from symmfd._base.errors import InputError
from symmfd.plot._canvas import PANEL_INCHES

# Without a date, the same picture is the same file.
_METADATA: dict[str, dict[str, Any]] = {
    ".png": {},
    ".svg": {"Date": None},
    ".pdf": {"CreationDate": None},
}


def sheet(solid: Sequence[bool], columns: int | None = None) -> tuple[Figure, list[Any]]:
    """A figure with one panel for each entry, three-dimensional where it is true."""
    columns = columns or len(solid)
    rows = -(-len(solid) // columns)
    figure = Figure((PANEL_INCHES[0] * columns, PANEL_INCHES[1] * rows), layout="constrained")
    return figure, [
        figure.add_subplot(rows, columns, place, projection="3d" if is_solid else None)
        for place, is_solid in enumerate(solid, start=1)
    ]


def check_picture_format(path: Path) -> None:
    if path.suffix.lower() not in _METADATA:
        raise InputError(f"{path}: a picture is written as .png, .svg or .pdf. End its name so.")


def save(figure: Figure, path: str | os.PathLike[str], dpi: int = 130) -> None:
    """Write the whole figure, or leave the file as it was."""
    suffix = Path(path).suffix.lower()
    with replacing(path) as draft, rc_context({"svg.hashsalt": "symmfd"}):
        figure.savefig(
            draft, format=suffix[1:], dpi=dpi, bbox_inches="tight", metadata=_METADATA[suffix]
        )
