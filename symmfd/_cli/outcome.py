"""End a command with an exit status and, whatever went wrong, one line that says what."""

import io
import os
import re
import signal
import sys
import threading
import warnings
from collections.abc import Callable, Iterator
from contextlib import contextmanager

import typer

from symmfd._base.errors import InputError, SymmfdError, SymmfdWarning
from symmfd._base.progress import showing_progress

SUCCESS, FAILURE, BAD_INPUT = 0, 1, 2

_MOST_WARNINGS = 10
# The library's advice names its keywords, which here are options.
_KEYWORD = re.compile(r"\b(method|errors)='(\w+)'")
_CONTROL_CHARACTERS = re.compile(r"\s*[\x00-\x1f\x7f-\x9f\u2028\u2029]+\s*")


def run(command: Callable[[], None]) -> int:
    """Run a command, and return its exit status. Warnings are printed after a result, if any."""
    if isinstance(sys.stdout, io.TextIOWrapper):
        sys.stdout.reconfigure(encoding="utf-8", errors="backslashreplace")
    try:
        with _collecting_warnings() as warned, _stopping_on_termination(), showing_progress():
            status = _status_of(command)
            sys.stdout.flush()
    except BrokenPipeError:
        _discard_output()
        return FAILURE
    except KeyboardInterrupt:
        _say("error", "interrupted.")
        return FAILURE
    except Exception as error:
        if os.environ.get("SYMMFD_TRACEBACK"):
            raise
        return _report(error)
    for warning in list(warned)[:_MOST_WARNINGS]:
        _say("warning", warning)
    if len(warned) > _MOST_WARNINGS:
        _say("warning", f"and {len(warned) - _MOST_WARNINGS} more.")
    return status


def _status_of(command: Callable[[], None]) -> int:
    try:
        command()
    except typer.Exit as stop:
        return stop.exit_code
    return SUCCESS


def _report(error: Exception) -> int:
    if hasattr(error, "format_message"):  # A usage error, whose class Typer does not export.
        context = getattr(error, "ctx", None)
        path = context.command_path if context else "symmfd"
        _say("error", f"{_sentence(error.format_message())} See '{path} --help'.")
        return BAD_INPUT
    if isinstance(error, SymmfdError):
        _say("error", _KEYWORD.sub(r"--\1 \2", str(error)))
        return BAD_INPUT if isinstance(error, InputError) else FAILURE
    if isinstance(error, MemoryError):
        _say("error", "out of memory. Use fewer points, or a machine with more memory.")
    elif isinstance(error, OSError):
        where = f"{error.filename}: " if error.filename else ""
        _say("error", f"{where}{error.strerror or error}.")
        _discard_output_if_stuck()
    else:
        _say(
            "error",
            f"a fault in symmfd ({type(error).__name__}: {error}). Please report it, with the "
            "output of the same command under SYMMFD_TRACEBACK=1.",
        )
    return FAILURE


def _sentence(text: str) -> str:
    return text if text.endswith((".", "?", "?)")) else text + "."


def _say(kind: str, message: str) -> None:
    print(f"{kind}: {_CONTROL_CHARACTERS.sub(' ', message)}", file=sys.stderr)


def _discard_output() -> None:
    """Redirect standard output to nothing, so that Python's last flush does not fail again."""
    os.dup2(os.open(os.devnull, os.O_WRONLY), sys.stdout.fileno())


def _discard_output_if_stuck() -> None:
    try:
        sys.stdout.flush()
    except OSError:
        _discard_output()


@contextmanager
def _collecting_warnings() -> Iterator[dict[str, None]]:
    """Yield the distinct messages, in order, as the keys of a dictionary."""
    messages: dict[str, None] = {}
    with warnings.catch_warnings():
        warnings.simplefilter("always", SymmfdWarning)
        warnings.showwarning = lambda message, *_, **__: messages.setdefault(str(message))  # type: ignore[assignment]
        yield messages


@contextmanager
def _stopping_on_termination() -> Iterator[None]:
    """Take `kill` as Ctrl-C, so that drafts of outputs are removed."""
    if threading.current_thread() is not threading.main_thread():
        yield
        return
    previous = signal.signal(signal.SIGTERM, signal.default_int_handler)
    try:
        yield
    finally:
        signal.signal(signal.SIGTERM, previous)
