"""The rows that an engine fits, for losses other than squared error."""

from dataclasses import replace

import numpy as np
from scipy.special import ndtri

from decomp.arrays import Array, Index, Mask
from decomp.data.samples import Sample
from decomp.losses import Likelihood
from decomp.solvers.base import Stage

_FEWEST = 6  # rows to a bin, below which binning saves little and blurs much


def training_rows(stage: Stage, sample: Sample, rows: Mask | None, bins: Index | None) -> Sample:
    """The chosen rows; or, given the ends of `bins`, fewer rows with nearly the same loss."""
    loss = stage.loss
    if loss.pools:
        sample = sample.pooled(rows, bins)
        tuned = not all(constant.fixed for constant in stage.trace.constants)
        if isinstance(loss, Likelihood) and (tuned or loss.cautious):
            return replace(sample, y=loss.with_end_counts(sample.y, sample.w))
        return sample
    chosen = sample if rows is None else sample.take(rows)
    if bins is None or len(chosen) < _FEWEST * len(bins):
        return chosen
    ends = bins if rows is None else np.unique(np.append(0, np.cumsum(rows)[bins - 1]))[1:]
    return _condensed(chosen, ends, loss.shifts)


def _condensed(sample: Sample, ends: Index, shifts: bool) -> Sample:
    """Move each bin's rows to its middle x, and merge those of similar y."""
    counts = np.diff(ends, prepend=0)
    starts, middles = ends - counts, ends - 1 - counts // 2
    bin_of = np.repeat(np.arange(len(ends)), counts)
    x, y = sample.x[middles], sample.y
    if shifts:
        # Rows slide along the trend, which would otherwise pass for noise and widen the quantiles.
        for _ in range(2):
            medians = y[_by_value(bin_of, y)[middles]]
            y = sample.y - np.interp(sample.x, x, medians) + medians[bin_of]
    order = _by_value(bin_of, y)
    # Runs are narrow beside the error of a bin's own quantiles, and start anew in each bin, so that
    # their errors cancel between bins.
    share = (np.arange(len(y)) - starts[bin_of] + 0.5) / counts[bin_of]
    run = np.floor(ndtri(share) * 0.6 * np.sqrt(counts)[bin_of] + bin_of * 0.618034)
    run_ends = np.union1d(np.flatnonzero(np.diff(run)) + 1, ends)
    return Sample(x[bin_of], y[order], sample.w[order]).pooled(ends=run_ends)


def _by_value(bin_of: Index, y: Array) -> Index:
    """The order that sorts y within each bin."""
    order = np.argsort(y)
    return order[np.argsort(bin_of[order].astype(np.min_scalar_type(bin_of[-1])), kind="stable")]
