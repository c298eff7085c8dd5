"""steady.py ROUNDS: does that much work twenty calls deep, and prints the seconds that it took."""

import json
import sys
import time

DOCUMENT = [{"id": i, "name": str(i)} for i in range(200)]


def work(depth: int) -> int:
    if depth:
        return work(depth - 1)
    return sum(len(item["name"]) for item in json.loads(json.dumps(DOCUMENT)))


# Past the start, in which profilers attach and sample faster.
time.sleep(0.3)
start = time.perf_counter()
for _ in range(int(sys.argv[1])):
    work(20)
print(f"{time.perf_counter() - start:.4f}")
