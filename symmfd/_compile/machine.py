"""LLVM modules become object code for this processor, and object code becomes an address."""

from collections.abc import Callable
from functools import cache
from typing import Any

import llvmlite
import llvmlite.binding as llvm

from symmfd._base.locks import building
from symmfd._compile.cache import cached, digest

#: The name of the one function that a module offers.
ENTRY = "symmfd_entry"

#: How many doubles are worked on at once: one AVX-512 register, two of AVX2, or four of NEON.
LANES = 8
#: How many single-precision numbers fit in the same room.
WIDE_LANES = 2 * LANES

# An engine owns the memory that its code runs in, so none is ever dropped.
_loaded: dict[str, tuple[int, Any]] = {}


def address(label: str, key: str, build: Callable[[], str], optimise: bool = True) -> int:
    """The address of `ENTRY` in the module whose LLVM IR `build` returns, cached under `key`."""
    with building:
        name = _file_name(label, key)
        if name not in _loaded:
            code = cached(name, lambda: _target(optimise).emit_object(_parse(build())))
            engine = llvm.create_mcjit_compiler(llvm.parse_assembly(""), _target())
            engine.add_object_file(llvm.ObjectFileRef.from_data(code))
            engine.finalize_object()
            _loaded[name] = engine.get_function_address(ENTRY), engine
        return _loaded[name][0]


def optimised(module: str) -> str:
    with building:
        parsed, options = _parse(module), llvm.create_pipeline_tuning_options(speed_level=3)
        # The loops work on whole registers already.
        options.loop_vectorization = False
        builder = llvm.create_pass_builder(_target(), options)
        builder.getModulePassManager().run(parsed, builder)
        return str(parsed)


def assembly(module: str) -> str:
    """The assembly that a module's LLVM IR compiles to on this processor."""
    with building:
        return str(_target().emit_assembly(_parse(module)))


def vector_registers() -> int:
    """How many values of `LANES` doubles the processor's registers hold."""
    return 32 if "+avx512f" in _processor()[2] else 8


def _file_name(label: str, key: str) -> str:
    return f"{label}-{digest(key, llvmlite.__version__, *_processor())}.o"


def _parse(module: str) -> Any:
    parsed = llvm.parse_assembly(module)
    parsed.triple = _processor()[0]
    return parsed


@cache
def _processor() -> tuple[str, str, str]:
    llvm.initialize_native_target()
    llvm.initialize_native_asmprinter()
    try:
        features = llvm.get_host_cpu_features().flatten()
    except RuntimeError:
        features = ""
    return llvm.get_process_triple(), llvm.get_host_cpu_name(), features


def _target(optimise: bool = True) -> Any:
    triple, name, features = _processor()
    target = llvm.Target.from_triple(triple)
    return target.create_target_machine(
        cpu=name,
        features=features,
        opt=2 if optimise else 0,
        reloc="static" if target.name.startswith("x86") else "default",
        codemodel="jitdefault",
        jit=True,
    )
