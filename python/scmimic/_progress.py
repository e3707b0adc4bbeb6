"""Progress with the time left, for terminals and notebooks."""

import sys
import threading
from typing import ClassVar, NoReturn, Self

from tqdm import tqdm


class Bar:
    """A bar for work in stages. It is silent when piped, off the main thread, or inside another bar."""

    _shown: ClassVar["Bar | None"] = None

    def __init__(self, *, delay: float = 0.0) -> None:
        is_watched = "ipykernel" in sys.modules or (sys.stderr is not None and sys.stderr.isatty())
        if is_watched and Bar._shown is None and threading.current_thread() is threading.main_thread():
            Bar._shown = self
        self._delay = delay
        self._bar: tqdm[NoReturn] | None = None

    def show(self, stage: str, done: int, total: int) -> None:
        if Bar._shown is not self:
            return
        if self._bar is not None and self._bar.desc == stage:
            self._bar.update(done - self._bar.n)
            return
        self._end_stage()
        layout = "{desc} {percentage:3.0f}% |{bar}| {remaining} left"
        self._bar = tqdm(desc=stage, initial=done, total=total, leave=False, delay=self._delay, bar_format=layout)

    def close(self) -> None:
        self._end_stage()
        if Bar._shown is self:
            Bar._shown = None

    def _end_stage(self) -> None:
        if self._bar is not None:
            self._bar.close()

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        self.close()
