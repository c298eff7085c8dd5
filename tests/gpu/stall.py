"""A training loop that keeps the GPU waiting for about 3 s.

usage: stall.py sleep|compress|both|loader

sleep and compress do that for 30 ms a step. both compresses for 30 ms and sleeps for 10, and prints
the percentage of the stall that it slept. loader trains from a DataLoader with slow workers.
"""

import os
import sys
import time
import zlib

import torch

NOISE = os.urandom(1 << 12)


def compress(seconds: float) -> None:
    deadline = time.monotonic() + seconds
    while time.monotonic() < deadline:
        zlib.compress(NOISE)


def nap(seconds: float) -> None:
    time.sleep(seconds)


def step(x: torch.Tensor) -> float:
    for _ in range(3):
        x = torch.tanh(x)
    return x.sum().item()


def stall(compute_seconds: float, sleep_seconds: float) -> None:
    batch = torch.empty(1024, 1024, device="cuda")
    slept = 0.0
    step(batch)
    began = time.monotonic()
    for _ in range(round(3 / (compute_seconds + sleep_seconds))):
        compress(compute_seconds)
        slept -= time.monotonic()
        nap(sleep_seconds)
        slept += time.monotonic()
        step(batch)
    print(100 * slept / (time.monotonic() - began))


def augment(index: int) -> torch.Tensor:
    checksum = index
    for _ in range(100_000):
        checksum = (checksum * 31 + 7) % 1009
    return torch.full((256,), float(checksum))


class SlowImages(torch.utils.data.Dataset):
    def __len__(self) -> int:
        return 1600

    def __getitem__(self, index: int) -> torch.Tensor:
        return augment(index)


def train() -> None:
    model = torch.nn.Linear(256, 256).cuda()
    loader = torch.utils.data.DataLoader(SlowImages(), batch_size=16, num_workers=2)
    for batch in loader:
        model(batch.cuda()).square().mean().backward()


if __name__ == "__main__":
    if sys.argv[1] == "loader":
        train()
    else:
        stall(*{"sleep": (0, 0.03), "compress": (0.03, 0), "both": (0.03, 0.01)}[sys.argv[1]])
