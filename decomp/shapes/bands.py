"""Recognising the classes that kernels solve.

Matching is by exact type, so a subclass that adds constraints never inherits a kernel.
"""

from dataclasses import dataclass, replace
from typing import Any

from decomp.shapes.base import Intersection, Mirror, Relaxed
from decomp.shapes.orders import C, F, Sigma
from decomp.shapes.relaxation import Power


@dataclass(frozen=True)
class Band:
    """The class with ``sign * f^(k) >= -L``, also ``<= L`` if two-sided. L is 0 unless relaxed.

    A non-zero `slope` adds ``slope * f' >= 0`` to an unrelaxed class of order 2.
    """

    k: int
    sign: int = 1
    relaxed: bool = False
    two_sided: bool = False
    slope: int = 0


def band_of(shape: Any) -> Band | None:
    """The class as a band, if it is one."""
    kind = type(shape)
    if kind is C:
        return Band(shape.k)
    if kind in (F, Sigma, Relaxed):
        if type(shape.base) is C and shape.by == Power(shape.base.k):
            return Band(shape.base.k, relaxed=True, two_sided=kind is Sigma)
    elif kind is Mirror:
        band = band_of(shape.base)
        return band and replace(band, sign=-band.sign, slope=-band.slope)
    elif kind is Intersection:
        cones = {b.k: b for b in map(band_of, (shape.left, shape.right)) if b and not b.relaxed}
        if cones.keys() == {1, 2} and not cones[2].slope:
            return replace(cones[2], slope=cones[1].sign)
    return None
