"""Backward work, waits and memory whose lines are known. Prints the peak that PyTorch gives."""

import threading
from typing import Any

import torch
from torch.utils.checkpoint import checkpoint

MIB = 1 << 20
STEPS = 5


class Double(torch.autograd.Function):
    @staticmethod
    def forward(_: Any, x: torch.Tensor) -> torch.Tensor:
        return x * 2

    @staticmethod
    def backward(_: Any, grad: torch.Tensor) -> torch.Tensor:
        return grad * 2


def block(x: torch.Tensor) -> torch.Tensor:
    return x.tanh()  # the block


def step(weight: torch.Tensor) -> None:
    x = weight.sigmoid()  # the sigmoid
    x = x[:128]  # the view
    x = Double.apply(x)  # the custom function
    x = checkpoint(block, x, use_reentrant=False)  # the plain checkpoint
    x = checkpoint(block, x, use_reentrant=True)  # the reentrant checkpoint
    x.sum().backward()


def in_thread(weight: torch.Tensor) -> None:
    weight.tanh().sum().backward()  # the other thread


def waits(x: torch.Tensor) -> None:
    for _ in range(3):
        torch.cuda._sleep(40_000_000)
        x[0].item()  # the item
    for _ in range(2):
        torch.cuda._sleep(40_000_000)
        x.cpu()  # the copy


def memory() -> None:
    kept = torch.empty(64 * MIB, dtype=torch.uint8, device="cuda")  # the kept tensor
    for _ in range(3):
        torch.empty(256 * MIB, dtype=torch.uint8, device="cuda")  # the brief tensor
    later = torch.empty(32 * MIB, dtype=torch.uint8, device="cuda")  # the later tensor
    try:
        torch.empty(1 << 40, dtype=torch.uint8, device="cuda")  # the failure
    except torch.OutOfMemoryError:
        del kept, later


def main() -> None:
    weight = torch.ones(256, device="cuda", requires_grad=True)
    for _ in range(STEPS):
        step(weight)
    thread = threading.Thread(target=in_thread, args=(torch.ones_like(weight).requires_grad_(),))
    thread.start()
    thread.join()
    torch.ones(64, 64, device="cuda") @ torch.ones(64, 64, device="cuda")
    waits(weight.detach())
    memory()
    torch.cuda.synchronize()
    print(torch.cuda.max_memory_allocated())


main()
