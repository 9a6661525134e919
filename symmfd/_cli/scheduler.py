"""Send joblib's work to a Dask cluster."""

from collections.abc import Iterator
from contextlib import contextmanager

from symmfd._base.errors import InputError, SymmfdError
from symmfd._base.extras import import_extra

_SECONDS_TO_WAIT = 10


@contextmanager
def on_cluster(address: str | None) -> Iterator[None]:
    """Send the block's work to the cluster at this address, if there is one."""
    if address is None:
        yield
        return
    distributed = import_extra("distributed", "dask", "--scheduler")
    import joblib

    try:
        client = distributed.Client(address, timeout=_SECONDS_TO_WAIT)
    except ValueError as error:
        raise InputError(f"--scheduler {address}: {error}. Write tcp://HOST:PORT.") from None
    except OSError:
        raise SymmfdError(
            f"--scheduler {address}: no answer in {_SECONDS_TO_WAIT} s. "
            "Check the address, and that the scheduler is running."
        ) from None
    with client, joblib.parallel_config(backend="dask"):
        yield
