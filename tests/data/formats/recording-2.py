"""The program of recording-2: two seconds of CPU time and two of sleep, in turns."""

import time


def grind():
    end = time.thread_time() + 0.1
    while time.thread_time() < end:
        sum(range(1000))


def rest():
    time.sleep(0.1)


for _ in range(20):
    grind()
    rest()
