"""Changes function every few milliseconds, and prints the CPU seconds of each."""

import hashlib
import os
import time
import zlib

NOISE = os.urandom(1 << 17)
PAGES = NOISE * 32


def squeeze():
    zlib.compress(NOISE)


def digest():
    hashlib.sha512(PAGES).digest()


def count():
    total = 0
    for i in range(100000):
        total += i * i % 7


spent = {squeeze: 0.0, digest: 0.0, count: 0.0}
while sum(spent.values()) < 3:
    for function in spent:
        start = time.thread_time()
        function()
        spent[function] += time.thread_time() - start
for function, seconds in spent.items():
    print(function.__name__, seconds)
