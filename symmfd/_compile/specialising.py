"""Compile a loop for fixed values of some of its arguments."""

import llvmlite.binding as llvm

from symmfd._compile.machine import ENTRY, optimised


def specialised(module: str, constants: dict[int, int]) -> str:
    """LLVM IR whose entry takes the same arguments, but ignores those at these positions."""
    parsed = llvm.parse_assembly(module)
    general = parsed.get_function(ENTRY)
    general.name, general.linkage = "general", "internal"
    for function in parsed.functions:
        if constants and not function.is_declaration:
            function.add_function_attribute("alwaysinline")
    kinds = list(enumerate(str(argument.type) for argument in general.arguments))
    taken = ", ".join(f"{kind} %a{k}" for k, kind in kinds)
    passed = ", ".join(f"{kind} {constants.get(k, f'%a{k}')}" for k, kind in kinds)
    entry = f"define i32 @{ENTRY}({taken}) {{\n%r = call i32 @general({passed})\nret i32 %r\n}}"
    return optimised(f"{parsed}\n{entry}")
