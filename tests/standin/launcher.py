"""launcher.py STANDIN-DIRECTORY SCENARIO: launches through the stand-in driver from known lines.

Each kernel is named after the Python frames that the interpreter itself reports at its launch,
so a test can compare every recorded stack with the truth.
"""

import asyncio
import contextlib
import ctypes
import importlib.util
import multiprocessing
import sys
import threading
import time
from collections.abc import Callable, Iterator

Relay = ctypes.CFUNCTYPE(None)
driver = ctypes.CDLL(f"{sys.argv[1]}/libcuda.so.1")
driver.standin_launch.argtypes = [ctypes.c_char_p, ctypes.c_uint64]
plugin = ctypes.CDLL(f"{sys.argv[1]}/plugin_small.so")
strdup = ctypes.CDLL(None).strdup  # names are read after the interpreter has gone
strdup.restype = ctypes.c_void_p


def here() -> ctypes.c_char_p:
    frame = sys._getframe(1)
    places = []
    while frame:
        name = getattr(frame.f_code, "co_qualname", frame.f_code.co_name)
        places.append(f"{name}@{frame.f_code.co_filename}:{frame.f_lineno}")
        frame = frame.f_back
    return ctypes.c_char_p(strdup("|".join(reversed(places)).encode(errors="surrogateescape")))


def launch() -> None:
    driver.standin_launch(here(), 10)


def generator() -> Iterator[None]:
    launch()
    yield
    launch()


async def coroutine() -> None:
    await asyncio.sleep(0)
    launch()


class Model:
    def __init__(self) -> None:
        launch()

    def __call__(self) -> None:
        launch()

    @property
    def größe(self) -> None:
        launch()


def run(source: str, file: str) -> dict[str, Callable[[], None]]:
    scope = {"launch": launch}
    exec(compile(source, file, "exec"), scope)  # noqa: S102
    return scope


def shapes() -> None:
    """Every way of being called, often enough for the interpreter to specialise it."""
    for _ in range(100):
        launch()
        list(generator())
        model = Model()
        model()
        _ = model.größe
        _ = [launch() for _ in range(2)]
        try:
            raise ValueError
        except ValueError:
            launch()
    asyncio.run(coroutine())
    for file in ["世界.py", "😀 x.py", "bad\udcff.py"]:
        run("\n" * 1000 + "launch(\n\n)\nlaunch()", file)


def reused_code() -> None:
    """Each code object is freed before the next is made, which then gets its address."""
    for i in range(300):
        run("\n" * (i % 3) + f"def f{i % 5}(): launch()", f"g{i % 7}.py").pop(f"f{i % 5}")()


def through_native(function: Callable[[], None]) -> None:
    plugin.in_small(Relay(function))


def inner() -> None:
    """Optimised builds of CPython keep the code for `@=` apart from the rest of the interpreter."""
    matrix = type("Matrix", (), {"__imatmul__": plugin.in_small})()
    matrix @= Relay(launch)


def interleaved() -> None:
    through_native(inner)


def recurse(depth: int) -> None:
    if depth:
        recurse(depth - 1)
    else:
        driver.standin_launch(ctypes.c_char_p(strdup(b"deep")), 10)


def deep() -> None:
    sys.setrecursionlimit(5000)
    recurse(1500)


def in_child() -> None:
    driver.standin_init()
    launch()
    driver.standin_synchronize()


def launch_many() -> None:
    for _ in range(500):
        launch()


def workers() -> None:
    threads = [threading.Thread(target=launch_many) for _ in range(3)]
    child = multiprocessing.get_context("spawn").Process(target=in_child)
    for worker in [*threads, child]:
        worker.start()
    for worker in [*threads, child]:
        worker.join()


def while_gil_is_held() -> None:
    """A thread launches while this one holds the GIL, as calls through PyDLL do."""
    holder = ctypes.PyDLL(driver._name)
    thread = threading.Thread(target=driver.standin_launch_when_awaited)
    thread.start()
    driver.standin_await_launcher()
    holder.standin_await_launch()
    thread.join()


def switched_stack() -> None:
    thread = threading.Thread(target=driver.standin_launch_in_coroutine)
    thread.start()
    thread.join()


def steady() -> None:
    """The GPU has 8 ms of work and then none for 2 ms, and once for 6 s. Prints the whole ns."""
    start = time.monotonic_ns()
    for step in range(600):
        for _ in range(80):
            driver.standin_launch(b"steady", 100_000)
        driver.standin_synchronize()
        time.sleep(6 if step == 400 else 0.002)
    print(time.monotonic_ns() - start)


def late_proton() -> None:
    path = f"{sys.argv[1]}/libproton.so"
    # The stand-in is no Python module, but the import leaves it loaded.
    with contextlib.suppress(ImportError):
        importlib.util.module_from_spec(importlib.util.spec_from_file_location("libproton", path))
    find = ctypes.CDLL(path).proton_find
    find.restype = ctypes.c_void_p
    if find(b"triton/libcupti.so", b"cuptiSubscribe"):
        launch()


if __name__ == "__main__":
    driver.standin_init()
    globals()[sys.argv[2]]()
    driver.standin_synchronize()
