"""Import a library that only one of symmfd's extras installs."""

from importlib import import_module
from types import ModuleType

from symmfd._base.errors import SymmfdError


class MissingExtraError(SymmfdError, ImportError):
    """A job needs a library that is not installed."""


def import_extra(module: str, extra: str, job: str) -> ModuleType:
    """Import `module`, or say in one line that `job` needs it and how to install it."""
    try:
        return import_module(module)
    except ImportError as error:
        library = module.partition(".")[0]
        is_absent = error.name in (library, module)
        state = "is not installed" if is_absent else f"cannot be imported ({error})"
        raise MissingExtraError(
            f"{job} needs {library}, which {state}. Run: pip install 'symmfd[{extra}]'"
        ) from None
