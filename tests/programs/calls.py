"""calls.py SECONDS: enters and leaves frames in every way, then prints each "CALLER CALLEE"."""

import functools
import sys
import time
from collections.abc import Iterator
from types import FrameType


def leaf(value: int) -> int:
    return value


def other_leaf(value: int) -> int:
    return value


def directly() -> None:
    for i in range(50):
        leaf(i)


def from_native_code() -> None:
    sum(map(other_leaf, range(50)))
    functools.reduce(combine, range(50))


def combine(left: int, right: int) -> int:
    return leaf(left) + right


def numbers() -> Iterator[int]:
    yield from range(20)


def relayed() -> Iterator[int]:
    yield from numbers()


def generators() -> None:
    for _ in relayed():
        pass
    sum(numbers())


class Point:
    def __init__(self) -> None:
        self.x = 1

    def __getitem__(self, index: int) -> int:
        return index

    @property
    def y(self) -> int:
        return self.x


def objects() -> None:
    for i in range(20):
        _ = Point()[i] + Point().y


def fail() -> None:
    raise ValueError


def exceptions() -> None:
    for _ in range(10):
        try:
            fail()
        except ValueError:
            pass


def descend(depth: int) -> int:
    """Goes deep enough for the interpreter to map memory for frames, and unmap it on the way back."""
    return descend(depth - 1) if depth else 0


def everything() -> None:
    directly()
    from_native_code()
    generators()
    objects()
    exceptions()
    descend(300)


def name_of(frame: FrameType) -> str:
    name = frame.f_code.co_name
    return f"Point.{name}" if name in vars(Point) else name


def observe(frame: FrameType, event: str, _: object) -> None:
    if event == "call" and frame.f_back:
        calls.add(f"{name_of(frame.f_back)} {name_of(frame)}")


while time.thread_time() < float(sys.argv[1]):
    everything()
calls = {"- <module>", "observe name_of", "<module> Point"}
sys.setprofile(observe)
everything()
sys.setprofile(None)
for call in calls:
    print(f"{call}\n{call.split()[1]} observe")
