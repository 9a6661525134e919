"""The functions of Python's that a loop may call. Each takes a builder, and then the arguments."""

import math
from collections.abc import Callable
from functools import partial, reduce
from typing import Any

from symmfd._compile.values import DOUBLE, LONG, call, cast


def _in_c(name: str, builder: Any, *values: Any) -> Any:
    return call(name, DOUBLE, *(cast(builder, x, DOUBLE) for x in values))


BUILT_IN: dict[Any, Callable[..., Any]] = {
    abs: lambda b, x: abs(x),
    min: lambda b, x, y, *more: reduce(lambda p, q: _pick(q < p, q, p), (x, y, *more)),
    max: lambda b, x, y, *more: reduce(lambda p, q: _pick(q > p, q, p), (x, y, *more)),
    int: lambda b, x: cast(b, x, LONG),
    float: lambda b, x: cast(b, x, DOUBLE),
    math.floor: lambda b, x: cast(b, x.instruction("floor"), LONG),
    math.ceil: lambda b, x: cast(b, x.instruction("ceil"), LONG),
    math.sqrt: lambda b, x: x.instruction("sqrt"),
    math.isnan: lambda b, x: x != x,
    math.isfinite: lambda b, x: abs(x) < math.inf,
    **{
        f: partial(_in_c, f.__name__)
        for f in (math.hypot, math.log, math.exp, math.pow, math.sin, math.cos)
    },
}


def _pick(test: Any, if_true: Any, otherwise: Any) -> Any:
    return (otherwise, if_true)[test] if type(test) is bool else test.choose(if_true, otherwise)
