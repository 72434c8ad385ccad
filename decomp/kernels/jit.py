"""The compiler options that the kernels share."""

from typing import Any

import numpy as np
from numba import njit

U = np.uintp  # unsigned indices spare numba its test for negative ones

_OPTIONS: dict[str, Any] = {
    "cache": True,
    "nogil": True,
    "error_model": "numpy",
    "fastmath": {"contract"},  # fused multiply-adds only: sums keep their order, inf stays inf
    "no_cfunc_wrapper": True,  # entry points that nothing uses only lengthen the first fit
}

kernel = njit(**_OPTIONS)
# For a function that only other kernels call. Calling it from Python would crash.
inner = njit(**_OPTIONS, no_cpython_wrapper=True)  # type: ignore[call-overload]
