"""As `truth shares MS`."""

import sys
import time


def spend(ns: int) -> int:
    start_ns = time.process_time_ns()
    while time.process_time_ns() - start_ns < ns:
        sum(i * i for i in range(3000))
    return time.process_time_ns() - start_ns


def first(ns: int) -> None:
    print("first", spend(ns * 7 // 10))


def second(ns: int) -> None:
    print("second", spend(ns * 3 // 10))


first(int(sys.argv[1]) * 1_000_000)
second(int(sys.argv[1]) * 1_000_000)
print("total", time.process_time_ns())
