import platform
import re

import numpy as np
import pytest

import symmfd
from symmfd._compile import machine
from symmfd._compile.kernel import Kernel, NativeKernel
from symmfd._geodesics.refinement.loops.signatures import NEWTON

SPECIAL = [0, 1, -1, 700, -700, 1e-310, np.inf, -np.inf, np.nan]


@pytest.mark.parametrize(
    "call",
    [
        f"{name}(x)"
        for name in ["sin", "cos", "exp", "log", "sinh", "cosh", "tanh", "asinh", "acosh", "atanh"]
    ]
    + [f"polygamma({order}, abs(x) + 2)" for order in (0, 1, 4)],
)
def test_vector_functions_are_right_to_a_few_roundings(call):
    source = f"INPUTS, PARAMETERS, OUTPUTS = 1, 0, 1\ndef kernel(i, p):\n x, = i\n return [{call}]"
    generator = np.random.default_rng(0)
    x = generator.normal(size=5000) * 10.0 ** generator.integers(-9, 6, 5000)
    x = np.concatenate([x, [] if "polygamma" in call else SPECIAL])[:, None]
    ours, numpys = (kind(source, np.empty(0))(x) for kind in (NativeKernel, Kernel))
    # The digamma function has a zero, so it is a difference of terms of about 3.
    np.testing.assert_allclose(ours, numpys, rtol=4e-15, atol=2e-15 if "(0," in call else 1e-307)


@pytest.mark.skipif(platform.machine() != "x86_64", reason="reads x86 assembly")
def test_a_kernel_with_sines_is_all_vector_instructions():
    assembly = machine.assembly(symmfd.load("sinusoid")._program.kernel("energy").llvm_module())
    assert len(re.findall(r"(?:mul|fmadd\d+)pd", assembly)) > 50
    assert not re.search(r"(?:mul|add|fmadd\d+)sd", assembly)


@pytest.mark.skipif(platform.machine() != "x86_64", reason="reads x86 assembly")
def test_the_solver_is_vectorised_and_allocates_nothing():
    module = NEWTON.llvm_module(mark_columns=0, level_kernel=0, walls=0)
    assert not re.search(r"@(?:malloc|calloc|NRT_)", module)
    assembly = machine.assembly(module)
    packed, scalar = (len(re.findall(rf"(?:mul|fn?madd\d+){kind}d", assembly)) for kind in "ps")
    assert packed > 5 * scalar


def test_a_function_that_only_scipy_has_falls_back_to_numpy():
    drum = symmfd.Manifold(["x"], ["x", "besselj(0, x)"])
    x = np.linspace(0, 3, 100_001)
    expected = np.linalg.norm(np.diff(drum.embed(x[:, None]), axis=0), axis=1).sum()
    assert drum.distance([0], [3]) == pytest.approx(expected, rel=1e-9)
