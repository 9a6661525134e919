"""Run one of our modules in a second process, to fill the disk cache on a spare core.

Nothing relies on it: whatever it fails to leave in the cache is built as usual.
"""

import atexit
import os
import subprocess
import sys
from contextlib import suppress
from pathlib import Path

from symmfd._base.threads import checkpoint, thread_count
from symmfd._compile.cache import building, folder

_POLL_SECONDS = 0.05
_MOST_SECONDS = 60


class Background:
    def __init__(self) -> None:
        self._process: subprocess.Popen[bytes] | None = None
        self._owner: int | None = None

    def start(self, module: str, *arguments: str) -> None:
        """At most once, and only where it can help."""
        # A frozen or embedded interpreter names its host program as the executable.
        is_python = Path(sys.executable or "").name.lower().startswith("python")
        with building, suppress(OSError):
            if self._owner is not None or not is_python or thread_count(-1) < 2:
                return
            self._owner = os.getpid()
            folder().mkdir(parents=True, exist_ok=True)
            if os.access(folder(), os.W_OK):
                # `-m` looks in the working folder first, so that is where this package lies.
                self._process = subprocess.Popen(
                    [sys.executable, "-m", module, *arguments],
                    cwd=Path(__file__).resolve().parents[2],
                    # The module is optimised once, as a whole, when it is loaded.
                    env=os.environ | {"SYMMFD_CACHE": str(folder().resolve()), "NUMBA_OPT": "0"},
                    stdin=subprocess.DEVNULL,
                    stdout=subprocess.DEVNULL,
                    stderr=subprocess.DEVNULL,
                )
                atexit.register(self._stop)

    def wait(self) -> None:
        for _ in range(int(_MOST_SECONDS / _POLL_SECONDS)):
            if (process := self._running()) is None:
                return
            checkpoint()
            with suppress(subprocess.TimeoutExpired):
                process.wait(_POLL_SECONDS)
        self._stop()

    def _running(self) -> subprocess.Popen[bytes] | None:
        """A forked copy of this process has no claim on the original's child."""
        process = self._process if self._owner == os.getpid() else None
        return process if process is not None and process.poll() is None else None

    def _stop(self) -> None:
        if (process := self._running()) is not None:
            process.kill()
            process.wait()
