"""cost.py FLOOR.SO DIR: times torch_overhead.py's workloads bare and under each profiler.

The host's speed drifts by more than the costs that are measured. So each profiler gets a process
that stays up, and they take short turns on one CPU. Prints WORKLOAD PROFILER BEST ADDED in
seconds, where ADDED is the median of what it took more than the bare turn of the same round.
"""

import os
import random
import statistics
import subprocess
import sys
from collections.abc import Callable
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

REPLY = "took"


def gpt2_training(tokens: int) -> Callable[[], None]:
    import gpt2
    import torch

    step = gpt2.stepper(gpt2.make_model())
    text = torch.randint(50257, (gpt2.BATCH, tokens), device="cuda")

    def work() -> None:
        for _ in range(2):
            step(text).item()

    return work


def serve() -> None:
    """Run the workload that each line of stdin names."""
    sys.path.append(str(Path(__file__).parent.parent / "bench" / "workloads"))
    import torch
    import torch_overhead

    makers = {
        "gpt2_512": lambda: gpt2_training(512),
        "gpt2_1024": lambda: gpt2_training(1024),
        "launch_loop": torch_overhead.launch_loop,
        "launch_bound": lambda: torch_overhead.training(256, 6, 8, 128),
        "gpu_bound": lambda: torch_overhead.training(1024, 12, 32, 512),
    }
    workloads = {"launch_loop": makers["launch_loop"]()}
    cpus = os.sched_getaffinity(0)
    with torch_overhead.peer_profiler():
        for name in map(str.strip, sys.stdin):
            # The first turn starts the threads, which must not inherit the one CPU.
            if name not in workloads:
                workloads.clear()
                torch.cuda.empty_cache()
                workloads[name] = makers[name]()
                torch_overhead.seconds(workloads[name])
            # A real job is not pinned, and has a thread for each direction.
            os.sched_setaffinity(0, cpus if name.startswith("gpt2") else {max(cpus)})
            seconds = torch_overhead.seconds(workloads[name])
            os.sched_setaffinity(0, cpus)
            print(REPLY, seconds, flush=True)
        # torch.profiler would take minutes over a trace that nobody reads.
        if "--torch-profiler" in sys.argv:
            os._exit(0)


class Server:
    def __init__(self, before: list[str], after: list[str]) -> None:
        self.process = subprocess.Popen(
            [*before, sys.executable, __file__, "--serve", *after],
            stdin=subprocess.PIPE,
            stdout=subprocess.PIPE,
            text=True,
        )

    def turn(self, workload: str) -> float:
        print(workload, file=self.process.stdin, flush=True)
        for line in self.process.stdout:
            if line.startswith(REPLY):
                return float(line.split()[1])
        raise SystemExit(f"cost.py: {' '.join(self.process.args)} ended early")

    def stop(self) -> None:
        self.process.communicate()


def compare(label: str, workload: str, servers: dict[str, Server], rounds: int) -> None:
    times: dict[str, list[float]] = {name: [] for name in servers}
    with ThreadPoolExecutor() as pool:
        list(pool.map(lambda server: server.turn(workload), servers.values()))
    for _ in range(rounds):
        for name in random.sample(list(servers), len(servers)):
            times[name].append(servers[name].turn(workload))
    for name, own in times.items():
        added = statistics.median(a - b for a, b in zip(own, times["bare"]))
        print(label, name, min(own), added, flush=True)


def main(floor: str, directory: str) -> None:
    servers = {
        "bare": Server([], []),
        "floor": Server(["env", f"CUDA_INJECTION64_PATH={floor}"], []),
        "perfpipe": Server(["perfpipe", "perfrec", "--mode", "gpu", "-o", directory, "--"], []),
    }
    whole = {"whole": Server(["perfpipe", "perfrec", "-o", f"{directory}-whole", "--"], [])}
    peers = {"torch": Server([], ["--torch-profiler"]), "proton": Server([], ["--proton"])}
    # Few rounds, because torch.profiler stops recording when its buffers reach 128 MiB.
    compare("peers", "launch_loop", servers | peers, 10)
    for server in peers.values():
        server.stop()
    compare("launch_loop", "launch_loop", servers, 40)
    compare("launch_bound", "launch_bound", servers, 32)
    compare("gpu_bound", "gpu_bound", servers, 4)
    compare("gpt2_512", "gpt2_512", servers | whole, 40)
    compare("gpt2_1024", "gpt2_1024", servers | whole, 20)
    for server in (servers | whole).values():
        server.stop()


if __name__ == "__main__":
    if "--serve" in sys.argv:
        serve()
    else:
        main(*sys.argv[1:])
