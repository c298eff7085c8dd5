"""Does little but switch: 100,000 round trips of a byte through cat."""

import os
import subprocess

with subprocess.Popen("cat", stdin=subprocess.PIPE, stdout=subprocess.PIPE) as cat:
    there, back = cat.stdin.fileno(), cat.stdout.fileno()
    for _ in range(100000):
        os.write(there, b"x")
        os.read(back, 1)
