"""Picking the engine for a class, and the resolution at which it works."""

from dataclasses import replace

import numpy as np

from decomp.arrays import Array, Index, Mask
from decomp.bases.spline import Spline
from decomp.data.samples import Sample
from decomp.losses import Likelihood, Quantile, Squared
from decomp.shapes.bounds import DerivativeBound
from decomp.shapes.trace import SMOOTH_CELLS
from decomp.solvers.active_set import ActiveSetEngine
from decomp.solvers.base import Engine, Stage
from decomp.solvers.branching import Branches
from decomp.solvers.condensing import training_rows
from decomp.solvers.fused import FusedEngine
from decomp.solvers.general import ExpressionEngine, GeneralEngine
from decomp.solvers.isotonic import IsotonicEngine, LipschitzEngine
from decomp.solvers.other_losses import (
    MonotoneMeanEngine,
    QuantileEngine,
    ReweightedEngine,
)
from decomp.solvers.reweighting import ranking_tolerance
from decomp.solvers.unions import UnimodalEngine, UnionEngine, unimodal_sign

MOST_KNOTS = 10_000  # for a class without a kernel, unless a solver is named


def kernel_bound(stage: Stage) -> DerivativeBound | None:
    """The bound to solve by a kernel, if there is one and the user did not name a solver."""
    kernel = stage.trace.kernel
    return kernel if isinstance(kernel, DerivativeBound) and stage.solver == "auto" else None


def has_path_kernel(stage: Stage) -> bool:
    """Whether a hundred L cost little more than one."""
    kernel = kernel_bound(stage)
    return (
        kernel is not None
        and kernel.k == 1
        and not kernel.two_sided
        and type(stage.loss) is Squared
    )


def make_engine(
    stage: Stage, sample: Sample, rows: Mask | None = None, bins: Index | None = None
) -> Engine:
    """The engine for some rows of a sample. Given the ends of `bins`, it may fit their means."""
    if stage.trace.choices and not stage.trace.penalised:
        return _union(stage, sample, rows, bins)
    kernel = kernel_bound(stage)
    if kernel and has_path_kernel(stage):
        return IsotonicEngine(stage, sample, rows, kernel.sign)
    cells = SMOOTH_CELLS if bins is None else min(max(len(bins) // 2, 64), SMOOTH_CELLS)
    if type(stage.loss) is Squared:
        if (
            bins is not None
            and rows is not None
            and not (kernel or stage.trace.only_bounds or stage.trace.choices)
        ):
            # On one basis, the folds share their compiled constraints.
            basis = basis_for(stage, sample.pooled(None, bins).x, cells)
            return GeneralEngine(stage, sample.pooled(rows), basis)
        return _least_squares(stage, sample.pooled(rows, bins), cells)
    tolerance = 0.0 if bins is None else ranking_tolerance(len(sample))
    return _other_loss(stage, training_rows(stage, sample, rows, bins), cells, tolerance)


def basis_for(stage: Stage, x: Array, cells: int = SMOOTH_CELLS) -> Spline:
    """The basis for a class at distinct sorted x."""
    most = MOST_KNOTS if kernel_bound(stage) is None and stage.solver == "auto" else np.inf
    return stage.trace.basis(x, stage.units, most, cells, corners=cells >= SMOOTH_CELLS)


def _union(stage: Stage, sample: Sample, rows: Mask | None, bins: Index | None) -> Engine:
    squared = type(stage.loss) is Squared
    train = sample.pooled(rows, bins) if squared else training_rows(stage, sample, rows, bins)
    branches = Branches(stage, train.pooled().x)
    if squared and stage.solver == "auto" and (sign := unimodal_sign(branches)):
        return UnimodalEngine(stage, train, sign)
    return UnionEngine(branches, train, lambda branch: make_engine(branch, sample, rows, bins))


def _least_squares(stage: Stage, pooled: Sample, cells: int) -> Engine:
    kernel = kernel_bound(stage)
    if kernel and kernel.k == 1:
        if kernel.two_sided:
            return LipschitzEngine(stage, pooled)
        return IsotonicEngine(stage, pooled, None, kernel.sign)
    trace = stage.trace
    alone = trace.only_bounds and not trace.recognised and stage.solver == "auto"
    if alone and trace.variation and not trace.variation.order:
        return FusedEngine(stage, pooled)
    basis = basis_for(stage, pooled.x, cells)
    if kernel:
        return ActiveSetEngine(stage, pooled, basis, kernel)
    return GeneralEngine(stage, pooled, basis)


def _other_loss(stage: Stage, sample: Sample, cells: int, tolerance: float) -> Engine:
    kernel, loss, pooled = kernel_bound(stage), stage.loss, sample.pooled()

    def direct(rows: Sample) -> Engine:
        return ExpressionEngine(stage, rows, basis_for(stage, pooled.x, cells))

    if kernel and kernel.k == 1 and isinstance(loss, Quantile):
        return QuantileEngine(stage, sample, kernel, loss)
    if not (loss.smooth or (kernel and isinstance(loss, Quantile))):
        return direct(sample)
    squared = _least_squares(replace(stage, loss=Squared()), pooled, cells)
    if kernel and kernel.k == 1 and not kernel.relaxed and isinstance(loss, Likelihood):
        return MonotoneMeanEngine(stage, sample, squared, loss)
    return ReweightedEngine(stage, sample, squared, direct, tolerance)


def fineness(stage: Stage) -> int:
    """How many times as many bins as `search_bins` gives a class needs.

    Fits of order 1, and those bounded on both sides, have many more pieces. If the bins were too
    few to show their overfitting, L would run high.
    """
    kernel, rough = kernel_bound(stage), stage.trace.order == 1
    if kernel is None:
        return 3 if rough else 2
    return 5 if rough else 3 if kernel.two_sided else 1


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
