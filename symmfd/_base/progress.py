"""Progress bars on standard error, for work that turns out to be long."""

from collections.abc import Callable, Iterator
from contextlib import ExitStack, contextmanager
from contextvars import ContextVar

from symmfd._base.locks import building

_QUIET_SECONDS = 0.5

_wanted: ContextVar[bool] = ContextVar("progress_wanted", default=False)
_inside_a_bar: ContextVar[bool] = ContextVar("inside_a_bar", default=False)


@contextmanager
def _setting(variable: ContextVar[bool]) -> Iterator[None]:
    token = variable.set(True)
    try:
        yield
    finally:
        variable.reset(token)


@contextmanager
def showing_progress() -> Iterator[None]:
    """Turn on the bars of all work done inside the block, as the command line does."""
    with _setting(_wanted):
        yield


@contextmanager
def progress(label: str, total: int, *, verbose: bool = False) -> Iterator[Callable[[int], None]]:
    """Yield `advance(steps)`. The outermost bar alone is drawn, once half a second has passed."""
    if _inside_a_bar.get() or not (verbose or _wanted.get()):
        yield lambda steps: None
        return
    started = building.clock()
    done = 0
    draw: Callable[[int], None] | None = None

    with _setting(_inside_a_bar), ExitStack() as stack:

        def advance(steps: int) -> None:
            nonlocal done, draw
            done += steps
            if draw is None and building.clock() - started > _QUIET_SECONDS:
                draw = stack.enter_context(_bar(label, total))
            if draw is not None:
                draw(done)

        yield advance
        if draw is not None:
            draw(total)


@contextmanager
def _bar(label: str, total: int) -> Iterator[Callable[[int], None]]:
    from rich.console import Console
    from rich.markup import escape
    from rich.progress import Progress

    bar = Progress(console=Console(stderr=True), redirect_stdout=False)
    task = bar.add_task(escape(label), total=total)
    bar.start()
    try:
        yield lambda done: bar.update(task, completed=done)
    except BaseException:
        bar.live.transient = True  # The error's one line is all that should stay.
        bar.live.stop()
        raise
    bar.stop()
