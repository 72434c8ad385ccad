"""Stage one for a density, as weighted regressions that the usual engines solve.

A spline meets the observations only through its basis functions' sums over them. So the data can
be swapped for the spline r with the same sums. Then the integral of ``f^2 - 2 f r`` is a squared
error, and Newton steps on the integral of ``exp(f) - f r`` are weighted ones.
"""

from dataclasses import dataclass
from functools import cached_property

import cvxpy as cp
import numpy as np
from scipy.interpolate import PPoly
from scipy.linalg import solveh_banded
from scipy.optimize import brentq

from decomp.arrays import Array
from decomp.bases.curve import Curve
from decomp.bases.spline import Spline
from decomp.data.samples import Sample
from decomp.errors import EmptyClassError, SolverError
from decomp.kernels.splines import normal_equations
from decomp.models.density.distribution import Density
from decomp.models.density.quadrature import lobatto, resolved
from decomp.shapes.base import Shape
from decomp.shapes.function import Function
from decomp.solvers.active_set import ActiveSetEngine
from decomp.solvers.base import Engine, Stage
from decomp.solvers.choose import kernel_bound, make_engine
from decomp.solvers.general import GeneralEngine

_STEPS = 200
_UNSETTLED = (
    "The log-density did not converge. Try a lower order or a smaller L, or a transform that "
    "spreads x more evenly, such as a logarithm."
)
_LEAST = 1e-7  # curvature, as a share of the mean density


@dataclass(frozen=True)
class Grid:
    """A basis with a quadrature rule. A density on it is `height` times a curve, or its exp."""

    stage: Stage
    basis: Spline
    height: float
    nodes: Array
    weights: Array

    @staticmethod
    def of(stage: Stage, basis: Spline, height: float, cells: Array | None = None) -> "Grid":
        # The kernels of order 1 need a node at each knot and nowhere else.
        points = 2 if stage.trace.order == 1 else basis.degree + 2
        nodes, weights = lobatto(basis.breaks if cells is None else cells, points)
        return Grid(stage, basis, height, nodes, weights * height)

    @cached_property
    def _gram(self) -> Array:
        basis = self.basis
        return normal_equations(basis.knots, basis.degree, self.nodes, self.nodes, self.weights)[0]

    def target(self, x: Array, w: Array) -> Curve:
        """The spline r for weights w at sorted x."""
        sums = normal_equations(self.basis.knots, self.basis.degree, x, np.ones(len(x)), w)[1]
        return self.basis.curve(solveh_banded(self._gram.T, sums / w.sum(), lower=True))

    def polygon(self, x: Array, w: Array) -> Curve:
        """A frequency polygon on the knots. Unlike r, it gives a likelihood no spike to climb."""
        breaks = self.basis.breaks
        sums = normal_equations(Spline(breaks, 1).knots, 1, x, np.ones(len(x)), w)[1]
        return Curve.through(breaks, sums / (w.sum() * self.height * lobatto(breaks, 2)[1]))

    def sample(self, y: Array, curvature: Array | float = 1.0) -> Sample:
        w = self.weights * curvature
        return Sample(self.nodes, y, w * (len(self.basis) / min(w.sum(), 1.0)))

    def engine(self, sample: Sample, refitted: bool = False) -> Engine:
        band = kernel_bound(self.stage)
        if band is None:
            return GeneralEngine(self.stage, sample, self.basis)
        if band.k == 1:
            return make_engine(self.stage, sample)
        return ActiveSetEngine(self.stage, sample, self.basis, band)


@dataclass(frozen=True)
class Integral(Shape):
    """The functions whose integral over the support is `total`."""

    total: float

    def constraints(self, f: Function) -> list[cp.Constraint]:
        return [f.integral() == self.total]


class LeastSquares:
    """The member of a class that is nearest to the data in integrated squared error."""

    def __init__(self, grid: Grid, target: Curve) -> None:
        self.grid, self.engine = grid, grid.engine(grid.sample(target(grid.nodes)))

    def rough(self, L: Array) -> Curve:
        return self.engine.fit(L)

    def exact(self, L: Array) -> Curve | None:
        """None if a kernel, which knows nothing of the sign, went below zero."""
        curve = self.engine.fit(L)
        if self.grid.stage.trace.kernel is None:
            return curve
        return curve if _minimum(curve) > -1e-12 else None


def _minimum(curve: Curve) -> float:
    spline = PPoly(curve.pieces[1:-1, ::-1].T, curve.breaks)
    turns = spline.derivative().roots(discontinuity=False, extrapolate=False)
    return float(curve(np.append(curve.breaks, turns[np.isfinite(turns)])).min())


