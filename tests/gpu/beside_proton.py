"""Launch 10 kernels before Proton runs, 100 while it does, and 30 after. Prints how many it saw."""

import importlib
import json
from pathlib import Path
from typing import Any

import torch


def add(x: torch.Tensor, count: int) -> None:
    for _ in range(count):
        x.add_(1)
    torch.cuda.synchronize()


def kernels_in(node: dict[str, Any]) -> int:
    return node["metrics"].get("count", 0) + sum(map(kernels_in, node["children"]))


def main() -> None:
    x = torch.empty(256, device="cuda")
    add(x, 10)
    # Only now, when CUDA has started and perfpipe's library is loaded.
    proton = importlib.import_module("triton.profiler")
    proton.start("proton", context="python")
    add(x, 100)
    proton.finalize()
    add(x, 30)
    print(kernels_in(json.loads(Path("proton.hatchet").read_text())[0]))


main()
