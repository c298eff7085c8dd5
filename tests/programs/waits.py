"""Waits in several ways, and prints "FUNCTION NANOSECONDS" for those that it times.

usage: waits.py all|pool
"""

import concurrent.futures
import ctypes
import sys
import threading
import time
from collections.abc import Callable, Iterator


def brief() -> None:
    for _ in range(10):
        time.sleep(0.001)


def rows() -> Iterator[int]:
    time.sleep(0.03)
    yield 1


def fetch() -> None:
    list(rows())


def timed() -> None:
    totals: dict[Callable[[], None], int] = {brief: 0, fetch: 0}
    for _ in range(10):
        for function in totals:
            began = time.monotonic_ns() - time.thread_time_ns()
            function()
            totals[function] += time.monotonic_ns() - time.thread_time_ns() - began
    for function, total in totals.items():
        print(function.__name__, total)


def count() -> None:
    deadline = time.monotonic() + 0.15
    while time.monotonic() < deadline:
        pass


def gil() -> None:
    thread = threading.Thread(target=count)
    thread.start()
    count()
    thread.join()


def task(_: int) -> None:
    time.sleep(0.02)


def pool() -> None:
    """Sixteen workers have a moment's work, and are parked while the main thread is slow."""
    with concurrent.futures.ThreadPoolExecutor(16) as workers:
        list(workers.map(task, range(16)))
        for _ in range(20):
            fetch()


def compare(left: int, right: int) -> int:
    time.sleep(0.05)
    return 0


def callback() -> None:
    comparison = ctypes.CFUNCTYPE(ctypes.c_int, ctypes.c_void_p, ctypes.c_void_p)
    ctypes.CDLL(None).qsort((ctypes.c_int * 2)(), 2, 4, comparison(compare))


def generated() -> None:
    """Each function is freed before the next is made, which then gets its address."""
    for number in range(3):
        scope = {"time": time}
        exec(f"def made_{number}(): time.sleep(0.02)\nmade_{number}()", scope)  # noqa: S102
        scope.clear()


for scenario in [pool] if sys.argv[1] == "pool" else [timed, gil, callback, generated]:
    scenario()