class Likelihood:
    """The log-density of greatest likelihood in a class, by damped Newton steps.

    `floor` is a mass spread evenly, which keeps the optimum finite where there are no data.
    """

    def __init__(self, grid: Grid, target: Curve, floor: float, rows: int) -> None:
        self.target, self.floor, self.tolerance = target, floor, 0.5 / rows
        self._pull = 0.0  # the log of a factor on the data, which sets the mass
        self._solved: dict[tuple[float, ...], Curve] = {}
        self.mean = 1 / grid.height
        self._use(grid)

    def rough(self, L: Array) -> Curve:
        """To within a small share of the sampling error."""
        return self._of_unit_mass(L, self.tolerance, 0.01)

    def exact(self, L: Array) -> Curve:
        """Refines the quadrature until the fit's true mass bears it out."""
        grid = self.grid
        if grid.stage.trace.order == 1:
            return self._of_unit_mass(L, 1e-13, 1e-8)
        curve, cells = self.rough(L), grid.basis.breaks
        for _ in range(8):
            cells = resolved(curve.on(cells), 0.05 * grid.basis.degree**2)
            self._use(Grid.of(grid.stage, grid.basis, grid.height, cells))
            curve = self._of_unit_mass(L, 1e-13, 1e-8)
            if abs(grid.height * Density(curve, log=True).mass() - 1) < 1e-7:
                return curve
        raise SolverError(_UNSETTLED)

    def _use(self, grid: Grid) -> None:
        self.grid = grid
        self.r = (1 - self.floor) * self.target(grid.nodes) + self.floor * self.mean
        self.engine = grid.engine(grid.sample(np.zeros(len(grid.nodes))), refitted=True)

    def _of_unit_mass(self, L: Array, tolerance: float, slack: float) -> Curve:
        """A class that holds f + constant has the mass 1 unasked. Others need the right pull."""
        if self.grid.stage.trace.kernel:
            return self._newton(L, self.r, tolerance)
        curves: dict[float, Curve] = {}

        def excess(pull: float) -> float:
            if pull not in curves:
                curves[pull] = self._newton(L, np.exp(pull) * self.r, tolerance)
            error = np.log(self.grid.height * Density(curves[pull], log=True).mass())
            return 0.0 if abs(error) < slack else error

        near = pull = self._pull
        first = excess(pull)
        step = -np.clip(first, -1, 1)
        while excess(pull) * first > 0:
            if abs(pull) > 15:
                raise EmptyClassError(
                    "No log-density in the class integrates to one on the support; loosen its "
                    "bounds, or change the support."
                )
            near, pull, step = pull, pull + step, np.clip(3 * step, -4, 4)
        self._pull = brentq(excess, near, pull, xtol=1e-13) if excess(pull) else pull
        excess(self._pull)
        return curves[self._pull]

    def _newton(self, L: Array, r: Array, tolerance: float) -> Curve:
        f, weights, damping = self._start(L, r), self.grid.weights, 0.0
        for _ in range(_STEPS):
            fitted = np.exp(np.minimum(f, 100.0))
            # Far down a tail exp is all but flat, and a bare Newton step knows no bounds there.
            depth = 1 + np.maximum(-f, 0.0)
            brake = damping * np.abs(r) + (damping + _LEAST) * self.mean / depth
            curvature = fitted + brake / depth
            curve = self._nearest(L, f + (r - fitted) / curvature, curvature)
            change = curve(self.grid.nodes) - f
            promised, gain = weights @ ((r - fitted) * change), self._gain(f, fitted, change, r)
            # Only a whole step is a curve that the engine made, and so a member of the class.
            if promised < tolerance and gain > -max(tolerance, 1e-11) and damping < 1e-2:
                self._solved[tuple(L)] = curve
                return curve
            length = 1.0
            while gain < 0.1 * length * promised and length * promised > 1e-14:
                length /= 2
                gain = self._gain(f, fitted, length * change, r)
            f = f + length * change
            damping = damping / 5 if length == 1 else min(max(10 * damping, 1e-4), 1.0)
        raise SolverError(_UNSETTLED)

    def _gain(self, f: Array, fitted: Array, change: Array, r: Array) -> float:
        rise = np.exp(np.minimum(f + change, 100.0)) - fitted
        return float(self.grid.weights @ (r * change - rise))

    def _start(self, L: Array, r: Array) -> Array:
        """A member of the class, as values at the nodes."""
        grid, key = self.grid, tuple(L)
        inside = [known for known in self._solved if known == key or grid.stage.trace.kernel]
        if inside := [known for known in inside if known <= key]:
            return self._solved[max(inside)](grid.nodes)
        flat = np.full(len(r), np.log(self.mean))
        if self._solved:
            guess = self._solved[min(self._solved, key=lambda k: abs(L - k).sum())](grid.nodes)
        else:
            guess = np.log(self._pilot(r))
        weights = np.maximum(np.exp(guess), _LEAST * self.mean)
        f = self._nearest(L, guess, weights)(grid.nodes)
        if self._gain(flat, np.exp(flat), f - flat, r) > -1:
            return f
        return self._nearest(L, flat, np.ones(len(r)))(grid.nodes)

    def _pilot(self, r: Array) -> Array:
        """A moving average of r over about a tenth of the nodes."""
        half = len(r) // 20 + 2
        reach = np.add.outer(np.arange(len(r)), [-half, half + 1]).clip(0, len(r))
        mass, width = (
            np.diff(np.append(0, np.cumsum(part))[reach]).ravel()
            for part in (self.grid.weights * r, self.grid.weights)
        )
        return np.maximum(mass / width, 1e-3 * self.mean)

    def _nearest(self, L: Array, y: Array, curvature: Array) -> Curve:
        self.engine.update(self.grid.sample(y, curvature))
        return self.engine.fit(L)
