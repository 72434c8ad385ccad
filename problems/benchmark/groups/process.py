"""What only a fresh process shows: compilation, the first fit, and resident memory on Linux."""

import os
import subprocess
import sys
from collections.abc import Iterator
from functools import partial
from tempfile import TemporaryDirectory

from problems.benchmark import Result, Row
from problems.catalogue.curves import ZIGZAG

SCRIPT = """
import pkgutil, re, time
from decomp import F, ShapeRegressor

x, y = pkgutil.resolve_name({problem!r}).sample({n})
start = time.perf_counter()
ShapeRegressor({shape}).fit(x, y).predict(x[:1000])
print({reading})
"""
CURVE = "problems.catalogue.curves:ZIGZAG"
SECONDS = "time.perf_counter() - start"
# getrusage would also count what the parent process held.
RESIDENT_KIB = r"re.search(r'VmHWM:\s*(\d+)', open('/proc/self/status').read())[1]"


def _fresh(shape: str, n: int, reading: str, problem: str = CURVE, **environment: str) -> float:
    command = [
        sys.executable,
        "-c",
        SCRIPT.format(shape=shape, n=n, problem=problem, reading=reading),
    ]
    return float(subprocess.check_output(command, env=os.environ | environment))


def _after_install(shape: str) -> Result:
    with TemporaryDirectory() as empty:
        return Result(_fresh(shape, 1000, SECONDS, NUMBA_CACHE_DIR=empty), 15)


def _later_process(shape: str) -> Result:
    _fresh(shape, 1000, SECONDS)  # fill numba's cache
    return Result(_fresh(shape, 1000, SECONDS), 1)


def resident(shape: str, n: int, problem: str, limit: float) -> Result:
    """The most memory that a new process holds. `shape` is code, `problem` "module:NAME"."""
    return Result(_fresh(shape, n, RESIDENT_KIB, problem) * 1024 / 1e6, limit, "MB")


def rows() -> Iterator[Row]:
    for name, shape in {"F(1)": "F(1)", "F(2)": "F(2)", "default": ""}.items():
        for when, measure in {"after install": _after_install, "later": _later_process}.items():
            yield Row(f"first {name}, {when}", 1000, ZIGZAG, "limit", 1, partial(measure, shape))
    memory = partial(resident, "F(1)", 10**7, CURVE, 2000)
    yield Row("tuned F(1), resident memory", 10**7, ZIGZAG, "limit", 1, memory)
