"""The one loop over designs and replicates."""

import os
import pickle
import warnings
from collections.abc import Iterator
from concurrent.futures import Executor, Future, ThreadPoolExecutor, as_completed
from contextlib import contextmanager
from functools import cached_property, lru_cache
from os import PathLike
from typing import Any, TypedDict

from threadpoolctl import ThreadpoolController

from .._arguments import Rng, listing, seed_of, whole_number
from .._progress import Bar
from ._checkpoint import Checkpoint, Task, seed_in
from ._experiment import Experiment, Outcome, replicate, text_of_error
from ._goal import Goal
from ._grid import Design, Grid, child_seed, columns_of, designs_of, key_of
from ._study import Study, StudyWarning
from ._tables import Record


class LoopOptions(TypedDict, total=False):
    """The keywords that every study takes. `run` describes them."""

    rng: Rng
    n_threads: int | None
    executor: Any
    checkpoint: str | PathLike[str] | None


def settled(options: LoopOptions) -> tuple[int, LoopOptions]:
    """The study's seed, and the options with that seed. Without `rng`, a resumed study keeps the seed it had."""
    if unknown := options.keys() - LoopOptions.__optional_keys__:
        raise TypeError(f"unknown option {listing(unknown)}")
    rng, path = options.get("rng"), options.get("checkpoint")
    seed = seed_of(seed_in(path) if rng is None and path is not None else rng)
    return seed, {**options, "rng": seed}


class Loop:
    """Remembers its replicates, so a search can go on adding designs and replicates at no cost for those it has."""

    def __init__(self, source: Any, experiment: Experiment, goal: Goal, options: LoopOptions) -> None:
        self.seed, self._options = settled(options)
        self.is_interrupted = False
        self._source, self._experiment, self._goal = source, experiment, goal
        self._designs: dict[str, tuple[Design, dict[str, Any]]] = {}
        self._wanted: dict[str, int] = {}
        self._outcomes: dict[Task, Outcome] = {}

    def run(self, grid: Grid, replicates: int) -> Study:
        """The study of a grid. It warns if replicates failed or Ctrl-C ended it early."""
        self.extend(grid, replicates)
        study = self.study()
        for problem in study.problems:
            warnings.warn(problem, StudyWarning, stacklevel=3)
        return study

    def extend(self, grid: Grid, replicates: int) -> None:
        """Brings each design up to this many replicates. Ctrl-C ends it early, and sets `is_interrupted`."""
        replicates = whole_number("replicates", replicates, minimum=1, limit=10**6)
        describe = self._experiment.describe
        designs = {key_of(design): design for design in designs_of(grid)}
        self._designs |= {
            key: (design, dict(describe(self._source, design)) if describe else {})
            for key, design in designs.items()
            if key not in self._designs
        }
        self._wanted |= {key: max(replicates, self._wanted.get(key, 0)) for key in designs}
        with self._workers() as (executor, source), Bar(delay=1.0) as bar:
            checkpoint = self._checkpoint
            futures: dict[Future[Outcome], Task] = {}
            try:
                # Round by round, so that an interrupted study has some replicates of every design.
                for task in ((key, number) for number in range(replicates) for key in designs):
                    if task not in self._outcomes:
                        arguments = self._experiment, source, designs[task[0]], child_seed(self.seed, *task)
                        futures[executor.submit(_replicate, *arguments)] = task
                for done, future in enumerate(as_completed(futures), 1):
                    self._keep(futures[future], future, checkpoint)
                    bar.show("Simulating", done, len(futures))
            except KeyboardInterrupt:
                self.is_interrupted = True
                for future, task in futures.items():
                    if not future.cancel() and future.done() and task not in self._outcomes:
                        self._keep(task, future, checkpoint)
                if not self._outcomes:
                    raise
            finally:
                for future in futures:
                    future.cancel()

    def study(self) -> Study:
        """Of all designs so far."""
        records = [
            Record(columns_of(design), derived, number, child_seed(self.seed, key, number), self._outcomes[key, number])
            for key, (design, derived) in self._designs.items()
            for number in range(self._wanted[key])
            if (key, number) in self._outcomes
        ]
        return Study(records, self._goal, self.seed, n_missing=sum(self._wanted.values()) - len(records))

    def _keep(self, task: Task, future: Future[Outcome], checkpoint: Checkpoint | None) -> None:
        error = future.exception()
        if error is not None and not isinstance(error, Exception):
            if self.is_interrupted:
                return
            raise error
        outcome: Outcome = dict.fromkeys(self._experiment.analyses, text_of_error(error)) if error else future.result()
        self._outcomes[task] = outcome
        # Failures are not stored, so a resumed study tries them again.
        if checkpoint and not any(isinstance(rows, str) for rows in outcome.values()):
            checkpoint.add(task, outcome)

    @cached_property
    def _checkpoint(self) -> Checkpoint | None:
        if (path := self._options.get("checkpoint")) is None:
            return None
        checkpoint = Checkpoint(path, self._source, self._experiment, self.seed)
        self._outcomes |= checkpoint.read()
        return checkpoint

    @cached_property
    def _parcel(self) -> "_Parcel":
        return _Parcel(self._source)

    @contextmanager
    def _workers(self) -> Iterator[tuple[Executor, Any]]:
        """Where replicates run, and the source in the form that travels there."""
        executor, n_threads = self._options.get("executor"), self._options.get("n_threads")
        if executor is not None and n_threads is not None:
            raise ValueError("give n_threads or an executor, not both")
        if hasattr(executor, "get_executor"):
            yield executor.get_executor(pure=False), executor.scatter(self._parcel, hash=False)  # type: ignore[union-attr]
        elif isinstance(executor, Executor):
            yield executor, self._parcel
        elif executor is not None:
            raise TypeError(f"executor must be a concurrent.futures executor or a Dask client, not {executor!r}")
        else:
            cores = len(os.sched_getaffinity(0)) if hasattr(os, "sched_getaffinity") else os.cpu_count() or 1
            n_threads = cores if n_threads is None else min(whole_number("n_threads", n_threads, minimum=1), 4 * cores)
            # A replicate has one core. BLAS keeps its limit for the process, and OpenMP for each thread.
            libraries = ThreadpoolController()
            threads = ThreadPoolExecutor(n_threads, "scmimic-study", lambda: libraries.limit(limits=1))
            with libraries.limit(limits=1):
                try:
                    yield threads, self._parcel
                finally:
                    threads.shutdown(wait=False)


class _Parcel:
    """A source that is pickled once however often it is sent, and unpickled once in each process."""

    def __init__(self, source: Any) -> None:
        self.source = source

    @cached_property
    def _bytes(self) -> bytes:
        return pickle.dumps(self.source)

    def __reduce__(self) -> tuple[Any, tuple[bytes]]:
        return _unpacked, (self._bytes,)


@lru_cache(maxsize=1)
def _unpacked(pickled: bytes) -> _Parcel:
    return _Parcel(pickle.loads(pickled))


def _replicate(experiment: Experiment, parcel: _Parcel, design: Design, seed: int) -> Outcome:
    return replicate(experiment, parcel.source, design, seed)
