"""Keeping the default from swinging where there are no data."""

from collections.abc import Sequence
from dataclasses import replace

import numpy as np

from decomp.arrays import Array
from decomp.models.aggregate.model import Part

_WIDE = 0.01  # of the range of x
_MARGIN = 0.25  # of the range that the fit takes at the data


def bridge_gaps(parts: Sequence[Part], x: Array) -> Sequence[Part]:
    """Cross by a straight line each wide gap of x in which the blend leaves its range at the data.

    Held-out rows cannot see into a gap, so a steep slope beside it would run on unchecked.
    """
    wide = np.flatnonzero(np.diff(x) > _WIDE)
    if not len(wide):
        return parts

    def blend(u: Array) -> Array:
        return np.sum([part.f.curve(u) for part in parts if part.f], axis=0)

    seen = blend(np.r_[x[:: max(len(x) // 2000, 1)], x[wide], x[wide + 1]])
    middle, reach = (seen.min() + seen.max()) / 2, (0.5 + _MARGIN) * np.ptp(seen) + 1e-9
    inside = blend(np.linspace(x[wide], x[wide + 1], 33).ravel()).reshape(33, -1)
    for row in wide[np.abs(inside - middle).max(axis=0) > reach]:
        a, b = x[row : row + 2]
        parts = [replace(p, f=p.f and replace(p.f, curve=p.f.curve.bridged(a, b))) for p in parts]
    return parts
