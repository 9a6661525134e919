"""The functions of the language that SymPy lacks, or gives another meaning.

Each class is named as formulas name it, so that it is printed as text that can be read back.
"""

from typing import Any

import sympy as sp

from symmfd._base import special


class _Real(sp.Function):
    """A function that is real wherever it has a value. SymPy reads numbers through `_formula`."""

    def _formula(self) -> Any:
        raise NotImplementedError

    def _eval_evalf(self, precision: int) -> Any:
        return self._formula()._eval_evalf(precision) if self.is_number else None

    def _eval_is_real(self) -> bool | None:
        return all(argument.is_real for argument in self.args) or None


class cbrt(_Real):
    """The real cube root, where SymPy's is the principal one."""

    _imp_ = staticmethod(special.cbrt)

    @classmethod
    def eval(cls, x: Any) -> Any:
        return sp.sign(x) * sp.cbrt(abs(x)) if x.is_number or x.is_nonnegative else None

    def fdiff(self, argindex: int = 1) -> Any:
        return 1 / (3 * self**2)

    def _formula(self) -> Any:
        return self.eval(*self.args)


class sigmoid(_Real):
    _imp_ = staticmethod(special.sigmoid)
    is_positive = True

    def fdiff(self, argindex: int = 1) -> Any:
        return self * sigmoid(-self.args[0])

    def _formula(self) -> Any:
        return 1 / (1 + sp.exp(-self.args[0]))


class softplus(_Real):
    _imp_ = staticmethod(special.softplus)
    is_positive = True

    def fdiff(self, argindex: int = 1) -> Any:
        return sigmoid(self.args[0])

    def _formula(self) -> Any:
        return sp.log(1 + sp.exp(self.args[0]))


class sinc_root(_Real):
    """j_n(t) / t^n as a function of s = t^2: cos(t) for n = -1, and sin(t) / t for n = 0.

    It is smooth in s where the square root is not, and gives cosh and sinh for negative s.
    """

    _imp_ = staticmethod(special.sinc_root)

    def fdiff(self, argindex: int = 2) -> Any:
        return -sinc_root(self.args[0] + 1, self.args[1]) / 2

    def _formula(self) -> Any:
        n, s = self.args
        return sp.hyper([], [n + sp.Rational(3, 2)], -s / 4) / sp.factorial2(2 * n + 1)


def loggamma(x: Any) -> Any:
    """log |gamma(x)|, where SymPy's is complex at negative numbers."""
    return sp.log(abs(sp.gamma(x))) if x.is_number and x < 0 else sp.loggamma(x)


def _as_written(bessel: Any) -> Any:
    """Keep a Bessel function unevaluated: SymPy would factor a minus sign into complex terms."""
    return type(bessel.__name__, (bessel,), {"eval": classmethod(lambda *_: None)})


besselj, besseli = _as_written(sp.besselj), _as_written(sp.besseli)
