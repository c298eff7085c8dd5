"""Launch 10 kernels before torch.profiler runs, 20 while it does, and 30 after."""

import torch


def before(x: torch.Tensor) -> None:
    for _ in range(10):
        x.add_(1)


def during(x: torch.Tensor) -> None:
    for _ in range(20):
        x.add_(1)


def after(x: torch.Tensor) -> None:
    for _ in range(30):
        x.add_(1)


def main() -> None:
    x = torch.zeros(256, device="cuda")
    before(x)
    with torch.profiler.profile() as profile:
        during(x)
        torch.cuda.synchronize()
    after(x)
    kernels = sum(event.device_type.name == "CUDA" for event in profile.events())
    print(f"sum {x[0].item():.0f}; torch.profiler saw {kernels} kernels")


main()
