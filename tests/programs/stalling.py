"""stalling.py DRIVER: computes for 30 ms and sleeps for 10 between launches through DRIVER.

It prints the percentage of the time between launches that each took.
"""

import ctypes
import sys
import time

driver = ctypes.CDLL(sys.argv[1])
driver.standin_launch.argtypes = [ctypes.c_char_p, ctypes.c_uint64]
strdup = ctypes.CDLL(None).strdup  # the name is read after the interpreter has gone
strdup.restype = ctypes.c_void_p
NAME = ctypes.c_char_p(strdup(b"step"))


def compute() -> None:
    deadline = time.monotonic() + 0.03
    while time.monotonic() < deadline:
        sum(range(1000))


def nap() -> None:
    time.sleep(0.01)


def main() -> None:
    totals = {compute: 0.0, nap: 0.0}
    driver.standin_init()
    driver.standin_launch(NAME, 1000)
    for _ in range(30):
        for function in totals:
            totals[function] -= time.monotonic()
            function()
            totals[function] += time.monotonic()
        driver.standin_launch(NAME, 1000)
    print(*(100 * total / sum(totals.values()) for total in totals.values()))


main()
