"""The one set of compiler options that the kernels share."""

from numba import njit

# Contraction allows fused multiply-adds and nothing else: sums keep their order, inf stays inf.
kernel = njit(cache=True, nogil=True, error_model="numpy", fastmath={"contract"})
