"""The level at which a quantile must be fitted for new rows to fall below it at the asked rate."""

import numpy as np

from decomp.bases.curve import Curve
from decomp.data.samples import Sample


def aimed_level(q: float, fit: Curve, sample: Sample) -> float:
    """From the fit at level q.

    A fit that passes through a share d of its rows is drawn towards the median, and covers about
    q - (q - 1/2) d of new ones. Rows of equal y count once, since a flat fit meets them all.
    """
    met = np.abs(sample.y - fit(sample.x)) < 1e-6
    d = min(
        sample.w[met][np.unique(sample.y[met], return_index=True)[1]].sum() / sample.w.sum(), 0.5
    )
    return float(np.clip((q - d / 2) / (1 - d), q / 4, 1 - (1 - q) / 4))
