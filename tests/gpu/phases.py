"""Five seconds of matrix products, then five of next to nothing. Prints when each began and ended."""

import time

import torch

PHASE_SECONDS = 5


def matmul_phase(x: torch.Tensor) -> None:
    for _ in range(20):
        torch.mm(x, x)


def quiet_phase(x: torch.Tensor) -> None:
    x[0].neg_()
    time.sleep(0.01)


def main() -> None:
    x = torch.randn(8192, 8192, device="cuda", dtype=torch.bfloat16)
    torch.mm(x, x)
    torch.cuda.synchronize()
    for phase in matmul_phase, quiet_phase:
        start = time.monotonic()
        while time.monotonic() < start + PHASE_SECONDS:
            phase(x)
            torch.cuda.synchronize()
        print(f"{phase.__name__} {start:.6f} {start + PHASE_SECONDS:.6f}")


main()
