"""A translated function gives what the same source gives as plain Python, or is refused."""

import ctypes
import inspect
import math
import sys
import textwrap
from functools import partial
from importlib import import_module
from itertools import count, product
from pathlib import Path

import numpy as np
import pytest

import symmfd
from symmfd._compile import interpreter, machine
from symmfd._compile.routines import Call, Routine
from symmfd._compile.signature import Float64s, Registers, WideRegisters, allocate, bind
from symmfd._compile.translation.entry import module_of
from symmfd._compile.translation.syntax import TranslationError

LEAST, MOST = -(2**63), 2**63 - 1
WHOLE = [-7, -4, -1, 0, 1, 2, 3, 8]
REAL = [-2.5, -1.0, -0.0, 0.0, 0.5, 3.0, math.inf, -math.inf, math.nan]
MODULE = """
import math
from typing import Annotated, NamedTuple
from symmfd._compile.lanes import *
from symmfd._compile.marks import beyond, compiled
from symmfd._compile.signature import *

SHADOWED = 5

class Pair(NamedTuple):
    first: int
    second: int

class Job(NamedTuple):
    a: Annotated[{kind}, Given("rows")]
    b: Annotated[{kind}, Given("rows")]
    rows: int
    results: Annotated[{result}, Made("rows")]

@compiled
def ordered(a, b=0):
    if a < b:
        return Pair(a, b)
    return Pair(second=a, first=b)

@compiled
def counted(tally, value):
    tally[0] += 1
    return value

@compiled
def run(job: Job) -> None:
    for k in range(job.rows):
        job.results[k] = f(job.a[k], job.b[k], beyond(job.results, k))

@compiled
def f(a, b, cell):
{body}
"""
_numbers = count()


@pytest.fixture
def source(tmp_path, monkeypatch):
    """A function from the body of `f(a, b, cell)` to a module that holds it."""
    monkeypatch.syspath_prepend(tmp_path)
    monkeypatch.setenv("SYMMFD_CACHE", str(tmp_path))

    def make(body, kind="Int64s", result=None):
        name, body = f"translated_{next(_numbers)}", inspect.cleandoc(body)
        text = MODULE.format(kind=kind, result=result or kind, body=textwrap.indent(body, "    "))
        (tmp_path / f"{name}.py").write_text(text)
        sys.path_importer_cache.clear()
        return import_module(name)

    return make


def native(module, a, b, optimise=True):
    text = module_of(module.run, module.Job, {})
    key = f"{module.__name__} {optimise}"
    address = machine.address("test", key, lambda: machine.optimised(text) if optimise else text)
    pointer = ctypes.c_void_p
    function = ctypes.CFUNCTYPE(None, pointer, pointer, ctypes.c_int64, pointer)(address)
    Call(function, job := bind(module.Job, {"a": a, "b": b}))()
    return job.results


def interpreted(module, a, b):
    interpreter.run(module.run, job := bind(module.Job, {"a": a, "b": b}))
    return job.results


def agree(module, pairs, expected=None, wraps=False):
    """With LLVM's optimiser and without, since either could hide what is undefined."""
    pairs = list(pairs)
    expected = [expected(*pair) if expected else module.f(*pair, [0]) for pair in pairs]
    dtype = module.Job.__annotations__["a"].__origin__.dtype
    for way in [native, partial(native, optimise=False), *[interpreted] * (not wraps)]:
        found = way(module, *np.array(pairs, dtype).T.copy())
        np.testing.assert_equal(found.tolist(), np.array(expected, found.dtype).tolist())


def wrapped(number):
    return (number - LEAST) % 2**64 + LEAST


@pytest.mark.parametrize(
    "expression",
    [
        *(
            f"a {sign} b"
            for sign in ["+", "-", "*", "&", "|", "^", "==", "!=", "<", "<=", ">", ">="]
        ),
        *(f"(3 {sign} a) + 2 * (b {sign} 3)" for sign in ["-", "&", "<", "<=", ">", ">=", "=="]),
        *("a // 4", "a % 4", "a // -3", "a % -3", "a // 1", "a >> 1", "a << 3", "1 << abs(b)"),
        *("-a", "~a", "abs(a)", "a**3", "min(a, b, 2)", "max(0, a, b)", "not a", "a and b"),
        *("a or b", "a and b or 7", "a or b and 7", "a if b else -a", "(a < b) + (a < b)"),
        *("-(a < b)", "(a < b) & (a > 0)", "(a < b) < (a > 0)", "-4 < a <= b", "-7 < a < b < 8"),
        *("0 < (-2 < a < 3) < b", "ordered(a, b).second", "ordered(a)[0]", "ordered(b=a, a=b)[0]"),
        *("SHADOWED * a + max(1, 2)", "a if SHADOWED > 9 else b", "int(a / 2)"),
    ],
)
def test_whole_numbers(source, expression):
    agree(source(f"return {expression}"), product(WHOLE, WHOLE))


