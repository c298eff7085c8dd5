"""Runs a command, then prints the joules that NVML's own counter of GPU 0 gained meanwhile."""

import ctypes
import subprocess
import sys

nvml = ctypes.CDLL("libnvidia-ml.so.1")


def check(status: int) -> None:
    if status:
        sys.exit(f"NVML error {status}")


def joules(device: ctypes.c_void_p) -> float:
    millijoules = ctypes.c_ulonglong()
    check(nvml.nvmlDeviceGetTotalEnergyConsumption(device, ctypes.byref(millijoules)))
    return millijoules.value / 1000


def main() -> None:
    device = ctypes.c_void_p()
    check(nvml.nvmlInit_v2())
    check(nvml.nvmlDeviceGetHandleByIndex_v2(0, ctypes.byref(device)))
    before = joules(device)
    subprocess.run(sys.argv[1:], check=True)
    print(f"nvml {joules(device) - before:.3f}")


main()
