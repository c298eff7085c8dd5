"""Alternates code that makes many calls with a flat loop. Prints the CPU seconds of the first."""

import ast
import inspect
import time

TREE = ast.parse(inspect.getsource(ast))


def unparse_all():
    for _ in range(3):
        ast.unparse(TREE)


def count():
    total = 0
    for i in range(400000):
        total += i * i


spent = 0.0
while time.process_time() < 3:
    start = time.thread_time()
    unparse_all()
    spent += time.thread_time() - start
    count()
print(spent)
