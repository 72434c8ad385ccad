"""An order of the rows that ignores the given one."""

from collections.abc import Sequence

import numpy as np

from decomp.arrays import Array, Index


def lexical_order(keys: Sequence[Array]) -> Index:
    """As `numpy.lexsort`, whose last key leads; far quicker when that key has no ties."""
    order = np.argsort(keys[-1])
    return order if np.diff(keys[-1][order]).all() else np.lexsort(keys)
