"""Living in a user's process: Ctrl-C, the GIL, forks and progress."""

import multiprocessing
import os
import signal
import sys
import threading
import time

import numpy as np
import pytest
import scmimic
from scmimic import _core

pytestmark = pytest.mark.skipif(sys.platform == "win32", reason="uses POSIX signals and fork")


def plan_endlessly(model):
    """An exact total needs a pass over the cells, and these would take hours."""
    return model._simulation(10**10, 0, None, {"exact_total": True})


def interrupt(work, after):
    """Runs `work` until a signal from another Python thread stops it, which needs the GIL to be free."""
    timer = threading.Timer(after, os.kill, (os.getpid(), signal.SIGINT))
    before = signal.signal(signal.SIGINT, signal.default_int_handler)
    timer.start()
    try:
        with pytest.raises(KeyboardInterrupt):
            work()
    finally:
        timer.cancel()
        signal.signal(signal.SIGINT, before)


def test_ctrl_c_stops_a_simulation_and_leaves_the_model_usable(model):
    interrupt(lambda: plan_endlessly(model), 0.2)
    assert model.simulate(5, rng=0).n_obs == 5


def test_ctrl_c_stops_a_fit_between_blocks():
    def endless_blocks():
        while True:
            time.sleep(0.001)
            yield np.zeros(1, np.uintp), np.zeros(0, np.int32), np.zeros(0, np.int32), 1

    interrupt(
        lambda: _core.fit(endless_blocks(), ["g"], (["all"], np.zeros(1, np.uint32)), [None] * 3, None, {}, None), 0.2
    )


@pytest.mark.parametrize("viewer", ["terminal", "notebook", "pipe"])
def test_progress_shows_the_time_left_unless_piped(model, capsys, monkeypatch, viewer):
    monkeypatch.setattr(sys.stderr, "isatty", lambda: viewer == "terminal")
    if viewer == "notebook":
        monkeypatch.setitem(sys.modules, "ipykernel", sys)
    interrupt(lambda: plan_endlessly(model), 2.5)
    shown = capsys.readouterr().err
    assert shown == "" if viewer == "pipe" else "Summing expression levels" in shown and " left" in shown


def total_of_refit(model):
    cells = model.simulate(2_000, rng=0)
    return int(scmimic.fit(cells, cell_type="cell_type", rng=0).simulate(2_000, rng=0).X.sum())


@pytest.mark.filterwarnings("ignore:.*fork:DeprecationWarning")
def test_a_forked_child_can_use_the_library(model):
    expected = total_of_refit(model)
    with multiprocessing.get_context("fork").Pool(1) as pool:
        assert pool.apply_async(total_of_refit, (model,)).get(timeout=60) == expected
