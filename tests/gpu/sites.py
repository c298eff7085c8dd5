"""Launch a known amount of GPU work from each of several Python functions."""

import multiprocessing
import sys
import threading
from collections.abc import Callable

import torch
import triton
import triton.language as tl


@triton.jit
def double_kernel(pointer: tl.tensor, size: tl.constexpr) -> None:
    at = pointer + tl.arange(0, size)
    tl.store(at, tl.load(at) * 2)


def add(x: torch.Tensor, count: int) -> None:
    for _ in range(count):
        x.add_(1)


def two_lines(x: torch.Tensor) -> None:
    add(x, 100)  # the first line
    add(x, 37)  # the second line


def in_thread(x: torch.Tensor) -> None:
    add(x, 250)


def in_child(count: int) -> None:
    add(torch.empty(256, device="cuda"), count)
    torch.cuda.synchronize()


def with_triton(x: torch.Tensor) -> None:
    for _ in range(23):
        double_kernel[(1,)](x, 256)


def with_cublas(matrix: torch.Tensor) -> None:
    for _ in range(7):
        torch.mm(matrix, matrix)


def with_compile(compiled: Callable[[torch.Tensor], torch.Tensor], x: torch.Tensor) -> None:
    for _ in range(9):
        compiled(x)


def replay(graph: torch.cuda.CUDAGraph) -> None:
    for _ in range(20):
        graph.replay()


def in_range(x: torch.Tensor) -> None:
    with torch.cuda.nvtx.range("my range"):
        add(x, 6)


def copies(x: torch.Tensor) -> None:
    x.copy_(torch.ones(256))
    x.cpu()


def backward(x: torch.Tensor) -> None:
    x.clone().requires_grad_().sin().sum().backward()


def main() -> None:
    child = multiprocessing.get_context("spawn").Process(target=in_child, args=(61,))
    child.start()
    x = torch.empty(256, device="cuda")
    two_lines(x)
    thread = threading.Thread(target=in_thread, args=(x,))
    thread.start()
    thread.join()
    with_triton(x)
    with_cublas(torch.empty(1024, 1024, device="cuda"))
    compiled = torch.compile(lambda x: x.sin().cos() + 1)
    compiled(x)
    with_compile(compiled, x)
    graph = torch.cuda.CUDAGraph()
    with torch.cuda.graph(graph):
        add(x, 5)
    replay(graph)
    in_range(x)
    copies(x)
    backward(x)
    torch.cuda.synchronize()
    child.join()
    sys.exit(child.exitcode)


if __name__ == "__main__":
    main()
