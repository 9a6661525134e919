"""Where branches meet, each name gets one value: static single assignment, built as it goes."""

from collections.abc import Sequence
from contextlib import suppress
from typing import Any, NamedTuple

from symmfd._compile.values import Value, cast, common_type

Names = dict[str, Any]


class Branch(NamedTuple):
    """A basic block with no terminator yet, and the values of the names at its end."""

    block: Any
    names: Names


def joined(builder: Any, branches: Sequence[Branch]) -> Names:
    """Merge these branches into one block.

    A name is kept if all give it values of compatible types.
    """
    builder.position_at_end(block := builder.append_basic_block())
    sets = [branch.names for branch in branches]
    same = {n: x for n, x in sets[0].items() if all(n in own and own[n] is x for own in sets)}
    merged = phis(builder, common_kinds([name for name in sets[0] if name not in same], sets))
    lead_to(builder, branches, block, merged)
    return same | merged


def common_kinds(names: Sequence[str], sets: Sequence[Names]) -> Names:
    kinds = {}
    for name in names:
        with suppress(KeyError, TypeError, ValueError):
            kinds[name] = _by_entry(common_type, *(own[name] for own in sets))
    return kinds


def phis(builder: Any, kinds: Names) -> Names:
    return {n: _by_entry(lambda x: Value(builder, builder.phi(x)), k) for n, k in kinds.items()}


def lead_to(builder: Any, branches: Sequence[Branch], block: Any, merged: Names) -> None:
    """End these branches with a jump to the block that begins with those `phis`."""

    def fill(phi: Value, value: Any) -> None:
        phi.value.add_incoming(cast(builder, value, phi.value.type).value, builder.block)

    for branch in branches:
        builder.position_at_end(branch.block)
        for name, phi in merged.items():
            _by_entry(fill, phi, branch.names[name])
        builder.branch(block)
    builder.position_at_end(block)


def _by_entry(function: Any, *values: Any) -> Any:
    if not all(isinstance(value, tuple) and type(value) is type(values[0]) for value in values):
        return function(*values)
    entries = [_by_entry(function, *parts) for parts in zip(*values, strict=True)]
    return getattr(values[0], "_make", tuple)(entries)
