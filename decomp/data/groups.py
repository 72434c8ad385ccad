"""Labels that say which rows belong together."""

from numbers import Real
from typing import Any

import numpy as np
import pandas as pd

from decomp.arrays import Index
from decomp.data.columns import refuse_missing, require_rows
from decomp.data.native import as_column


def read_groups(groups: Any, rows: int) -> tuple[Index, np.ndarray | None]:
    """Codes from 0 that ignore the rows' order, and the labels if a splitter can sort them."""
    if isinstance(groups, list | tuple) and any(isinstance(label, tuple) for label in groups):
        groups = pd.Series(groups)  # NumPy would spread each tuple over columns
    values = as_column(groups, "groups")
    require_rows(values, "groups", rows)
    codes, found = pd.factorize(pd.Series(values))
    refuse_missing(codes < 0, "groups")
    labels = found.tolist()
    order = sorted(range(len(labels)), key=lambda j: _rank(labels[j]))
    plain = pd.Series(labels).iloc[order]
    mixed = pd.api.types.infer_dtype(plain).startswith("mixed")
    return np.argsort(order)[codes], None if mixed else plain.to_numpy()


def _rank(label: Any) -> tuple[Any, ...]:
    return (0, label) if isinstance(label, Real) else (1, str(label), type(label).__name__)
