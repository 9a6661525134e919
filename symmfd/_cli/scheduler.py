"""Send joblib's work to a Dask cluster."""

from collections.abc import Iterator
from contextlib import contextmanager

from symmfd._base.errors import InputError, SymmfdError

_SECONDS_TO_WAIT = 10


@contextmanager
def on_cluster(address: str) -> Iterator[None]:
    try:
        from distributed import Client
    except ImportError:
        raise SymmfdError(
            "--scheduler needs Dask, which is not installed. Run: pip install 'symmfd[dask]'"
        ) from None
    import joblib

    try:
        client = Client(address, timeout=_SECONDS_TO_WAIT)
    except ValueError as error:
        raise InputError(f"--scheduler {address}: {error}. Write tcp://HOST:PORT.") from None
    except OSError:
        raise SymmfdError(
            f"--scheduler {address}: no answer in {_SECONDS_TO_WAIT} s. "
            "Check the address, and that the scheduler is running."
        ) from None
    with client, joblib.parallel_config(backend="dask"):
        yield
