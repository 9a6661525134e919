"""Write a graph out as Python source, which either back end runs.

No name or text of the user's reaches the source: coordinates and parameters appear by position.
"""

from collections.abc import Sequence

from symmfd._derive.arrays.operations import Operation
from symmfd._emit.graph import Term, in_order


def source(
    summary: str,
    inputs: Sequence[Term],
    parameters: Sequence[Term],
    outputs: Sequence[Term],
    arrays: Sequence[Term] = (),
) -> str:
    """A kernel's source.

    Inputs and outputs are flat; with arrays, it also states their `SHAPES`.
    """
    names = {term: str(term.operation) for term in (*inputs, *parameters, *arrays)}
    steps: list[str] = []
    program = in_order(outputs)
    has_arrays = any(
        term.shape or term.directions > 1 or isinstance(term.operation, Operation)
        for term in (*program, *inputs, *parameters)
    )
    for term in program:
        if term.constant is not None:
            names[term] = repr(term.constant)
        elif term.operands or isinstance(term.operation, Operation):
            names[term] = f"t{len(steps)}"
            steps.append(f"{names[term]} = {_operation(term, names)}")

    def listed(terms: Sequence[Term]) -> str:
        return f"[{', '.join(names[term] for term in terms)}]"

    body = [
        f'"""{summary}"""',
        f"{listed(inputs)} = inputs",
        f"{listed(parameters)} = parameters",
        *[f"{listed(arrays)} = arrays"] * has_arrays,
        *steps,
        f"return {listed(outputs)}",
    ]
    counts = (str(sum(term.size for term in terms)) for terms in (inputs, parameters, outputs))
    heading, arguments = f"INPUTS, PARAMETERS, OUTPUTS = {', '.join(counts)}", "inputs, parameters"
    if has_arrays:
        shapes = [[term.shape for term in terms] for terms in (inputs, parameters, arrays)]
        heading += f"\nSHAPES, ROWS = {shapes}, {inputs[0].directions}"
        arguments += ", arrays"
    return "\n    ".join([f"{heading}\n\n\ndef kernel({arguments}):", *body]) + "\n"


def _operation(term: Term, names: dict[Term, str]) -> str:
    operands = [names[operand] for operand in term.operands]
    if term.operation in ("+", "-", "*", "/"):
        return f" {term.operation} ".join(operands)
    if isinstance(term.operation, Operation):
        return f"apply({', '.join([repr(term.operation), *operands])})"
    return f"{term.operation}({', '.join(operands)})"
