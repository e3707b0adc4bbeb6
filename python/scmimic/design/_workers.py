"""Where replicates run: on threads, an executor or a Dask client."""

import pickle
from collections.abc import Iterator
from concurrent.futures import Executor, ThreadPoolExecutor
from contextlib import contextmanager
from functools import cached_property, lru_cache
from typing import Any

from joblib import cpu_count
from threadpoolctl import ThreadpoolController

from .._arguments import whole_number


class Parcel:
    """A source that is pickled once however often it is sent, and unpickled once in each process."""

    def __init__(self, source: Any) -> None:
        self.source = source

    @cached_property
    def pickled(self) -> bytes:
        return pickle.dumps(self.source)

    def __reduce__(self) -> tuple[Any, tuple[bytes]]:
        return _unpacked, (self.pickled,)


@lru_cache(maxsize=1)
def _unpacked(pickled: bytes) -> Parcel:
    return Parcel(pickle.loads(pickled))


@contextmanager
def workers(parcel: Parcel, n_threads: int | None, executor: Any) -> Iterator[tuple[Executor, Any]]:
    """An executor, and the parcel in the form that travels there."""
    if executor is not None and n_threads is not None:
        raise ValueError("give n_threads or an executor, not both")
    if hasattr(executor, "get_executor"):
        yield executor.get_executor(pure=False), executor.scatter(parcel, hash=False)
    elif isinstance(executor, Executor):
        yield executor, parcel
    elif executor is not None:
        raise TypeError(f"executor must be a concurrent.futures executor or a Dask client, not {executor!r}")
    else:
        cores = cpu_count()
        n_threads = cores if n_threads is None else min(whole_number("n_threads", n_threads, minimum=1), 4 * cores)
        # A replicate has one core. BLAS keeps its limit for the process, and OpenMP for each thread.
        libraries = ThreadpoolController()
        threads = ThreadPoolExecutor(n_threads, "scmimic-study", lambda: libraries.limit(limits=1))
        with libraries.limit(limits=1):
            try:
                yield threads, parcel
            finally:
                threads.shutdown(wait=False)
