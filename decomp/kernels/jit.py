"""The compiler options and the cache that the kernels share."""

from collections.abc import Callable
from contextlib import suppress
from hashlib import sha256
from importlib.resources import files
from typing import Any, TypeVar

import numpy as np
from numba import njit
from numba.core.caching import FunctionCache, IndexDataCacheFile

U = np.uintp  # unsigned indices spare numba its test for negative ones

_Function = TypeVar("_Function", bound=Callable[..., Any])
_OPTIONS: dict[str, Any] = {
    "nogil": True,
    "error_model": "numpy",
    "fastmath": {"contract"},  # fused multiply-adds only: sums keep their order, inf stays inf
    "no_cfunc_wrapper": True,  # entry points that nothing uses only lengthen the first fit
}
_SOURCES = sorted(
    sha256(file.read_bytes()).digest()
    for file in files("decomp.kernels").iterdir()
    if file.name.endswith(".py")
)


class _Cache(FunctionCache):
    """numba watches only a kernel's own file, though its code holds all that it calls."""

    def __init__(self, function: Callable[..., Any]) -> None:
        super().__init__(function)
        self._cache_file = IndexDataCacheFile(self.cache_path, self._impl.filename_base, _SOURCES)


def _compiler(**options: Any) -> Callable[[_Function], _Function]:
    def decorate(function: _Function) -> Any:
        compiled: Any = njit(**_OPTIONS | options)(function)
        with suppress(RuntimeError):  # no folder is writable, so the code stays in memory
            compiled._cache = _Cache(function)
        return compiled

    return decorate


kernel = _compiler()
# For sums that may be reordered, over numbers that are all finite.
fast = _compiler(fastmath=True)
# For a function that only other kernels call. Calling it from Python would crash.
inner = _compiler(no_cpython_wrapper=True)
inlined = _compiler(inline="always")
