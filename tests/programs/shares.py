"""shares.py SCENARIO SECONDS: spends CPU time in known functions, and prints each one's.

The functions whose names start with "in_" never call each other, and are timed by the thread's clock.
"""

import asyncio
import collections
import os
import random
import sys
import threading
import time
import zlib
from collections.abc import Callable

BLOB = os.urandom(20000)
ZERO = os.open("/dev/zero", os.O_RDONLY)
RANDOM = os.open("/dev/urandom", os.O_RDONLY)
spent: list[tuple[str, int]] = []


def timed(work: Callable[[int], None], amount: int) -> None:
    start = time.thread_time_ns()
    work(amount)
    spent.append((work.__name__, time.thread_time_ns() - start))


def in_first(count: int) -> None:
    total = 0
    for i in range(count):
        total += i * i


def in_second(count: int) -> None:
    total = 0
    for i in range(count):
        total += i * i


def in_zlib(count: int) -> None:
    for _ in range(count):
        zlib.compress(BLOB)


def in_zero(count: int) -> None:
    for _ in range(count):
        os.read(ZERO, 100000)


def in_random(count: int) -> None:
    for _ in range(count):
        os.read(RANDOM, 20000)


def recurse(depth: int, count: int) -> int:
    return recurse(depth - 1, count) if depth else sum(range(count))


def in_deep(count: int) -> None:
    recurse(300, count)


def together(count: int, work: Callable[[], None]) -> None:
    threads = [threading.Thread(target=work) for _ in range(count)]
    for thread in threads:
        thread.start()
    for thread in threads:
        thread.join()


def alternation() -> None:
    timed(in_first, 7000)
    timed(in_second, 3000)


def uneven() -> None:
    """A pool with no period, which cannot keep step with the kernel's tick."""

    def work() -> None:
        for _ in range(8):
            timed(in_first, random.randrange(70000))
            timed(in_second, random.randrange(30000))

    together(8, work)


def deep() -> None:
    timed(in_deep, 100000)
    timed(in_second, 20000)


def pool() -> None:
    together(16, lambda: [(timed(in_first, 70000), timed(in_second, 30000)) for _ in range(2)])


def brief() -> None:
    together(4, lambda: timed(in_first, 20000))
    timed(in_second, 50000)


def tasks() -> None:
    async def task() -> None:
        for _ in range(10):
            timed(in_first, 7000)
            await asyncio.sleep(0.001)
            timed(in_second, 3000)

    async def main() -> None:
        await asyncio.gather(*[task() for _ in range(10)])

    asyncio.run(main())


def native() -> None:
    together(4, lambda: [(timed(in_zlib, 5), timed(in_first, 20000)) for _ in range(5)])


def system_calls() -> None:
    timed(in_zero, 100)
    timed(in_first, 5000)


def two_devices() -> None:
    timed(in_zero, 100)
    timed(in_random, 5)


if __name__ == "__main__":
    while time.process_time() < float(sys.argv[2]):
        globals()[sys.argv[1]]()
    totals: collections.Counter[str] = collections.Counter()
    for name, ns in spent:
        totals[name] += ns
    for name, ns in sorted(totals.items()):
        print(name, ns)
