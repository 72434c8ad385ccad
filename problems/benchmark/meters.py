"""Measure one call's time and memory."""

import signal
import time
import tracemalloc
from collections.abc import Callable

from problems.peers import RGam

LONG = 2.0  # seconds; a call that has used this much is not repeated
REPEATS = 7


def seconds(call: Callable[[], object]) -> float:
    """The time of one call. An R model's is taken inside R, without moving the data."""
    start = time.perf_counter()
    result = call()
    elapsed = time.perf_counter() - start
    return result.model_.seconds if isinstance(result, RGam) else elapsed


def best_seconds(call: Callable[[], object]) -> float:
    """The best of `REPEATS` calls, or of as many as start within `LONG` seconds."""
    start = time.perf_counter()
    times = [seconds(call)]
    while len(times) < REPEATS and time.perf_counter() - start < LONG:
        times.append(seconds(call))
    return min(times)


class _OutOfTime(BaseException):
    """Not an Exception, which the peer might catch."""


def seconds_within(call: Callable[[], object], limit: float) -> float | None:
    """The time of one call, or None if it was still running after `limit` seconds. Unix only."""

    def stop(*_: object) -> None:
        raise _OutOfTime

    previous = signal.signal(signal.SIGALRM, stop)
    try:
        signal.setitimer(signal.ITIMER_REAL, limit)
        return seconds(call)
    except _OutOfTime:
        return None
    finally:
        signal.setitimer(signal.ITIMER_REAL, 0)
        signal.signal(signal.SIGALRM, previous)


def peak_mb(call: Callable[[], object]) -> float:
    """The most that one call holds at once through Python, NumPy and numba, in megabytes."""
    tracemalloc.start()
    try:
        call()
        return tracemalloc.get_traced_memory()[1] / 1e6
    finally:
        tracemalloc.stop()