@pytest.mark.parametrize("sign", ["//", "%"])
def test_division_rounds_down_and_never_traps(source, sign):
    module, numbers = source(f"return a {sign} b"), [*WHOLE, LEAST, MOST]
    agree(module, product(numbers, numbers), lambda a, b: b and wrapped(module.f(a, b, None)), True)
    agree(module, product(WHOLE, WHOLE), lambda a, b: b and module.f(a, b, None))


@pytest.mark.parametrize("expression", ["a + b", "a - b", "a * b", "-a", "abs(a)", "a**2"])
def test_overflow_wraps(source, expression):
    module, numbers = source(f"return {expression}"), [LEAST, -1, 2**32, MOST]
    agree(module, product(numbers, numbers), lambda a, b: wrapped(module.f(a, b, None)), True)


def test_the_optimiser_may_not_assume_that_nothing_overflows(source):
    agree(source("return a + 1 > a"), [(0, 0), (MOST, 0)], lambda a, b: a < MOST, True)


@pytest.mark.parametrize("sign", ["<<", ">>"])
def test_long_shifts(source, sign):
    module = source(f"return a {sign} b")
    agree(
        module,
        product(WHOLE, [0, 62, 63, 64, 200]),
        lambda a, b: wrapped(module.f(a, b, None)),
        True,
    )


def test_narrow_integers_are_widened_when_read(source):
    agree(source("return a * b", "Int32s", "Int64s"), product([-(2**31), 2**31 - 1], repeat=2))


@pytest.mark.parametrize(
    "expression",
    [
        *(f"a {sign} b" for sign in ["+", "-", "*", "==", "!=", "<", "<=", ">", ">="]),
        *("not a < b", "not a", "a and b", "a or b", "1 if a else 0.5", "-1 < a < b", "-a"),
        *("abs(a)", "min(a, b)", "max(a, b)", "max(a, 1)", "a**2", "a / 4", "float(a < b)"),
        *("math.isnan(a)", "math.isfinite(a)", "math.sqrt(abs(a))", "math.hypot(a, 0)"),
    ],
)
def test_reals_with_infinities_and_nan(source, expression):
    agree(source(f"return {expression}", "Float64s"), product(REAL, REAL))


def test_a_real_divided_by_zero_is_as_in_numpy(source):
    with np.errstate(all="ignore"):
        agree(source("return a / b", "Float64s"), product(REAL, REAL), np.divide)


@pytest.mark.parametrize("name", ["math.exp", "math.log", "math.sin", "math.cos"])
def test_functions_of_the_c_library(source, name):
    agree(source(f"return {name}(a)", "Float64s"), [(0.5, 0), (3.0, 0)])


@pytest.mark.parametrize("name", ["int", "math.floor", "math.ceil"])
def test_rounding_saturates(source, name):
    module = source(f"return {name}(a)", "Float64s", "Int64s")
    agree(module, product([-2.5, -1.0, -0.5, 0.5, 2.5], [0]))
    extremes = np.array([math.nan, 1e300, -math.inf])
    for way in native, interpreted:
        assert way(module, extremes, extremes).tolist() == [0, MOST, LEAST]


@pytest.mark.parametrize(
    "test",
    [
        "counted(cell, a) and counted(cell, b)",
        "counted(cell, a) or counted(cell, b)",
        "counted(cell, a) if b else 0",
        "0 < counted(cell, a) < counted(cell, b)",
    ],
)
def test_short_circuits_run_only_what_python_runs(source, test):
    agree(
        source(f"cell[0] = 0\nfound = {test}\nreturn 100 * found + cell[0]"), product(WHOLE, WHOLE)
    )


PROGRAMS = {
    "the variable outlives its loop": """
        k = -99
        for k in range(a, b):
            pass
        return k""",
    "setting the variable or the limit does not steer the loop": """
        total = 0
        for k in range(b):
            k += 10
            b -= 1
            total += k
        return total + b""",
    "steps of either sign": """
        total = 0
        for k in range(5, a, b or -2):
            total = 3 * total + k
        return total""",
    "break and continue leave the inner loop": """
        total = 0
        for i in range(a):
            for j in range(9):
                if j == b:
                    break
                if (i + j) % 2:
                    continue
                total += i * j
            if total > 40:
                break
        return total""",
    "while, with a return inside": """
        while True:
            if a > 20:
                return a
            a += abs(b) + 1""",
    "names are swapped at once": """
        x, y = 0, 1
        while a > 0:
            x, y, a = y, x + y, a - 1
        return x""",
    "a loop over a tuple": """
        total = 0
        for x, y in (a, b), (b, a), (1, 2):
            if x == 0:
                continue
            if y == 0:
                break
            total = 10 * total + x - y
        return total""",
    "a whole number widens to a real": """
        x = y = 0
        for k in range(a):
            if k == b:
                return x - 7
            x, y = y, y + 0.5
        return x""",
    "a record is carried round a loop": """
        pair = Pair(0, 0)
        for k in range(a):
            pair = ordered(pair.second - k, b)
        return 10 * pair.first + pair.second""",
    "a name is used again for another kind": """
        x = cell
        for k in range(a):
            x = k
            b += x
        return b""",
    "a branch that cannot be taken is not written": """
        if SHADOWED < 0:
            return print(a)
        elif a < b:
            a = b
        return a""",
}


