"""Read base points from a table, and say of a bad one which line it is on."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace

import numpy as np

from symmfd._base.arrays import Floats
from symmfd._base.errors import InputError, warn
from symmfd._io.names import names_a_total
from symmfd._io.tables.angles import warn_of_degrees
from symmfd._io.tables.columns import (
    ColumnChoice,
    columns_by_name,
    count_coordinates,
    match_columns,
)
from symmfd._io.tables.numerals import read_numeral
from symmfd._io.tables.table import Table
from symmfd._manifold.loading import with_shape
from symmfd._manifold.manifold import Manifold, internals
from symmfd._manifold.points import PointError

ONE_POINT = ("",)
A_PAIR = ("a_", "b_")


@dataclass(frozen=True)
class DataSpace:
    """The manifold that data is read for, and how the data's numbers relate to it."""

    manifold: Manifold
    free_dimension: bool = False
    ambient: bool = False
    #: The side of the matrix that each row stands for, where that is not the ambient point itself.
    side: int = 0

    @property
    def coordinates(self) -> Sequence[str]:
        if self.side:
            return [f"R{i}_{j}" for i in range(self.side) for j in range(self.side)]
        if not self.ambient:
            return self.manifold.coordinates
        if not self.manifold.ambient_coordinates:
            raise InputError(
                f"{self.manifold.name} has no embedding, so it has no ambient coordinates. "
                "Leave out --ambient."
            )
        return self.manifold.ambient_coordinates

    def names(self, prefixes: Sequence[str]) -> list[str]:
        return [prefix + name for prefix in prefixes for name in self.coordinates]

    def sized(self, count: int) -> "DataSpace":
        """Return the space whose points have `count` numbers, if the dimension is free."""
        if not self.free_dimension or count < 1 or count == len(self.coordinates):
            return self
        shape = (count,)
        if self.ambient and not internals(self.manifold).definition.ambient_axes:
            shape = (self.manifold.dim + count - len(self.coordinates),)
        return replace(self, manifold=with_shape(self.manifold, shape, self.ambient))

    def base_points(
        self, numbers: Floats, place: Callable[[int], str], where: str, names: Sequence[str]
    ) -> Floats:
        """Check the rows of `numbers` as points. `place(row)` says where the user wrote one."""
        inner = internals(self.manifold)
        try:
            if self.ambient:
                shape = (self.side, self.side) if self.side else numbers.shape[1:]
                return inner.located(numbers.reshape(len(numbers), *shape), where)
            points = inner.base_points(numbers, where)
        except PointError as error:
            raise InputError(f"{place(error.row or 0)}: {error.reason}") from None
        warn_of_degrees(self.manifold, points, where, names)
        return points


@dataclass(frozen=True)
class TablePoints:
    """`points` has an array of base points for each prefix; `numbers` is `columns` as read."""

    manifold: Manifold
    table: Table
    columns: list[int]
    numbers: Floats
    points: tuple[Floats, ...]


def read_points(
    table: Table, space: DataSpace, choice: ColumnChoice, prefixes: Sequence[str] = ONE_POINT
) -> TablePoints:
    """Read one point from each row, or one for each of the `prefixes` of the columns' names."""
    table = _without_totals(table)
    groups = [len(table.groups.get(name, ())) for name in choice.named]
    if table.stack and groups in ([], [table.stack**2]):
        space = _for_matrices(table, table.stack, space)
    if not (space.ambient or choice.named) and _has_ambient_names(table, space, prefixes):
        raise InputError(
            f"{table.where}: its columns are named as the ambient coordinates of "
            f"{space.manifold.name} are. If they are those, add --ambient; else use --columns."
        )
    if space.free_dimension:
        stems = [
            name.removesuffix("0") for name in space.names(prefixes)[:: len(space.coordinates)]
        ]
        space = space.sized(count_coordinates(table, choice, stems) // len(prefixes))
    columns, size = _match(table, space, choice, prefixes), len(space.coordinates)
    parts = [slice(start, start + size) for start in range(0, len(columns), size)]
    if table.has_header and space.ambient and not table.stack:
        for part in parts:
            names = table.names_of(columns[part])
            if order := internals(space.manifold).quaternion_order(names):
                columns[part] = [columns[part][k] for k in order]
    numbers = table.numbers(columns)
    points = tuple(
        space.base_points(numbers[:, part], table.place, table.where, table.names_of(columns[part]))
        for part in parts
    )
    return TablePoints(space.manifold, table, columns, numbers, points)


def _for_matrices(table: Table, side: int, space: DataSpace) -> DataSpace:
    """The space for a stack of matrices: they are ambient points, and they set its size."""
    if space.ambient or internals(space.manifold).matrix_shape:
        space = replace(space, ambient=True).sized(side**2)
        if len(space.coordinates) == side**2:
            return replace(space, free_dimension=False)
        if internals(space.manifold).matrix_shape == (side, side):
            return replace(space, free_dimension=False, side=side)
    raise InputError(
        f"{table.where}: has shape {(len(table), side, side)}, but the points of this "
        f"{space.manifold.name} are not {side} by {side} matrices. Save one row per point, or "
        "name a manifold of such matrices, as spd is."
    )


def _has_ambient_names(table: Table, space: DataSpace, prefixes: Sequence[str]) -> bool:
    """Whether the columns are named as ambient coordinates: x, y where the base is r, theta."""

    def has_all(names: Sequence[str]) -> bool:
        wanted = [prefix + name for prefix in prefixes for name in names]
        return bool(names) and None not in columns_by_name(table, wanted, ColumnChoice())

    return has_all(space.manifold.ambient_coordinates) and not has_all(space.manifold.coordinates)


def _match(
    table: Table, space: DataSpace, choice: ColumnChoice, prefixes: Sequence[str]
) -> list[int]:
    try:
        return match_columns(table, space.names(prefixes), choice)
    except InputError as error:
        ambient = len(space.manifold.ambient_coordinates) * len(prefixes)
        if space.ambient or not ambient or count_coordinates(table, choice, ()) != ambient:
            raise
        raise InputError(f"{error} If they are ambient coordinates, add --ambient.") from None


def _without_totals(table: Table) -> Table:
    """Leave out a last row that is called a total or a mean, and is one."""
    last = [table.text(column, slice(-1, None)) for column in range(len(table.names))]
    if len(table) < 3 or not any(names_a_total(cells[0]) for cells in last):
        return table
    above = table.rows(slice(-1))
    for column, cells in enumerate(last):
        numeral = read_numeral(cells[0])
        if numeral is None or not above.is_numeric(column):
            continue
        values = above.numbers([column], blanks=True)
        total = np.nansum(values)
        if np.isclose(numeral.value, [total, total / len(values)], rtol=1e-2).any():
            warn(f"{table.place(-1)}: this row sums up the others, and was left out.")
            return above
    return table
