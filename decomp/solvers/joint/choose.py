"""Posing stage one for a joint class, picking its engine, and refusing what is too large."""

from collections.abc import Callable
from contextlib import suppress
from dataclasses import replace
from functools import cache, partial

import numpy as np

from decomp.arrays import Array
from decomp.bases.lattice import Lattice
from decomp.data.points import Frame, Points, pool_at
from decomp.errors import DataError, EmptyClassError, ShapeError, SolverError
from decomp.losses import Loss, Quantile, Squared
from decomp.shapes.trace import MOST_NODES, Trace
from decomp.solvers.base import Stage
from decomp.solvers.branching import Branches, Found
from decomp.solvers.joint.base import JointEngine, JointStage, Surface
from decomp.solvers.joint.convex import ConvexEngine
from decomp.solvers.joint.general import GeneralJointEngine
from decomp.solvers.joint.lipschitz import LipschitzEngine
from decomp.solvers.joint.monotone import MonotoneEngine
from decomp.solvers.joint.orthants import MOST_CORNERS, OrthantEngine
from decomp.solvers.reweighting import minimise, ranking_tolerance

# Distinct rows: the most that are accepted, and the most that the search for L fits at a time.
PLANAR_MONOTONE = 5_000_000, 50_000
MONOTONE = 50_000, 4_000
CONVEX = 10_000, 600
LIPSCHITZ = 10_000, 400
MONOTONE_BY_CVXPY = 10_000, 1_000
CONVEX_BY_CVXPY = 500, 100
MOST_CONVEX_NODES = 150
MOST_ENTRIES = 50_000_000  # of a lattice's design matrix, which has 2^d in each row

_FINAL = 1e-8  # the tolerance of a fit that is not just for ranking
_FOLDS = 5  # that choose a lattice

Tick = Callable[[int], object]
Fitter = Callable[[Array], tuple[Surface, str]]

_ADVICE = (
    "Fit an additive model, as in F(1).on(0) + F(2).on(1) or with no shape, which has no such "
    "limit; or round the columns so that rows tie."
)


def pose(found: Trace, frame: Frame, x: Array, loss: Loss, solver: str) -> JointStage:
    """Learn what a class needs on the distinct points `x`."""
    if found.bounds[0] > found.bounds[1]:
        raise EmptyClassError(f"The class is empty: the bounds of {found.shape!r} do not overlap.")
    stage = JointStage(found, frame, found.L_units(x, frame), loss, solver)
    if found.form and found.form.entire:
        corners = np.prod([float(len(np.unique(column))) for column in x.T])
        if corners > MOST_CORNERS or not _has_kernel(stage):
            stage = replace(stage, trace=replace(found, form=None, kernel=None))
    elif found.form and not found.kernel and len(x) > sizes(stage)[0]:
        stage = replace(stage, trace=replace(found, form=None))
    if stage.form is None:
        stage = replace(stage, lattice=_lattice(found, x))
    _require_size(stage, len(x))
    return stage


def sizes(stage: JointStage) -> tuple[int, int]:
    """The most distinct rows that are accepted, and the most that the search for L fits."""
    d, form = len(stage.frame.columns), stage.form
    if form is None:
        return (MOST_ENTRIES >> d,) * 2
    if form.lipschitz:
        return LIPSCHITZ if _has_kernel(stage) else CONVEX_BY_CVXPY
    if form.bend:
        return CONVEX if _has_kernel(stage) else CONVEX_BY_CVXPY
    if not _has_kernel(stage):
        return MONOTONE_BY_CVXPY
    return PLANAR_MONOTONE if d <= 2 else MONOTONE


def least_squares_engine(stage: JointStage, x: Array) -> JointEngine:
    """The engine of a class on the distinct points `x`."""
    kernel = _kernel(stage, x, int)
    return kernel if kernel and _has_kernel(stage) else GeneralJointEngine(stage, x, kernel)


def fitter(stage: JointStage, rows: Points, tick: Tick = int, tolerance: float = _FINAL) -> Fitter:
    """From L, the best member of the class for these rows, and the name of its engine.

    Reweighting starts from the last fit, and stops within `tolerance` of the least mean loss.
    A final fit on a lattice that only approximates chooses the lattice's size.
    """
    if stage.trace.choices and not stage.trace.penalised:
        return _union_fitter(stage, rows, tick, tolerance)
    lattice = stage.lattice
    if lattice is None or stage.trace.knots or tolerance > _FINAL or lattice.holds(rows.x):
        return _fitter(stage, rows, tick, tolerance)
    return lambda L: _fitter(_best_lattice(stage, rows, L), rows, tick, tolerance)(L)


def _union_fitter(stage: JointStage, rows: Points, tick: Tick, tolerance: float) -> Fitter:
    branches = Branches(stage, rows.x)

    @cache
    def own(found: Trace) -> Fitter:
        posed = pose(found, stage.frame, rows.x, stage.loss, stage.solver)
        return fitter(posed, rows, tick, tolerance)

    def solve(L: Array, branch: Stage) -> Found:
        fit = own(branch.trace)(L)
        return _total_loss(stage, fit[0], rows), fit

    return lambda L: branches.best(partial(solve, L))


def _total_loss(stage: JointStage, surface: Surface, rows: Points) -> float:
    return float(rows.w @ stage.loss.score(rows.y, surface(rows.x)[rows.at]))


