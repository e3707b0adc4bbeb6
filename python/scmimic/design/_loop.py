"""The one loop over designs and replicates."""

from concurrent.futures import Future, as_completed
from dataclasses import dataclass
from os import PathLike
from typing import Any

from .._arguments import Rng, seed_of, whole_number
from .._files import AnyPath
from .._progress import Bar
from ._checkpoint import Checkpoint, Task, seed_in
from ._experiment import Experiment, Outcome, replicate, text_of_error
from ._goal import Goal
from ._grid import Design, Grid, child_seed, columns_of, designs_of, key_of
from ._study import Study
from ._tables import Record
from ._workers import Parcel, workers


@dataclass(frozen=True)
class LoopOptions:
    """The keywords that every study takes. `run` describes them."""

    replicates: int
    seed: int
    n_threads: int | None
    executor: Any
    checkpoint: AnyPath | None

    @classmethod
    def of(
        cls, replicates: int, rng: Rng, n_threads: int | None, executor: Any, checkpoint: AnyPath | None
    ) -> "LoopOptions":
        """Without `rng`, a resumed study keeps the seed that it had."""
        if not isinstance(checkpoint, str | PathLike | None):
            raise TypeError(f"checkpoint must be the path of a file, not {checkpoint!r}")
        seed = seed_of(seed_in(checkpoint) if rng is None and checkpoint is not None else rng)
        return cls(
            whole_number("replicates", replicates, minimum=1, limit=10**6), seed, n_threads, executor, checkpoint
        )


class Loop:
    """Refuses an impossible design when it is made, before any replicate runs."""

    def __init__(self, source: Any, grid: Grid, experiment: Experiment, goal: Goal, options: LoopOptions) -> None:
        self._parcel, self._experiment, self._goal, self._options = Parcel(source), experiment, goal, options
        self._designs = {key_of(design): design for design in designs_of(grid)}
        describe = experiment.describe or (lambda *_: {})
        self._derived = {key: dict(describe(source, design)) for key, design in self._designs.items()}
        self._outcomes: dict[Task, Outcome] = {}
        self._checkpoint: Checkpoint | None = None

    def run(self) -> Study:
        """Ctrl-C ends it early, with the replicates that have finished."""
        n_replicates, seed = self._options.replicates, self._options.seed
        self._finish_replicates()
        records = [
            Record(columns_of(design), self._derived[key], number, child_seed(seed, key, number), outcome)
            for key, design in self._designs.items()
            for number in range(n_replicates)
            if (outcome := self._outcomes.get((key, number)))
        ]
        return Study(records, self._goal, seed, n_missing=n_replicates * len(self._designs) - len(records))

    def _finish_replicates(self) -> None:
        options = self._options
        # Round by round, so that an interrupted study has some replicates of every design.
        tasks = [(key, number) for number in range(options.replicates) for key in self._designs]
        futures: dict[Future[Outcome], Task] = {}
        with workers(self._parcel, options.n_threads, options.executor) as (executor, parcel), Bar(delay=1.0) as bar:
            if options.checkpoint is not None:
                self._checkpoint = Checkpoint(options.checkpoint, self._parcel.pickled, self._experiment, options.seed)
                self._outcomes = self._checkpoint.read()
            try:
                for task in tasks:
                    if task not in self._outcomes:
                        arguments = self._experiment, parcel, self._designs[task[0]], child_seed(options.seed, *task)
                        futures[executor.submit(_replicate, *arguments)] = task
                for done, future in enumerate(as_completed(futures), 1):
                    self._keep(futures[future], future)
                    bar.show("Simulating", done, len(futures))
            except KeyboardInterrupt:
                for future, task in futures.items():
                    # Ctrl-C also reaches worker processes, whose replicates then end in it.
                    is_finished = not future.cancel() and future.done() and not _was_stopped(future)
                    if is_finished and task not in self._outcomes:
                        self._keep(task, future)
                if self._outcomes.keys().isdisjoint(tasks):
                    raise
            finally:
                for future in futures:
                    future.cancel()

    def _keep(self, task: Task, future: Future[Outcome]) -> None:
        try:
            outcome = future.result()
        except Exception as error:
            outcome = dict.fromkeys(self._experiment.analyses, text_of_error(error))
        self._outcomes[task] = outcome
        # Failures are not stored, so a resumed study tries them again.
        if self._checkpoint and not any(isinstance(rows, str) for rows in outcome.values()):
            self._checkpoint.add(task, outcome)


def _was_stopped(future: Future[Outcome]) -> bool:
    return not isinstance(future.exception(), Exception | None)


def _replicate(experiment: Experiment, parcel: Parcel, design: Design, seed: int) -> Outcome:
    return replicate(experiment, parcel.source, design, seed)
