"""Time and peak memory of a call or a command, each in a process of its own."""

import multiprocessing
import resource
import signal
import subprocess
import sys
import time
from typing import NamedTuple

# A call is repeated until it has had this long, and its best time counts.
MIN_SECONDS, MAX_ROUNDS = 0.3, 5
MAX_SECONDS = 120


class Figure(NamedTuple):
    seconds: float
    megabytes: float


def in_child(work):
    """The result of `work()`, which leaves nothing behind in this process. Raises RuntimeError if it fails."""
    receiver, sender = multiprocessing.Pipe(duplex=False)

    def send():
        try:
            sender.send(work())
        except Exception as error:
            sender.send(RuntimeError(error if type(error) is RuntimeError else f"{type(error).__name__}: {error}"))

    child = multiprocessing.get_context("fork").Process(target=send)
    child.start()
    sender.close()
    try:
        result = receiver.recv()
    except EOFError:
        result = RuntimeError(f"it crashed or took over {MAX_SECONDS} s")
    child.join()
    if isinstance(result, RuntimeError):
        raise result
    return result


def peak_megabytes(who):
    return resource.getrusage(who).ru_maxrss / (1e6 if sys.platform == "darwin" else 1e6 / 1024)


def of_call(call, reset):
    """Memory is what the first round adds to the process. Neither `reset()` nor freeing the result is timed."""

    def one_round():
        reset()
        signal.alarm(MAX_SECONDS)
        before, start = peak_megabytes(resource.RUSAGE_SELF), time.perf_counter()
        _result = call()
        return Figure(time.perf_counter() - start, peak_megabytes(resource.RUSAGE_SELF) - before)

    def best():
        rounds = [one_round()]
        while sum(figure.seconds for figure in rounds) < MIN_SECONDS and len(rounds) < MAX_ROUNDS:
            rounds.append(one_round())
        return Figure(min(rounds).seconds, rounds[0].megabytes)

    return in_child(best)


def of_command(*command, max_seconds=MAX_SECONDS):
    """The figure of the whole process, and what it printed."""
    # A process inherits its parent's peak memory, so a small one starts it.
    done = subprocess.run([sys.executable, "-S", __file__, str(max_seconds), *command], capture_output=True, text=True)
    if done.returncode:
        raise RuntimeError(done.stderr.strip().splitlines()[-1])
    *printed, last = done.stdout.splitlines()
    return Figure(*map(float, last.split())), "\n".join(printed)


if __name__ == "__main__":
    started = time.perf_counter()
    status = subprocess.call(sys.argv[2:], timeout=float(sys.argv[1]))
    print(time.perf_counter() - started, peak_megabytes(resource.RUSAGE_CHILDREN))
    sys.exit(status)
