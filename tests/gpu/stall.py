"""A training loop whose data loading keeps the GPU waiting for 30 ms a step.

usage: stall.py sleep|compress
"""

import os
import sys
import time
import zlib

import torch

STEPS = 100
STALL_SECONDS = 0.03
NOISE = os.urandom(1 << 14)


def load_batch(batch: torch.Tensor) -> torch.Tensor:
    deadline = time.monotonic() + STALL_SECONDS
    if sys.argv[1] == "sleep":
        time.sleep(STALL_SECONDS)
    while time.monotonic() < deadline:
        zlib.compress(NOISE)
    return batch.cuda()


def step(x: torch.Tensor) -> float:
    for _ in range(20):
        x = torch.tanh(x * 2)
    return x.sum().item()


def main() -> None:
    batch = torch.ones(1024, 1024)
    for _ in range(STEPS):
        step(load_batch(batch))


main()
