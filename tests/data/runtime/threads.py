"""Two threads that use a known CPU time at once, one of them without the GIL."""

import os
import threading
import time
import zlib


def squeeze() -> None:
    data = os.urandom(1 << 18)
    while time.thread_time() < 0.6:
        zlib.compress(data)


def count() -> None:
    while time.thread_time() < 0.4:
        sum(range(20000))


threads = [threading.Thread(target=work) for work in (squeeze, count)]
for thread in threads:
    thread.start()
for thread in threads:
    thread.join()
