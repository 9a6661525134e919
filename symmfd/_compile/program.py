"""The compiler's driver: a definition's facts and kernels, each made on first use and cached."""

from __future__ import annotations

import json
from collections.abc import Callable
from dataclasses import asdict
from functools import cached_property
from importlib import import_module
from typing import Any

import numpy as np

from symmfd._compile.cache import cached, code_version, digest
from symmfd._compile.kernel import Kernel, NativeKernel
from symmfd._definition.definition import Definition
from symmfd._definition.facts import Outline, Piece, Structure

# Functions that only SciPy has. A kernel that calls one runs on the NumPy back end.
_ARRAYS_ONLY = frozenset({"besselj", "bessely", "besseli", "besselk", "LambertW"})


class Program:
    """SymPy is imported only when something is missing from the cache."""

    def __init__(self, definition: Definition, backend: str) -> None:
        self.definition, self.backend = definition, backend
        self._values = np.array(list(definition.real_parameters.values()), dtype=np.float64)
        self._key = digest(definition.fingerprint, code_version("_definition", "_derive", "_emit"))
        self._kernels: dict[str, Kernel] = {}
        self.outline = Outline(**self._facts("passes.outline", self._key))

    @cached_property
    def structure(self) -> Structure:
        # A proof may rest on the sign of a parameter, but never on its size.
        found = self._facts(
            "passes.structure", digest(self._key, str(np.sign(self._values).tolist()))
        )
        found["factors"] = [Piece(**piece) for piece in found["factors"]]
        found["plane"] = found["plane"] and Piece(**found["plane"])
        return Structure(**found)

    def kernel(self, name: str) -> Kernel:
        if name not in self._kernels:
            kernel = Kernel(self.source(name), self._values)
            if self.backend != "numpy" and not kernel.calls & _ARRAYS_ONLY:
                kernel = NativeKernel(kernel.source, self._values)
            self._kernels[name] = kernel
        return self._kernels[name]

    def source(self, name: str) -> str:
        def emit(formulas: Any) -> str:
            from symmfd._emit.kernels import kernel_source

            return kernel_source(formulas, name)

        return self._derived(f"{name}-{self._key}.py", emit)

    def on_piece(self, piece: Piece) -> Program:
        parent = self.definition
        keys = {"name": parent.name, "parameters": parent.real_parameters, **piece.keys}
        return Program(Definition(keys, parent.source), self.backend)

    def in_regular_chart(self, at_lower: bool, at_upper: bool) -> Program:
        """The surface in coordinates that are regular at the poles on these bounds."""
        key = digest(self._key, str((at_lower, at_upper)))
        return self.on_piece(Piece(**self._facts("polar.regular_chart", key, at_lower, at_upper)))

    def _facts(self, name: str, key: str, *arguments: Any) -> dict[str, Any]:
        """What the function `name` of the derive stage finds."""
        module, function = name.split(".")

        def analyse(formulas: Any) -> str:
            find = getattr(import_module(f"symmfd._derive.{module}"), function)
            return json.dumps(asdict(find(formulas, *arguments)))

        return dict(json.loads(self._derived(f"{function}-{key}.json", analyse)))

    def _derived(self, file: str, derive: Callable[[Any], str]) -> str:
        def build() -> bytes:
            from symmfd._derive.formulas import formulas_of

            return derive(formulas_of(self.definition)).encode()

        return cached(file, build).decode()
