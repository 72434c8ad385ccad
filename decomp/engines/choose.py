"""Picking the engine for a class, and the resolution at which it works."""

from dataclasses import replace

import numpy as np

from decomp.arrays import Array, Index, Mask
from decomp.bases.spline import Spline
from decomp.data.samples import Sample
from decomp.engines.active_set import ActiveSetEngine
from decomp.engines.base import Engine, Stage
from decomp.engines.condensing import training_rows
from decomp.engines.general import GeneralEngine
from decomp.engines.isotonic import IsotonicEngine, LipschitzEngine
from decomp.engines.other_losses import (
    ExpressionEngine,
    MonotoneMeanEngine,
    QuantileEngine,
    ReweightedEngine,
)
from decomp.engines.refitting import RefittingEngine
from decomp.engines.reweighting import ranking_tolerance
from decomp.losses import Likelihood, Quantile, Squared
from decomp.shapes.bands import Band
from decomp.shapes.survey import SMOOTH_CELLS

MOST_KNOTS = 10_000  # for a class without a kernel, unless a solver is named


def kernel_band(stage: Stage) -> Band | None:
    """The band to solve by a kernel, if there is one and the user did not name a solver."""
    return stage.survey.band if stage.solver == "auto" else None


def has_path_kernel(stage: Stage) -> bool:
    """Whether a hundred L cost little more than one."""
    band = kernel_band(stage)
    return band is not None and band.k == 1 and not band.two_sided and type(stage.loss) is Squared


def make_engine(
    stage: Stage, sample: Sample, rows: Mask | None = None, bins: Index | None = None
) -> Engine:
    """The engine for some rows of a sample. Given the ends of `bins`, it may fit their means."""
    band = kernel_band(stage)
    if band and has_path_kernel(stage):
        return IsotonicEngine(stage, sample, rows, band.sign)
    cells = SMOOTH_CELLS if bins is None else min(max(len(bins) // 2, 64), SMOOTH_CELLS)
    if type(stage.loss) is Squared:
        return _least_squares(stage, sample.pooled(rows, bins), cells)
    tolerance = 0.0 if bins is None else ranking_tolerance(len(sample))
    return _other_loss(stage, training_rows(stage, sample, rows, bins), cells, tolerance)


def basis_for(stage: Stage, x: Array, cells: int = SMOOTH_CELLS) -> Spline:
    """The basis for a class at distinct sorted x."""
    most = MOST_KNOTS if kernel_band(stage) is None and stage.solver == "auto" else np.inf
    return stage.survey.basis(x, stage.units, most, cells)


def _least_squares(stage: Stage, pooled: Sample, cells: int, refitted: bool = False) -> Engine:
    band = kernel_band(stage)
    if band and band.k == 1:
        if band.two_sided:
            return LipschitzEngine(stage, pooled)
        return IsotonicEngine(stage, pooled, None, band.sign)
    basis = basis_for(stage, pooled.x, cells)
    if band:
        return ActiveSetEngine(stage, pooled, basis, band)
    small = refitted and len(basis) < 600
    return (RefittingEngine if small else GeneralEngine)(stage, pooled, basis)


def _other_loss(stage: Stage, sample: Sample, cells: int, tolerance: float) -> Engine:
    band, loss, pooled = kernel_band(stage), stage.loss, sample.pooled()

    def direct(rows: Sample) -> Engine:
        return ExpressionEngine(stage, rows, basis_for(stage, pooled.x, cells))

    if band and band.k == 1 and isinstance(loss, Quantile):
        return QuantileEngine(stage, sample, band, loss)
    if not (loss.smooth or (band and isinstance(loss, Quantile))):
        return direct(sample)
    squared = _least_squares(replace(stage, loss=Squared()), pooled, cells, tolerance > 0)
    if band and band.k == 1 and not band.relaxed and isinstance(loss, Likelihood):
        return MonotoneMeanEngine(stage, sample, squared, loss)
    return ReweightedEngine(stage, sample, squared, direct, tolerance)


def fineness(stage: Stage) -> int:
    """How many times as many bins as `search_bins` gives a class needs.

    Fits of order 1, and those bounded on both sides, have many more pieces. If the bins were too
    few to show their overfitting, L would run high.
    """
    band, rough = kernel_band(stage), stage.survey.order == 1
    if band is None:
        return 3 if rough else 2
    return 5 if rough else 3 if band.two_sided else 1


def search_bins(sample: Sample) -> Index:
    """Ends of bins fine enough to stand in for the rows while L is searched.

    They are three times as many as suit a plain broken line through bin means, so wiggly or
    precise data get more, up to one for every six rows.
    """
    n = len(sample)
    fewest = max(int(8 * n ** (1 / 3)), 100)
    if len(sample.tie_ends) <= 2 * fewest:
        return sample.tie_ends
    finest, even = sample.bin_ends(min(n // 4, 2048)), np.arange(n) % 2 == 0
    halves = sample.pooled(even, finest), sample.pooled(~even, finest)
    losses: dict[int, float] = {}
    for step in 2 ** np.arange(max(int(np.log2(6 * len(finest) / fewest)), 0) + 1):
        loss = 0.0
        for train, test in (halves, halves[::-1]):
            means = train.pooled(ends=np.append(np.arange(1, len(train), step), len(train)))
            loss += float(test.w @ (test.y - np.interp(test.x, means.x, means.y)) ** 2)
        losses[len(finest) // int(step)] = loss
    return sample.bin_ends(
        max(min(3 * min(losses, key=losses.__getitem__), max(n // 6, 400)), fewest)
    )
