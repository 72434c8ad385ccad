"""One class of densities, as a task for the two-stage solver."""

from dataclasses import dataclass, field, replace
from functools import cache, cached_property

import numpy as np

from decomp.arrays import Array, Mask
from decomp.bases.curve import Curve
from decomp.bases.knots import separated, subdivided
from decomp.bases.spline import Spline
from decomp.data.samples import Sample
from decomp.errors import EmptyClassError
from decomp.models.additive.slots import tuned_roughness
from decomp.models.density.distribution import Density
from decomp.models.density.draws import Draws
from decomp.models.density.engines import Grid, Integral, LeastSquares, Likelihood
from decomp.models.density.knots import spread_knots, step_knots
from decomp.models.density.log_spline import LogSpline, SplineEngine
from decomp.models.density.quadrature import lobatto
from decomp.models.within_class import marks_of
from decomp.selection.grids import grids
from decomp.selection.search import Grid as SearchGrid
from decomp.selection.splits import Split
from decomp.shapes.base import Shape
from decomp.shapes.declarations import Positive
from decomp.shapes.penalties import Roughness
from decomp.shapes.smooth import Unpenalised
from decomp.shapes.trace import Trace, trace
from decomp.smoothing.features import FREE, Part, Prior, curve_features
from decomp.solvers.base import Stage
from decomp.two_stage import HeldOut

_CELLS = 48  # of a penalised spline


