"""How long the machine itself keeps a program waiting, as a virtual machine's host can."""

import time
from collections.abc import Callable, Iterator
from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager

INTERVAL_SECS = 0.02


def _lateness_p99_ms(secs: float) -> float:
    """Like a publisher at a steady rate, it counts from when each tick was due."""
    start = time.monotonic()
    lateness = []
    for tick in range(int(secs / INTERVAL_SECS)):
        due = start + tick * INTERVAL_SECS
        time.sleep(max(0, due - time.monotonic()))
        lateness.append(time.monotonic() - due)
    return 1000 * sorted(lateness)[len(lateness) * 99 // 100]


@contextmanager
def idle_timer(secs: float) -> Iterator[Callable[[], float]]:
    """Runs a timer that does no work. Gives a function that waits for its p99 lateness in ms."""
    with ThreadPoolExecutor(1) as pool:
        yield pool.submit(_lateness_p99_ms, secs).result
