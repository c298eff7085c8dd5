"""autograd.py DRIVER SCENARIO: real PyTorch on the CPU, whose nodes launch on the stand-in GPU.

A kernel is named for what should be in its stack, which the comments mark.
"""

import ctypes
import sys
import threading
from collections.abc import Callable
from typing import Any

driver = ctypes.CDLL(sys.argv[1])
if sys.argv[2] == "imported-late":
    driver.standin_init()

import torch
from torch.utils.checkpoint import checkpoint

driver.standin_init()
names: dict[str, bytes] = {}


def launch(name: str) -> None:
    driver.standin_launch(names.setdefault(name, name.encode()), ctypes.c_uint64(1000))


def watched(tensor: torch.Tensor, name: str) -> torch.Tensor:
    """Have the node that made the tensor launch a kernel when it runs."""
    if tensor.grad_fn:
        tensor.grad_fn.register_hook(lambda *_: launch(name))
    return tensor


class Double(torch.autograd.Function):
    @staticmethod
    def forward(_: Any, x: torch.Tensor) -> torch.Tensor:
        return x * 2

    @staticmethod
    def backward(_: Any, grad: torch.Tensor) -> torch.Tensor:
        launch("custom")
        return grad * 2


class Fail(torch.autograd.Function):
    @staticmethod
    def forward(_: Any, x: torch.Tensor) -> torch.Tensor:
        return x * 2

    @staticmethod
    def backward(_: Any, grad: torch.Tensor) -> torch.Tensor:
        raise ValueError


def block(x: torch.Tensor) -> torch.Tensor:
    return watched(x.cos(), "checkpointed")  # the block


def model(weight: torch.Tensor) -> torch.Tensor:
    x = watched(weight.sin(), "first")  # the first sine
    x.grad_fn.next_functions[0][0].register_hook(lambda *_: launch("accumulate"))
    x = watched(x.sin(), "second")  # the second sine
    x = watched(x.view(2, 2), "view")  # the view
    x = Double.apply(x)  # the custom function
    x = checkpoint(block, x, use_reentrant=False)  # the plain checkpoint
    return checkpoint(block, x, use_reentrant=True).sum()  # the reentrant checkpoint


def steps() -> None:
    for _ in range(3):
        model(torch.ones(4, requires_grad=True)).backward()


def left(x: torch.Tensor) -> torch.Tensor:
    return watched(x.sin(), "left")


def right(x: torch.Tensor) -> torch.Tensor:
    return watched(x.sin(), "right")


def threads() -> None:
    """Both threads give their nodes the same sequence numbers."""
    x = torch.ones(4, requires_grad=True)
    results: list[torch.Tensor] = []

    def work(side: Callable[[torch.Tensor], torch.Tensor]) -> None:
        results.extend(side(x) for _ in range(50))

    workers = [threading.Thread(target=work, args=(side,)) for side in (left, right)]
    for worker in workers:
        worker.start()
    for worker in workers:
        worker.join()
    torch.stack(results).sum().backward()


def failure() -> None:
    try:
        Fail.apply(torch.ones(1, requires_grad=True)).backward()
    except ValueError:
        launch("afterwards")


def compiled() -> None:
    function = torch.compile(lambda x: x.sin().cos(), backend="aot_eager")
    for _ in range(2):
        y = watched(function(torch.ones(4, requires_grad=True)), "compiled")  # the compiled call
        y.sum().backward()


def many_stacks() -> None:
    """The library's tables fill up between the forward pass and the backward one."""
    y = left(torch.ones(4, requires_grad=True))
    driver.standin_launch_distinct(40000)
    y.sum().backward()


def imported_late() -> None:
    """A launch under PyTorch has the library look for it, at its next flush."""
    left(torch.ones(1, requires_grad=True)).backward()
    sys.stdin.read()
    right(torch.ones(1, requires_grad=True)).backward()


def tensors() -> None:
    """Tell PyTorch's profiler of tensors on GPU 1, as its caching allocator does."""
    with open("/proc/self/maps") as maps:
        path = next(line.split()[-1] for line in maps if line.endswith("/libc10.so\n"))
    c10 = ctypes.CDLL(path)
    size, gpu = ctypes.c_int64, ctypes.c_int16(0x0101)
    total = 500  # from before the recording

    def report(address: int, change: int) -> None:
        nonlocal total
        total += change
        c10._ZN3c1027reportMemoryUsageToProfilerEPvlmmNS_6DeviceE(
            size(address), size(change), size(total), size(0), gpu
        )

    report(0x1000, 1000)  # the weights
    for _ in range(3):
        report(0x2000, 4000)  # the activations
        report(0x2000, -4000)
    report(0x3000, 300)  # the result
    refuse = c10._ZN3c1027reportOutOfMemoryToProfilerElmmNS_6DeviceE
    refuse(size(9000), size(total), size(0), gpu)  # the failure


for scenario in sys.argv[2:]:
    globals()[scenario.replace("-", "_")]()
driver.standin_synchronize()
