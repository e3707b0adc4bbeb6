"""Timing and memory, for the benchmarks."""

import time
from pathlib import Path


def best_time(call, rounds=3):
    """In seconds. Freeing the result is not timed."""
    times = []
    for _ in range(rounds):
        start = time.perf_counter()
        result = call()
        times.append(time.perf_counter() - start)
        del result
    return min(times)


def peak_memory(call):
    """How many megabytes the process grows by during the call. Linux only."""

    def megabytes(field):
        line = next(line for line in Path("/proc/self/status").read_text().splitlines() if line.startswith(field))
        return int(line.split()[1]) / 1024

    # Resets the high-water mark.
    Path("/proc/self/clear_refs").write_text("5")
    before = megabytes("VmRSS")
    call()
    return megabytes("VmHWM") - before
