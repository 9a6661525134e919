import math
import random
from pathlib import Path

import numpy as np
import pytest
import sympy as sp

import symmfd
from symmfd import DefinitionError, Manifold


def height(formula, x=0.7, **keys):
    return Manifold(["x"], ["x", formula], backend="numpy", **keys).embed([x])[1]


@pytest.mark.parametrize(
    ("formula", "value"),
    [
        ("x^2 + 1", 1.49),
        ("-x^2", -0.49),
        ("2^-x", 2**-0.7),
        ("2^3^2", 512),
        ("1/2*x", 0.35),
        ("8/2/2 - 1 - 1", 0),
        ("1e-3 + .5 + 007", 7.501),
        ("x² − 2·x × π", 0.49 - 1.4 * math.pi),
        ("ln(x) + log(8, 2) + arctan(x)", math.log(0.7) + 3 + math.atan(0.7)),
        ("max(x, 1) + min(x, 1) + abs(-x) + sign(x)", 3.4),
        ("Piecewise((1, x > 1), (2, 0 < x < 1), (3, True))", 2),
        ("trigamma(x) + gamma(x)", float(sp.trigamma(0.7) + sp.gamma(0.7))),
        (" + ".join(["x"] * 400), 280),
    ],
)
def test_a_formula_is_ordinary_maths(formula, value):
    assert height(formula) == pytest.approx(value, abs=1e-12)


@pytest.mark.parametrize(
    "name", ["beta", "gamma", "lambda", "E", "I", "S", "N", "on", "pi", "θ", "in"]
)
def test_a_declared_name_wins_over_a_built_in_one(name):
    assert height(f"{name}*x", parameters={name: 10}) == pytest.approx(7)


def test_vectors_spread_and_take_subscripts():
    formulas = ["x", "dot(x, x) + x[0]*x[-1] + sum(x[1:]) + x1", "2*x"]
    manifold = Manifold({"x": "n"}, formulas, parameters={"n": 3}, backend="numpy")
    assert manifold.embed([1, 2, 3]).tolist() == [1, 2, 3, 24, 2, 4, 6]


def test_sympy_objects_are_taken_without_loss():
    u, v = sp.symbols("u v")
    surface = sp.Matrix([u, v, sp.Float(0.1 + 0.2) * sp.exp(1) * sp.Abs(u) + sp.Rational(1, 3)])
    manifold = Manifold(
        [u, v], surface, domain={u: [-sp.pi, sp.oo]}, constraints=[(u > 1) | (v > 1)]
    )
    assert manifold.embed([2, 0])[2] == pytest.approx((0.1 + 0.2) * math.e * 2 + 1 / 3, rel=1e-15)
    assert manifold.contains([[0, 0], [0, 2], [-4, 2]]).tolist() == [False, True, False]


@pytest.mark.parametrize(
    "formula",
    [
        '__import__("os").system("touch ran")',
        "__import__(x)",
        "open('ran', 'w')",
        "x.__class__",
        "(lambda: 1)()",
        "[x for x in x]",
        "x if x else x",
        "eval(x)",
    ],
)
def test_code_is_refused_and_never_run(formula, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    with pytest.raises(DefinitionError, match=r"embedding\[1\]"):
        height(formula)
    assert not Path("ran").exists()


@pytest.mark.parametrize(
    ("formula", "message"),
    [
        ("xx", "unknown name 'xx'. Did you mean 'x'"),
        ("sine(x)", "Did you mean 'sin'"),
        ("2x", r"each product with `\*`"),
        ("2(x + 1)", r"each product with `\*`"),
        ("sin(x", "brackets do not match"),
        ("atan2(x)", "takes 2"),
        ("x > 1", "not a comparison"),
        ("x[0]", "only a vector"),
        ("1/0", "no real value|infinite"),
        ("sqrt(-1)", "no real value"),
    ],
)
def test_a_faulty_formula_is_explained_in_one_line(formula, message):
    with pytest.raises(DefinitionError, match=message) as error:
        height(formula)
    assert "\n" not in str(error.value)


def test_formulas_past_a_limit_are_refused_under_a_memory_cap(python):
    script = """
        import resource, symmfd, sympy
        resource.setrlimit(resource.RLIMIT_AS, (3 << 30, 3 << 30))
        resource.setrlimit(resource.RLIMIT_CPU, (60, 60))
        doubling = {f"d{i}": f"sin(d{i + 1}) + cos(d{i + 1})" for i in range(40)} | {"d40": "x"}
        cases = [
            *({"embedding": [text]} for text in [
                "9**9**9", "x*9^9^9^9", "((2*x)^1000)^1000", "exp(10^9*log(2))*x", "gamma(10^9)",
                "1e999*x", "x" + "+x" * 30000, "(" * 5000 + "x" + ")" * 5000, "-" * 5000 + "x",
                "sin(" * 100 + "x" + ")" * 100, "polygamma(10^9, x)", "(((x^1000)^1000)^1000)^1000",
            ]),
            {"embedding": ["d0"], "definitions": doubling},
            {"embedding": ["p"], "definitions": {"p": "q", "q": "p"}},
            {"embedding": ["x"], "parameters": {"p": "9**9**9"}},
            {"embedding": ["x"], "coordinates": {"x": 10**9}},
        ]
        for keys in cases:
            try:
                symmfd.Manifold(**{"coordinates": ["x"], **keys})
                print("accepted", keys)
            except symmfd.DefinitionError:
                print("refused")
    """
    assert python(script, OPENBLAS_NUM_THREADS=1).communicate()[0].splitlines() == ["refused"] * 16


def test_any_text_is_either_a_formula_or_a_definition_error(tmp_path, monkeypatch, sweep):
    monkeypatch.setenv("SYMMFD_CACHE", str(tmp_path))
    atoms = ["x", "y", "0", "1", "2.5", "1e308", "999", "pi", "inf", "v", "v[0]", "v[:1]", "True"]
    forms = ["({}+{})", "({}-{})", "{}*{}", "{}/{}", "{}^{}", "-{}", "{}>{}", "({},{})", "{}[{}]"]
    forms += [
        f"{name}({{}})"
        for name in [
            "sin",
            "tan",
            "sqrt",
            "log",
            "exp",
            "abs",
            "floor",
            "gamma",
            "sum",
            "norm",
            "acosh",
        ]
    ]
    forms += [
        f"{name}({{}},{{}})"
        for name in ["atan2", "max", "dot", "beta", "besselj", "log", "Piecewise"]
    ]
    forms += ["Piecewise(({},x>1),({},True))"]
    generator, accepted = random.Random(0), 0

    def formula(depth):
        if depth == 0 or generator.random() < 0.2:
            return generator.choice(atoms)
        return generator.choice(forms).format(formula(depth - 1), formula(depth - 1))

    tries = 400 * sweep
    for _ in range(tries):
        text = formula(3)
        if generator.random() < 0.3:
            at = generator.randrange(len(text))
            text = (
                text[:at]
                + generator.choice('()[],.*^:=<"\\\0é² \n')
                + text[at + generator.randrange(2) :]
            )
        try:
            manifold = Manifold(["x", "y", {"v": 2}], ["x", "y", "v", text], backend="numpy")
            assert manifold._space.metric(np.full((1, 4), 0.5)).shape == (1, 4, 4), text
            accepted += 1
        except symmfd.DefinitionError as error:
            assert "\n" not in str(error), text
    assert tries / 10 < accepted < tries