@dataclass(frozen=True)
class DensityTask:
    """Its fits are curves, each with the name of the engine that made it.

    A task that stands `alone`, outside any mixture, gives the classical estimators exactly.
    """

    draws: Draws
    shape: Shape
    log: bool
    alone: bool = True
    _folds: dict[int, LeastSquares | Likelihood] = field(default_factory=dict)

    @property
    def name(self) -> str:
        return f"{'log ' * self.log}{self.shape!r}"

    @cached_property
    def stage(self) -> Stage:
        stage = self._stage(self.shape)
        if self.log and self._roughness:
            return (
                self._stage(Unpenalised(self.shape))
                if stage.trace.constrained
                else _unconstrained(stage)
            )
        return stage if self.log or stage.trace.kernel else self._constrained

    @cached_property
    def spline(self) -> LogSpline | None:
        """If the shape is a penalised spline on the log-density: that, with its strength tuned."""
        if not (self.log and (roughness := self._roughness)):
            return None
        draws, stage, k = self.draws, self.stage, roughness.order or 3
        breaks = spread_knots(draws.centres, _CELLS)
        if len(breaks) <= k:
            breaks = subdivided(breaks, 2 * k)
        ranked = roughness.ranked or roughness.order is None
        prior = Prior(k, breaks, np.diff(breaks) ** (2 * k - 1.5 if ranked else 1))
        held = (stage.trace.degree, marks_of(stage)) if stage.trace.constrained else ()
        seen = Sample(draws.centres, draws.centres, draws.training(None))
        features = curve_features(prior, seen, stage.units.x, *held).having([Part.CONSTANT], FREE)
        spline = LogSpline(features, draws.size)
        grid = self._spline_grid(_unconstrained(stage), spline)
        spline = spline.tuned(grid, grid.polygon(seen.x, seen.w, self._fine), self._floor)
        # The weight that the declared penalty would need to be as stiff on the whole.
        widths, bends = np.diff(breaks), np.flatnonzero(features.tuned)[:1]
        stiffness = np.exp(np.average(np.log(prior.penalty / widths), weights=widths))
        factor = np.sum(spline.features.penalty[bends] / features.penalty[bends]) or np.inf
        with np.errstate(over="ignore"):
            unit = np.float64(stage.units.x.unit) ** (2 * k) / roughness.factor
            return replace(spline, strength=float(factor * stiffness * unit / (2 * draws.size)))

    @cached_property
    def grids(self) -> list[SearchGrid]:
        order = self.stage.trace.order
        ladder = SearchGrid(ratio=1.0 + order, rounds=2 + self.alone)
        first, found = 2.0 ** (order - 2) * self.draws.height**order, []
        for grid in grids(self.stage, self.draws.centres):
            if grid.falling:  # a squared error is an integral over x, and not a mean
                found.append(
                    replace(grid, unit=grid.unit * (1 if self.log else self.stage.units.x.unit))
                )
            else:
                kept = {name: getattr(grid, name) for name in ("given", "signed", "unit", "origin")}
                found.append(replace(ladder, first=first, **kept))
        return found

    @property
    def w(self) -> Array:
        return self.draws.w

    def splits(self) -> list[Split]:
        return self.draws.splits

    def held_out(self, split: Split) -> HeldOut:
        @cache
        def totals(blocks: int) -> Array:
            return np.array([self.draws.totals(rows) for rows in split.blocks(blocks)])

        return lambda Ls, blocks: np.array([totals(blocks) @ self._losses(L, split) for L in Ls])

    def trained(self, L: Array, split: Split) -> Density:
        """The search's fit to a split's training rows."""
        if id(split) not in self._folds:
            self._folds[id(split)] = self._solver(self._grid, split.train)
        density = Density(self._folds[id(split)].rough(L), self.log)
        nodes, weights = self._rule
        return density.times(1 / float(weights @ density(nodes)))

    def fit(self, L: Array, rows: Mask | None) -> tuple[Curve, str]:
        solver = self._solver(self._grid, rows) if rows is not None else self._whole(L)
        curve = solver.exact(L)
        if curve is None:
            solver = self._solver(self._grid_of(self._constrained), rows)
            curve = solver.rough(L)
        return curve, solver.engine.name

    def in_units(self, loss: Array) -> Array:
        """In the user's units: the mean of ``-log f``, or f^2's integral less twice f's mean."""
        f = self.stage.units.y
        return loss - 1 - f.origin if self.log else loss * f.unit

    def _losses(self, L: Array, split: Split) -> Array:
        """The loss of a held-out row in each bin. It is of order 1, and bounded above."""
        try:
            density = self.trained(L, split)
        except EmptyClassError:
            return np.full(len(self.draws.centres), np.inf)
        f, height = density(self.draws.centres), self.draws.height
        if self.log:
            # One row's worth of uniform density, so that no stray row can decide L.
            return 1 - np.log((f + 1 / len(self.w)) / height)
        nodes, weights = self._rule
        return (weights @ density(nodes) ** 2 - 2 * f) / height

    @cached_property
    def _roughness(self) -> Roughness | None:
        return tuned_roughness(self._stage(self.shape).trace)

    @cached_property
    def _fine(self) -> Array:
        """The knots of the frequency polygon that a penalised spline sees."""
        return spread_knots(self.draws.centres, 3 * _CELLS)

    @cached_property
    def _floor(self) -> float:
        """Too little to move the variance."""
        x = self.draws.distinct.x
        return 0.01 / len(x) * (x[-1] - x[0]) ** 2

    def _spline_grid(self, stage: Stage, spline: LogSpline) -> Grid:
        cells = np.union1d(spline.basis.breaks, self._fine)
        return Grid.of(stage, spline.basis, self.draws.height, cells)

    def _stage(self, shape: Shape) -> Stage:
        x, units = self.draws.centres, self.draws.units(self.log)
        # Arcs between the knots would change the mass.
        found = replace(trace(shape, np.r_[0.0, x, 1.0], units), arcs=False)
        return Stage(found, units, found.L_units(x, units), solver=self.draws.settings.solver)

    @cached_property
    def _constrained(self) -> Stage:
        return self._stage(self.shape & Positive() & Integral(self.draws.support.mass))

    @cached_property
    def _grid(self) -> Grid:
        return (
            self._spline_grid(self.stage, self.spline) if self.spline else self._grid_of(self.stage)
        )

    @cached_property
    def _rule(self) -> tuple[Array, Array]:
        basis = self._grid.basis
        return lobatto(basis.breaks, basis.degree + 2)

    def _grid_of(self, stage: Stage) -> Grid:
        x, found = self.draws.distinct.x, stage.trace
        if found.order == 1:
            count = np.clip(8 * len(x) ** 0.5, 100, 2000 if found.kernel else 400)
        else:
            count = np.clip(6 * len(x) ** (1 / 3), 60, 300 if found.kernel else 120)
        marks = stage.units.x.standard(np.array(found.points + found.cuts))
        knots = separated(np.union1d(spread_knots(x, int(count)), marks.clip(0, 1)), 1e-11)
        if len(knots) <= found.order:
            knots = subdivided(knots, 2 * found.order)
        return Grid.of(stage, Spline(knots, found.degree), self.draws.height)

    def _solver(self, grid: Grid, rows: Mask | None) -> LeastSquares | Likelihood:
        draws, distinct = self.draws, self.draws.distinct
        data = (distinct.x, distinct.w) if rows is None else (draws.centres, draws.training(rows))
        if spline := self.spline:
            polygon = grid.polygon(draws.centres, draws.training(rows), self._fine)
            engine = SplineEngine(self.stage, spline)
            return Likelihood(grid, polygon, self._floor, draws.size, lambda _: engine, spline.fit)
        if not self.log:
            return LeastSquares(grid, grid.target(*data))
        return Likelihood(grid, grid.polygon(*data, grid.basis.breaks), self._floor, len(self.w))

    def _whole(self, L: Array) -> LeastSquares | Likelihood:
        """For all rows. Monotone and log-concave fits turn only at the data, so need no grid."""
        band, distinct = None if self.spline else self.stage.trace.kernel, self.draws.given
        classical = band and (band.k == 1 or (self.log and band.k == 2 and band.sign < 0))
        if not (band and classical and self.alone) or band.two_sided or band.slope or L.any():
            return self._solver(self._grid, None)
        x = distinct.x
        knots = step_knots(x, band.sign) if band.k == 1 else x
        if self.log and band.k == 1:
            knots = knots[knots >= x[0]] if band.sign > 0 else knots[knots <= x[-1]]
        grid = Grid.of(
            self.stage, Spline(separated(knots, 1e-11 * (band.k - 1)), 1), self.draws.height
        )
        target = grid.target(x, distinct.w)
        return Likelihood(grid, target, 0.0, len(x)) if self.log else LeastSquares(grid, target)


def _unconstrained(stage: Stage) -> Stage:
    """For a penalised spline that is free of any class, and has no constant left to choose."""
    return Stage(Trace(stage.trace.shape, uses=stage.trace.uses), stage.units, np.empty(0))
