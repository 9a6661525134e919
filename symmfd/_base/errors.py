"""The errors and the warning that symmfd raises. Each message says where, what, and what to do."""

import errno
import os
import warnings
from collections.abc import Iterable
from difflib import get_close_matches


class SymmfdError(Exception):
    """The base of every error that symmfd raises.

    >>> try:
    ...     symmfd.load("no_such_space")
    ... except symmfd.SymmfdError as error:
    ...     print(type(error).__name__)
    DefinitionError
    """


class InputError(SymmfdError, ValueError):
    """A file, an argument or a point is not what it must be.

    >>> symmfd.load("sphere").distance([0, 0, 0, 0], [1, 1])  # doctest: +IGNORE_EXCEPTION_DETAIL
    Traceback (most recent call last):
    InputError: the point has too many coordinates
    """


class DefinitionError(InputError):
    """A manifold's definition is malformed, or does not describe a Riemannian metric.

    >>> symmfd.Manifold(["x"], metric="1 + y")  # doctest: +IGNORE_EXCEPTION_DETAIL
    Traceback (most recent call last):
    DefinitionError: y is not defined
    """


class SolverError(SymmfdError):
    """Valid input for which no answer could be computed.

    >>> islands = symmfd.Manifold(["x"], metric="1", constraints=["x^2 > 1"])
    >>> try:
    ...     islands.distance([-2], [2])
    ... except symmfd.SolverError:
    ...     print("no path")
    no path
    """


class SymmfdWarning(UserWarning):
    """A result was returned, but it is less certain than was asked for.

    To make every such doubt an error:

    >>> with warnings.catch_warnings():
    ...     warnings.simplefilter("error", symmfd.SymmfdWarning)
    ...     length = symmfd.load("sphere").distance([0, 0], [1, 1])
    """


def warn(message: str) -> None:
    """Warn of a doubt that the message places itself, as in a file: no line of code is at fault."""
    warnings.warn(message, SymmfdWarning, stacklevel=2)


def unwritable(path: str | os.PathLike[str], error: OSError) -> SymmfdError:
    """Return the error for a failed write. A bad path is bad input, and a full disk is not."""
    fault = f"{path}: cannot be written: {error.strerror or error}."
    if error.errno in (errno.ENOSPC, errno.EFBIG, errno.EDQUOT, errno.EIO):
        return SymmfdError(f"{fault} Make room, or write elsewhere.")
    is_refused = isinstance(error, PermissionError)
    return InputError(f"{fault} Write elsewhere{', or close it if it is open' * is_refused}.")


def suggestion(word: str, known: Iterable[str]) -> str:
    """Return " Did you mean 'x'?" for the known word nearest to `word`, or nothing."""
    by_folded = {name.casefold(): name for name in known}
    close = get_close_matches(word.casefold(), by_folded, n=1)
    return f" Did you mean {by_folded[close[0]]!r}?" if close else ""
