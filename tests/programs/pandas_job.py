"""Fetches pages slowly and adds them up with pandas. Prints the nanoseconds spent in fetch()."""

import io
import time

import pandas

PAGE = "key,value\n" + "".join(f"{row % 97},{row}\n" for row in range(20000))


def fetch() -> str:
    time.sleep(0.15)
    return PAGE


def main() -> None:
    fetching_ns = 0
    for _ in range(12):
        began = time.monotonic_ns()
        page = fetch()
        fetching_ns += time.monotonic_ns() - began
        pandas.read_csv(io.StringIO(page)).groupby("key").sum()
    print(fetching_ns)


main()
