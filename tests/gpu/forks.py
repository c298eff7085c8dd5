"""Fork one child that starts CUDA for itself, and data loaders after CUDA has started."""

import os
import sys

import torch


def before_cuda() -> None:
    x = torch.empty(256, device="cuda")
    for _ in range(17):
        x.add_(1)
    torch.cuda.synchronize()


def with_loaders() -> None:
    for batch in torch.utils.data.DataLoader(torch.ones(40, 256), num_workers=2):
        batch.cuda().add_(1)
    torch.cuda.synchronize()


if os.fork() == 0:
    before_cuda()
    sys.exit()
with_loaders()
sys.exit(os.wait()[1])
