"""Launch 10 kernels before torch.profiler runs, 100 in each of its two runs, and 30 after.

Prints what it saw in each: kernels, calls that launched them, and the kernels' microseconds.
"""

import torch


def add(x: torch.Tensor, count: int) -> None:
    for _ in range(count):
        x.add_(1)


def before(x: torch.Tensor) -> None:
    add(x, 10)


def during(x: torch.Tensor) -> None:
    with torch.profiler.profile() as profile:
        add(x, 100)
        torch.cuda.synchronize()
    events = profile.events()
    kernels = [event for event in events if "elementwise_kernel" in event.name]
    launches = [event for event in events if event.name == "cudaLaunchKernel"]
    linked = sum(len(event.kernels) for event in events if event.name == "aten::add_")
    print(len(kernels), len(launches), linked, sum(event.device_time for event in kernels))


def after(x: torch.Tensor) -> None:
    add(x, 30)


def main() -> None:
    x = torch.empty(1 << 24, device="cuda")
    before(x)
    during(x)
    during(x)
    after(x)
    torch.cuda.synchronize()


main()
