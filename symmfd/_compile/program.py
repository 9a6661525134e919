"""The compiler's driver: a definition's facts and kernels, each made on first use and cached."""

from __future__ import annotations

import json
from collections.abc import Callable, Sequence
from dataclasses import asdict
from functools import cache
from typing import TYPE_CHECKING, Any

import numpy as np

from symmfd._base.arrays import Floats, Ints
from symmfd._base.locks import building, cached_property
from symmfd._compile.cache import cached, code_version, digest
from symmfd._compile.kernel import Kernel, NativeKernel
from symmfd._definition.definition import Definition
from symmfd._definition.facts import Outline, Piece, Structure

if TYPE_CHECKING:
    from symmfd._compile.arrays.evaluation import Parameters
    from symmfd._derive.formulas import Formulas
    from symmfd._emit.lambdify import Lambdifier
    from symmfd._emit.numpy_geometry import Lambdified

# Functions that only SciPy has. A kernel that calls one runs on the NumPy back end.
_ARRAYS_ONLY = frozenset({"besselj", "bessely", "besseli", "besselk", "LambertW"})


# A metric that is one array is tested for symmetry at so many points, to single precision.
_PROBES, _ASYMMETRY = 16, 1e-6


class Program:
    """SymPy is imported only when something is missing from the cache."""

    def __init__(self, definition: Definition, backend: str) -> None:
        self.definition, self.backend = definition, backend
        self._values = np.array(list(definition.scalars.values()), dtype=np.float64)
        self._key = digest(definition.fingerprint, code_version("_definition", "_derive", "_emit"))
        self._kernels: dict[str, Kernel] = {}
        self.outline = Outline(**self._facts(_outline, self._key))
        if self.outline.may_be_asymmetric:
            self._require_symmetry()

    @cached_property
    def structure(self) -> Structure:
        # A proof may rest on the sign of a parameter, and on its size only if it says so.
        key = digest(self._key, str(np.sign(self._values).tolist()))
        found = self._facts(_structure, key)
        if consulted := [self.definition.scalars[name] for name in found["consulted"]]:
            found = self._facts(_structure, digest(key, str(consulted)))
        found["factors"] = [Piece(**piece) for piece in found["factors"]]
        found["plane"] = found["plane"] and Piece(**found["plane"])
        return Structure(**found)

    def kernel(self, name: str) -> Kernel:
        if name not in self._kernels:
            kernel = Kernel(self.source(name), self._values)
            is_native = self.backend != "numpy" and not kernel.calls & _ARRAYS_ONLY
            if kernel.has_arrays:
                kernel = self._array_kernel(kernel.source, is_native)
            elif is_native:
                kernel = NativeKernel(kernel.source, self._values)
            self._kernels[name] = kernel
        return self._kernels[name]

    def pullback(
        self, name: str, columns: Sequence[Floats], weights: Floats, starts: Ints
    ) -> dict[str, Floats]:
        """For each real parameter, the gradient of sum(weights * outputs) over each group of rows.

        `name` is one of `_emit.pullbacks`. Group g is the rows from starts[g] to starts[g + 1].
        """
        from symmfd._compile.arrays.pullback import summed_by_group

        if not self.definition.real_parameters:
            return {}
        kernel = self.kernel(f"{name}_pullback")
        return summed_by_group(kernel, self.definition, columns, weights, starts)

    def source(self, name: str) -> str:
        return self._derived(f"{name}-{self._key}.py", lambda formulas: _source(formulas, name))

    @cached_property
    def lambdified(self) -> Lambdified:
        """NumPy functions that share no derivative with the kernels. Each is made on first use."""
        from symmfd._emit.numpy_geometry import Lambdified

        @cache
        def function(name: str) -> Callable[..., Any]:
            with building:
                return self._lambdifier.function(name)

        return Lambdified(
            self.definition.dim, [*self._values, *self.definition.arrays.values()], function
        )

    def numpy_module(self) -> str:
        """The source of `lambdified`, as a module that stands alone."""
        with building:
            return self._lambdifier.module()

    def on_piece(self, piece: Piece) -> Program:
        return Program(self.definition.of_piece(piece), self.backend)

    def in_regular_chart(self, at_lower: bool, at_upper: bool) -> Program:
        """The surface in coordinates that are regular at the poles on these bounds."""
        key = digest(self._key, str((at_lower, at_upper)))
        return self.on_piece(Piece(**self._facts(_regular_chart, key, at_lower, at_upper)))

    def _array_kernel(self, source: str, is_native: bool) -> Kernel:
        from symmfd._compile.arrays.kernel import array_kernel

        with self.definition.source.at():
            return array_kernel(source, self._parameters, is_native, self.backend != "numpy")

    def _require_symmetry(self) -> None:
        definition = self.definition
        points = np.random.default_rng(0).uniform(-2, 2, (_PROBES, definition.dim))
        for index, (lower, upper) in (definition.bounds | definition.sample).items():
            points[:, index] = np.clip(points[:, index], lower.value, upper.value)
        gap, size = self.kernel("asymmetry")(points).T
        if (gap > _ASYMMETRY * size).any():
            key = "ambient_metric" if "embedding" in definition.keys else "metric"
            raise definition.source.error(
                (key,), "differs from its transpose. A metric must be symmetric."
            )

    @cached_property
    def _parameters(self) -> Parameters:
        from symmfd._compile.arrays.evaluation import Parameters

        return Parameters(self._values, list(self.definition.arrays.values()))

    @cached_property
    def _lambdifier(self) -> Lambdifier:
        from symmfd._emit.lambdify import Lambdifier

        return Lambdifier(_formulas(self.definition))

    def _facts(self, find: Callable[..., Any], key: str, *arguments: Any) -> dict[str, Any]:
        """The fields of the record that a pass returns."""

        def analyse(formulas: Formulas) -> str:
            return json.dumps(asdict(find(formulas, *arguments)))

        return dict(json.loads(self._derived(f"{find.__name__[1:]}-{key}.json", analyse)))

    def _derived(self, file: str, derive: Callable[[Formulas], str]) -> str:
        return cached(file, lambda: derive(_formulas(self.definition)).encode()).decode()


# The stages that need SymPy. Each is imported when it first runs.


def _formulas(definition: Definition) -> Formulas:
    from symmfd._derive.formulas import formulas_of

    return formulas_of(definition)


def _outline(formulas: Formulas) -> Outline:
    from symmfd._derive.passes import outline

    return outline(formulas)


def _structure(formulas: Formulas) -> Structure:
    from symmfd._derive.passes import structure

    return structure(formulas)


def _regular_chart(formulas: Formulas, at_lower: bool, at_upper: bool) -> Piece:
    from symmfd._derive.polar import regular_chart

    return regular_chart(formulas, at_lower, at_upper)


def _source(formulas: Formulas, name: str) -> str:
    from symmfd._emit.kernels import kernel_source

    return kernel_source(formulas, name)
