"""SymPy derives the pullback metric and the Euler-Lagrange equations, and lambdifies them.

Nothing here uses the graph that kernels are made from, so each is a check on the other.
"""

from __future__ import annotations

import inspect
import re
import sys
from collections.abc import Callable
from itertools import islice
from typing import Any

import numpy
import scipy.special
import sympy as sp
from sympy.printing.numpy import SciPyPrinter

from symmfd._base import special
from symmfd._base.errors import InputError
from symmfd._base.locks import cached_property
from symmfd._definition.array_values import encoded
from symmfd._derive.arrays.calls import Call, call, shape_of, whole
from symmfd._derive.arrays.operations import Operation, Shape, Stack, Unfold, Unit
from symmfd._derive.arrays.splines import SplineFit
from symmfd._derive.formulas import Formulas
from symmfd._derive.size import parts, symbols_in
from symmfd._derive.steps import Steps
from symmfd._emit import numpy_geometry

#: For each function: how many of x, v and u it takes, and what it returns.
_FUNCTIONS = {
    "constants": (0, "The others' p: the parameters, then the coefficients of splines."),
    "embedding": (1, "F(x)."),
    "pushforward": (2, "J v, where J is the Jacobian of F."),
    "density": (2, "q = v^T g v, where g is the metric: J^T G J for an embedding."),
    "momentum": (2, "g v, the derivative of the Lagrangian L = q / 2 in v."),
    "momentum_rate": (3, "The derivative of g v as x moves along u."),
    "force": (2, "g x'' = dL/dx - (d(g v)/dx) v, by the Euler-Lagrange equations."),
    "margins": (2, "The constraints' margins, then their rates along v."),
}
_PUBLIC = ("embedding", "jacobian", "metric", "christoffel", "acceleration")
_TERMS_PER_SUM = 100
_IMPORT = "import numpy\n"
_ANNOTATIONS = "from __future__ import annotations\n"
_OUR_IMPORT = re.compile(r"^from (symmfd[\w.]*) import (?:\([^)]*\)|.*)\n", re.MULTILINE)


class _Printer(SciPyPrinter):
    def _print_Float(self, number: Any) -> str:
        return repr(float(number))

    def _print_Add(self, total: Any, order: Any = None) -> str:
        # Python compiles a + b + c + ... by recursion, and has a limit.
        if len(total.args) > _TERMS_PER_SUM:
            return f"sum([{', '.join(map(self._print, total.args))}])"
        return str(super()._print_Add(total, order))

    def _print_Piecewise(self, cases: Any) -> str:
        text = "numpy.nan"
        for value, test in reversed(cases.args):
            chosen = self._print(value)
            text = (
                chosen if test == sp.true else f"numpy.where({self._print(test)}, {chosen}, {text})"
            )
        return text

    def _print_And(self, tests: Any) -> str:
        return f"({' & '.join(map(self._print, tests.args))})"

    def _print_Or(self, tests: Any) -> str:
        return f"({' | '.join(map(self._print, tests.args))})"

    def _print_Call(self, call: Any) -> str:
        return f"{call.operation}({', '.join(map(self._print, call.operands))})"

    def _print_special(self, call: Any) -> str:
        return f"{type(call).__name__}({', '.join(map(self._print, call.args))})"

    _print_LambertW = _print_sech = _print_cbrt = _print_special
    _print_sigmoid = _print_softplus = _print_sinc_root = _print_special


