"""Write a graph out as Python source, which either back end runs.

No name or text of the user's reaches the source: coordinates and parameters appear by position.
"""

from collections.abc import Sequence

from symmfd._emit.graph import Term, in_order


def source(
    summary: str, inputs: Sequence[Term], parameters: Sequence[Term], outputs: Sequence[Term]
) -> str:
    names = {term: str(term.operation) for term in (*inputs, *parameters)}
    steps: list[str] = []
    for term in in_order(outputs):
        if term.constant is not None:
            names[term] = repr(term.constant)
        elif term.operands:
            names[term] = f"t{len(steps)}"
            steps.append(f"{names[term]} = {_operation(term, names)}")

    def listed(terms: Sequence[Term]) -> str:
        return f"[{', '.join(names[term] for term in terms)}]"

    body = [
        f'"""{summary}"""',
        f"{listed(inputs)} = inputs",
        f"{listed(parameters)} = parameters",
        *steps,
        f"return {listed(outputs)}",
    ]
    sizes = f"INPUTS, PARAMETERS, OUTPUTS = {len(inputs)}, {len(parameters)}, {len(outputs)}"
    return "\n    ".join([f"{sizes}\n\n\ndef kernel(inputs, parameters):", *body]) + "\n"


def _operation(term: Term, names: dict[Term, str]) -> str:
    operands = [names[operand] for operand in term.operands]
    if term.operation in ("+", "-", "*", "/"):
        return f" {term.operation} ".join(operands)
    return f"{term.operation}({', '.join(operands)})"