@pytest.mark.parametrize("name", PROGRAMS)
def test_statements(source, name):
    agree(source(PROGRAMS[name], "Int64s", "Float64s"), product(WHOLE, WHOLE))


@pytest.mark.parametrize("kind", [Registers, WideRegisters])
@pytest.mark.parametrize(
    ("expression", "expected"),
    [
        ("1 - abs(a) / -b", lambda a, b: 1 - abs(a) / -b),
        ("choose(~(a < b) & (b != 0), 2, a)", lambda a, b: np.where(~(a < b) & (b != 0), 2, a)),
        ("lesser(a, b)", lambda a, b: np.where(a < b, a, b)),
        ("greater(a, 0.5)", lambda a, b: np.where(a > 0.5, a, 0.5)),
        ("root(a)", lambda a, b: np.sqrt(a)),
        ("a if any_of(a > 3) else b", lambda a, b: np.where((a > 3).any(1)[:, None], a, b)),
        ("least_of(choose(a < 0, a, 0))", lambda a, b: np.where(a < 0, a, 0).min(1)[:, None]),
    ],
)
def test_lanes(source, kind, expression, expected):
    a, b = allocate(kind, 20), allocate(kind, 20)
    a[:], b[:] = np.random.default_rng(0).choice(REAL, (2, *a.shape))
    module = source(f"return {expression}", kind.__name__)
    with np.errstate(all="ignore"):
        for found in native(module, a, b), interpreted(module, a, b):
            np.testing.assert_array_equal(found, np.broadcast_to(expected(a, b), a.shape))


@pytest.mark.parametrize(
    ("body", "complaint"),
    [
        ("return [a][0]", "no List"),
        ("return cell[0:1]", "no Slice"),
        ("return a in (1, 2)", "no In"),
        ("return a is b", "no Is"),
        ("return min(*(a, b))", "no Starred"),
        ("assert a", "no Assert"),
        ("raise ValueError", "no Raise"),
        ("return sum((a, b))", "`sum` is not `compiled`"),
        ("return f(a, b, cell)", "calls itself"),
        ("return missing", "`missing` needs a value"),
        ("if a: x = 1\nreturn x", "`x` needs a value"),
        ("SHADOWED += 1", "`SHADOWED` needs a value"),
        ("for k in range(a): pass\nreturn k", "`k` needs a value"),
        ("x = 1\nif a: x = cell\nreturn x", "`x` needs a value of one kind"),
        ("while a: pass\nelse: pass", "no `else`"),
        ("for x in cell: pass", "a tuple, or a range"),
        ("for x in range(a / 2): pass", "range of whole numbers"),
        ("return cell[a / 2]", "whole number"),
        ("return a[0]", "only an array"),
        ("return cell + 1", "do not mix"),
        ("return cell.size", "no attribute 'size'"),
        ("return (1, 2)[a]", "tuple indices"),
        ("return (a, 1) == (b, 1)", "needs a constant"),
        ("return a**b", "a power must be"),
        ("return a // 0.5", "not defined on double"),
        ("return ~(a < b)", "use `not`"),
        ("return a + 'b'", "not str"),
        ("return 1 if spread(a) > 0 else 0", "lanes cannot decide a branch"),
        ("cell[0] = spread(a)", "cannot become"),
        ("return cell if a else 0", "one kind"),
    ],
)
def test_what_is_outside_the_language_is_refused_with_its_line(source, body, complaint):
    module = source(body)
    with pytest.raises(TranslationError, match=complaint) as caught:
        module_of(module.run, module.Job, {})
    file, line = str(caught.value).split(": ")[0].rsplit(":", 1)
    assert file == module.__file__
    assert int(line) > inspect.getsourcelines(module.f)[1] + 1


def test_an_entry_takes_its_own_record(source):
    module = source("return a")
    with pytest.raises(TypeError, match="must take one Float64s"):
        module_of(module.run, Float64s, {})


def test_every_loop_of_the_package_is_inside_the_language():
    package, routines = Path(symmfd.__file__).parent, set()
    for file in package.rglob("*signature*.py"):
        module = import_module(".".join(file.relative_to(package.parent).with_suffix("").parts))
        routines |= {x for x in vars(module).values() if isinstance(x, Routine)}
    assert len(routines) > 10
    for routine in routines:
        assert machine.ENTRY in module_of(routine.function(), routine.record, {})