class Lambdifier:
    """Writes the NumPy functions. Coordinates and parameters appear by position, never by name."""

    def __init__(self, formulas: Formulas) -> None:
        self._formulas, self._made = formulas, dict[str, Callable[..., Any]]()
        dim = formulas.definition.dim
        self._x, self._v, self._u = (_symbols(prefix, dim) for prefix in "xvu")
        parameters, components = formulas.parameters + formulas.arrays, iter(self._x)
        self._p = _symbols("p", len(parameters))
        #: The shape of each member of a list of derivatives along the axes.
        self._vector = (dim,) if formulas.has_arrays else ()
        inputs = dict(zip(parameters, self._p, strict=True))
        for x in formulas.coordinates:
            shape = formulas.shapes.get(x)
            inputs[x] = Stack(shape)(*islice(components, shape[0])) if shape else next(components)
        # A spline is fitted once, and not at every call.
        calls = (
            part
            for part in parts(formulas.geometry + formulas.constraints)
            if isinstance(part, Call)
        )
        fits = [
            c
            for c in calls
            if isinstance(c.operation, SplineFit) and symbols_in(c) <= set(parameters)
        ]
        self._fitting = Steps(dict(zip(parameters, self._p, strict=True)))
        fits = sorted(fits, key=str)
        self._constants = self._p + list(map(self._fitting.add, fits))
        self._tables = _symbols("c", len(fits))
        inputs |= dict(zip(fits, self._tables, strict=True))
        self._steps = Steps(inputs, dict(zip(self._x, self._v, strict=True)))

    def function(self, name: str) -> Callable[..., Any]:
        if name not in self._made:
            outputs, is_first = getattr(self, f"_{name}"), name == "constants"
            steps, p = (
                (self._fitting, self._p) if is_first else (self._steps, self._p + self._tables)
            )
            self._made[name] = sp.lambdify(
                [*[self._x, self._v, self._u][: _FUNCTIONS[name][0]], p],
                outputs,
                modules=[vars(special) | Operation.KINDS | {"numpy": numpy, "scipy": scipy}],
                printer=_Printer({"fully_qualified_modules": True, "order": "none"}),
                cse=lambda given: (steps.needed(given), given),
                docstring_limit=0,
            )
        return self._made[name]

    def module(self) -> str:
        """The source of a module that needs only NumPy and SciPy."""
        definition, embedded = self._formulas.definition, bool(self._formulas.embedding)
        names = [
            name for name in _FUNCTIONS if embedded or name not in ("embedding", "pushforward")
        ]
        public = _PUBLIC[0 if embedded else 2 :]
        values = definition.scalars | definition.arrays
        ending = [
            f"# The coordinates x0, x1, ... are {', '.join(definition.coordinates)}.",
            "PARAMETERS = [",
            *(
                f"    {_literal(value)},  # p{k}: {name}"
                for k, (name, value) in enumerate(values.items())
            ),
            "]",
            "FUNCTIONS = {",
            *(f'    "{name}": _{name},' for name in names),
            "}",
            f"manifold = Lambdified({definition.dim}, PARAMETERS, FUNCTIONS.__getitem__)",
            *(f"{name} = manifold.{name}" for name in public),
        ]
        functions = [self._source(name) for name in names]
        called = [
            inspect.getsource(function)
            for name, function in inspect.getmembers(special, inspect.isfunction)
            if any(f"{name}(" in source for source in functions)
        ]
        start = inspect.getsource(numpy_geometry).replace(
            _IMPORT, f"{_IMPORT}import scipy.special\n"
        )
        used = re.findall(r"(\w+)\(", "".join(functions))
        kinds = [Operation.KINDS[name] for name in used if name in Operation.KINDS]
        if operations := _sources_of([kind.__module__ for kind in kinds], set()):
            start = start.replace("import math", f"{_ANNOTATIONS}\nimport base64\nimport math")
        sections = [start, *operations, *called, *functions, "\n".join(ending)]
        return "\n\n\n".join(part.rstrip() for part in sections) + "\n"

    def _source(self, name: str) -> str:
        count, summary = _FUNCTIONS[name]
        arguments = [*"xvu"[:count], "p"]
        _, *body = inspect.getsource(self.function(name)).splitlines()
        # lambdify gives each list of arguments a made-up name, and unpacks them first.
        unpacked = [
            f"{line.rpartition(' = ')[0]} = {argument}"
            for line, argument in zip(body, arguments, strict=False)
        ]
        heading = [f"def _{name}({', '.join(arguments)}):", f'    """{summary}"""']
        return "\n".join([*heading, *unpacked, *body[len(arguments) :]])

    def _along(self, outputs: list[Any], velocity: list[Any]) -> list[Any]:
        return self._steps.rates(outputs, dict(zip(self._x, velocity, strict=True)))

    def _lagrangian_slopes(self, variables: list[Any]) -> list[Any]:
        if self._formulas.has_arrays:
            # Along all the axes at once, as one vector.
            dim = len(variables)
            units = {z: self._steps.add(call(z, Unit(i, dim), ())) for i, z in enumerate(variables)}
            return [
                self._steps.add(Unfold((), dim)(self._steps.rates(self._density, units)[0] / 2))
            ]
        rates = (self._steps.rates(self._density, {z: sp.S.One})[0] for z in variables)
        return [self._steps.add(rate / 2) for rate in rates]

    def _as_ambient(self, members: list[Any]) -> list[Any]:
        return list(map(self._shaped, members, map(shape_of, self._formulas.embedding)))

    def _shaped(self, value: Any, shape: Shape) -> Any:
        """Broadcast to a shape: a derivative may have come out with a smaller one, such as 0."""
        return self._steps.add(whole(value, shape)) if shape else value

    @cached_property
    def _embedding(self) -> list[Any]:
        if not self._formulas.embedding:
            name = self._formulas.definition.name
            raise InputError(f"this needs an `embedding`, and {name} has only a `metric`.")
        return self._as_ambient([self._steps.add(entry) for entry in self._formulas.embedding])

    @cached_property
    def _pushforward(self) -> list[Any]:
        return self._as_ambient(self._along(self._embedding, self._v))

    @cached_property
    def _density(self) -> list[Any]:
        if self._formulas.has_arrays:
            return [self._steps.add(self._formulas.square_of_speed)]
        w = self._pushforward if self._formulas.embedding else self._v
        entries = self._formulas.form.items()
        terms = ((2 - (i == j)) * self._steps.add(g) * w[i] * w[j] for (i, j), g in entries)
        return [self._steps.add(sp.Add(*terms))]

    @cached_property
    def _momentum(self) -> list[Any]:
        return self._lagrangian_slopes(self._v)

    @cached_property
    def _momentum_rate(self) -> list[Any]:
        return [self._shaped(rate, self._vector) for rate in self._along(self._momentum, self._u)]

    @cached_property
    def _force(self) -> list[Any]:
        pulls, drifts = self._lagrangian_slopes(self._x), self._along(self._momentum, self._v)
        forces = (self._steps.add(pull - drift) for pull, drift in zip(pulls, drifts, strict=True))
        return [self._shaped(force, self._vector) for force in forces]

    @cached_property
    def _margins(self) -> list[Any]:
        margins = [self._steps.add(margin) for margin in self._formulas.constraints]
        return margins + self._along(margins, self._v)


def _literal(value: Any) -> str:
    if not numpy.ndim(value):
        return repr(value)
    data = f"base64.b64decode({encoded(value)['base64']!r})"
    return f'numpy.frombuffer({data}, "<f8").reshape({value.shape})'


def _sources_of(modules: list[str], seen: set[str]) -> list[str]:
    """The source of some of our modules, in the order of their imports, which are removed."""
    sources = []
    for name in modules:
        if name not in seen:
            seen.add(name)
            source = inspect.getsource(sys.modules[name]).replace(_ANNOTATIONS, "")
            sources += [
                *_sources_of(_OUR_IMPORT.findall(source), seen),
                _OUR_IMPORT.sub("", source),
            ]
    return sources


def _symbols(prefix: str, count: int) -> list[Any]:
    # Not assumed real, so none is equal to a symbol of the user's that has the same name.
    return [sp.Symbol(f"{prefix}{index}") for index in range(count)]
