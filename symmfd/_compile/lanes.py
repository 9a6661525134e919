"""Functions of vector registers, so that a compiled loop works on many pairs at once.

Arithmetic on `Lanes` is vector instructions by construction, not by the grace of an optimiser.
Comparisons give a mask, which `choose` takes in place of a branch. A number mixed with lanes
stands for itself in every lane. A plain number serves as a register of one lane.
"""

from functools import partial, reduce
from typing import Any

from llvmlite import ir

from symmfd._compile.marks import primitive
from symmfd._compile.values import DOUBLES, KERNEL, LONG, Address, cast

#: For annotations: a value with one number, or one truth value, in each lane.
Lanes = Any

#: Lane by lane; the second operand where the first is NaN.
lesser = primitive(lambda builder, a, b: (a < b).choose(a, b))
greater = primitive(lambda builder, a, b: (a > b).choose(a, b))
#: The square root of each lane.
root = primitive(lambda builder, value: value.instruction("sqrt"))
#: A number in every lane.
spread = primitive(partial(cast, kind=DOUBLES))
#: The first value in the lanes where the mask is set, and the second in the rest.
choose = primitive(lambda builder, mask, if_set, otherwise: mask.choose(if_set, otherwise))


@primitive
def any_of(builder: Any, mask: Lanes) -> Any:
    """Whether the mask is set in some lane."""
    bits = ir.IntType(getattr(mask.value.type, "count", 1))
    return mask.write("icmp_unsigned", "!=", mask.write("bitcast", mask, bits), bits(0))


@primitive
def least_of(builder: Any, value: Lanes) -> Any:
    """The least number in any lane."""
    if not isinstance(value.value.type, ir.VectorType):
        return value
    lanes = (value.write("extract_element", value, LONG(k)) for k in range(value.value.type.count))
    return reduce(partial(lesser, builder), lanes)


@primitive
def by_lane(builder: Any, registers: Any) -> Any:
    """The same memory as plain numbers: lane l of register r is at r * lanes + l."""
    kind = registers.value.type
    return kind.as_numbers(registers) if isinstance(kind.pointee, ir.VectorType) else registers


@primitive
def run_kernel(
    builder: Any, address: Any, count: Any, inputs: Any, parameters: Any, outputs: Any
) -> None:
    """Call the kernel at `address` on `count` consecutive blocks of inputs."""
    kind, blocks = inputs.value.type, cast(builder, count, LONG)
    given = kind.reach(inputs, blocks * kind.kernel_size(address, 0))
    settings = parameters.value.type.reach(parameters, kind.kernel_size(address, 1))
    results = outputs.value.type.reach(outputs, blocks * kind.kernel_size(address, 2), True)
    kernel = address.write("inttoptr", address, Address(KERNEL))
    kernel.write("call", kernel, LONG(1), blocks, given, settings, results)