def _best_lattice(stage: JointStage, rows: Points, L: Array) -> JointStage:
    """The stage on the lattice with the least held-out loss, as its nodes about double."""
    (n, d), tolerance = rows.x.shape, ranking_tolerance(len(rows))
    fold = (np.random.default_rng(0).permutation(n) % _FOLDS)[rows.at]
    splits = [(rows.take(fold != j), rows.take(fold == j)) for j in range(min(_FOLDS, n))]
    best, least, rises, size = stage, np.inf, 0, 0
    for knots in np.unique(np.round(2 * 2 ** (np.arange(12 * d) / max(d, 2))).astype(int)):
        lattice = Lattice.over(rows.x, knots)
        if n <= _FOLDS or rises > 1 or not size < lattice.size <= min(n, _most_nodes(stage.trace)):
            break
        tried, size = replace(stage, lattice=lattice), lattice.size
        try:
            fits = [(_fitter(tried, train, int, tolerance)(L)[0], test) for train, test in splits]
        except (EmptyClassError, ShapeError):
            continue  # a finer lattice may have room for the class
        loss = sum(_total_loss(stage, *pair) for pair in fits)
        best, least, rises = (tried, loss, 0) if loss < least else (best, least, rises + 1)
    return best


def _fitter(stage: JointStage, rows: Points, tick: Tick, tolerance: float) -> Fitter:
    loss, kernel = stage.loss, _kernel(stage, rows.x, tick)

    @cache
    def general() -> GeneralJointEngine:
        if len(rows.x) > sizes(replace(stage, solver="clarabel"))[0]:
            raise SolverError(
                f"The fit of {stage.shape!r} did not settle under this loss, and has too many rows "
                "for cvxpy. Spread very skewed columns more evenly, as by a logarithm."
            )
        return GeneralJointEngine(stage, rows.x, kernel)

    engine = kernel if kernel and _has_kernel(stage) else general()
    rows = replace(rows, y=loss.shrunken(rows.y, rows.w))  # or a corner of zeros has no finite fit
    y, w = pool_at(rows.at, rows.y, rows.w)
    last: Array | None = None
    engine.rows = w.sum() if type(loss) is Squared else len(rows)  # Newton weighs rows 1 on average

    def fit(L: Array) -> tuple[Surface, str]:
        nonlocal last

        def solve(z: Array, h: Array) -> tuple[Array, Array]:
            c, values = engine.solve(*pool_at(rows.at, z, h / 2), L)
            return c, values[rows.at]

        if type(loss) is Squared:
            return engine.surface(engine.solve(y, w, L)[0], w, L), engine.name
        if isinstance(engine, ConvexEngine) and isinstance(loss, Quantile) and len(rows.x) > 1:
            with suppress(SolverError):
                return engine.surface(engine.solve_quantile(loss, rows, L), w, L), engine.name
        if engine is kernel or loss.smooth:
            try:
                c, last, settled = minimise(loss, rows.y, rows.w, solve, last, tolerance)
            except SolverError:
                settled = False
            if settled:
                return engine.surface(c, w, L), f"{engine.name}, reweighted"
        return general().surface(general().solve_directly(rows, L), w, L), general().name

    return fit


def _kernel(stage: JointStage, x: Array, tick: Tick) -> JointEngine | None:
    if stage.form is None:
        return None
    bend, signs = stage.form.bend, np.array(stage.form.signs)
    if stage.form.lipschitz:
        return LipschitzEngine(stage, x)
    if stage.form.entire:
        return OrthantEngine(stage, x, stage.form.entire * signs, stage.form.entire)
    return ConvexEngine(stage, x, bend, signs, tick) if bend else MonotoneEngine(stage, x, signs)


def _has_kernel(stage: JointStage) -> bool:
    form, loss = stage.trace.kernel, stage.loss
    if form is None or stage.solver != "auto" or not (loss.smooth or isinstance(loss, Quantile)):
        return False
    return not (form.bounded and form.relaxed)


def _require_size(stage: JointStage, n: int) -> None:
    most = sizes(stage)[0]
    if n > most:
        how = "" if _has_kernel(stage) else " through cvxpy"
        raise DataError(
            f"{stage.shape!r} takes at most {most:,} distinct rows of {len(stage.frame.columns)} "
            f"columns{how}, found {n:,}. {_ADVICE}"
        )


def _most_nodes(found: Trace) -> int:
    return MOST_CONVEX_NODES if any(claim.bend for claim in found.claims) else MOST_NODES


def _lattice(found: Trace, x: Array) -> Lattice:
    """The data's own lattice if they fill half of it; otherwise one with ten points to a node."""
    shape, given, (n, d) = found.shape, list(found.knots), x.shape
    most = _most_nodes(found)
    if not all(isinstance(knots, int | np.integer) and knots >= 2 for knots in given):
        raise ShapeError(f"A class's knots must be a whole number from 2 up, found {given}.")
    lattice = Lattice.over(x, max(given, default=n))
    if not given and lattice.size > min(2 * n, most):
        counts, knots = [len(axis) for axis in lattice.axes], np.arange(3.0, most)
        fits = np.minimum.outer(knots, counts).prod(axis=1) <= min(max(n / 10, 3**d), most)
        lattice = Lattice.over(x, 2 + fits.sum())
    if lattice.size > most:
        raise DataError(
            f"{shape!r} is fitted on a lattice of at most {most:,} nodes, but its knots on {d} "
            f"columns make {lattice.size:,}. Use fewer knots or columns, or an additive model."
        )
    return lattice
