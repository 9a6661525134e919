"""What a module of compiled loops needs: the marks on its functions, and pointer arithmetic.

The loops take raw pointers and allocate nothing, so their object code stands alone: it is cached
like a kernel's. `translation` turns them into LLVM IR.
"""

from collections.abc import Callable
from typing import Any, TypeVar

Function = TypeVar("Function", bound=Callable[..., Any])

COMPILED: set[Callable[..., Any]] = set()
PRIMITIVES: set[Callable[..., Any]] = set()


def compiled(function: Function) -> Function:
    """Make a function callable from other compiled functions, and through a `Routine`."""
    COMPILED.add(function)
    return function


def primitive(write: Callable[..., Any]) -> Callable[..., Any]:
    """A function that writes its own instructions. A loop calls it without the builder."""
    PRIMITIVES.add(write)
    return write


@primitive
def beyond(builder: Any, pointer: Any, count: Any) -> Any:
    """The pointer `count` elements further on."""
    return pointer.moved(count)
