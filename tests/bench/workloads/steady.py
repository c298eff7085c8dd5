"""steady.py WAIT WAKE TURNS: does the same work in each turn, and prints the seconds that each took.

Two of these take turns through the named pipes WAIT and WAKE. On one CPU they then meet the same
machine, however its speed drifts. The work is twenty calls deep.
"""

import json
import os
import sys
import time

DOCUMENT = [{"id": i, "name": str(i)} for i in range(200)]


def work(depth: int) -> int:
    if depth:
        return work(depth - 1)
    return sum(len(item["name"]) for item in json.loads(json.dumps(DOCUMENT)))


def take_turn(wait: int, wake: int) -> float:
    os.read(wait, 1)
    start = time.perf_counter()
    for _ in range(100):
        work(20)
    seconds = time.perf_counter() - start
    os.write(wake, b".")
    return seconds


pipes = [os.open(path, os.O_RDWR) for path in sys.argv[1:3]]
# Past the start, in which profilers attach and sample faster.
time.sleep(0.3)
print(*[f"turn {take_turn(*pipes):.6f}" for _ in range(int(sys.argv[3]))], sep="\n")
