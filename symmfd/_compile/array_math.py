"""The functions that a kernel's source may call, on NumPy arrays."""

from collections.abc import Callable
from typing import Any

import numpy as np

from symmfd._base import special


def _special(name: str) -> Callable[..., Any]:
    def call(*arguments: Any) -> Any:
        import scipy.special

        return getattr(scipy.special, name)(*arguments)

    return call


FUNCTIONS: dict[str, Callable[..., Any]] = {
    **{name: getattr(np, name) for name in ("sqrt", "floor", "exp", "log", "abs", "power")},
    **{name: getattr(np, name) for name in ("sin", "cos", "sinh", "cosh", "tanh")},
    **{
        f"a{name}": getattr(np, f"arc{name}")
        for name in ("sin", "cos", "tan", "tan2", "sinh", "cosh", "tanh")
    },
    **{name: _special(name) for name in ("erf", "erfc", "gamma")},
    **{f"bessel{kind}": _special(f"{kind}v") for kind in "jyik"},
    "loggamma": _special("gammaln"),
    "polygamma": lambda order, x: _special("polygamma")(int(order), x),
    **{name: getattr(special, name) for name in ("LambertW", "cbrt", "sech", "sinc_root")},
    **{name: getattr(special, name) for name in ("sigmoid", "softplus")},
    "if_positive": lambda test, then, otherwise: np.where(test > 0, then, otherwise),
}
