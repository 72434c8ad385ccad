"""Stage one for a density, as weighted regressions that the usual engines solve.

A spline meets the observations only through its basis functions' sums over them. So the data can
be swapped for the spline r with the same sums. Then the integral of ``f^2 - 2 f r`` is a squared
error, and Newton steps on the integral of ``exp(f) - f r`` are weighted ones.
"""

from collections.abc import Callable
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
from decomp.losses import Loss
from decomp.models.density.distribution import Density
from decomp.models.density.quadrature import lobatto, resolved
from decomp.shapes.base import Shape
from decomp.shapes.function import Function
from decomp.solvers.active_set import ActiveSetEngine
from decomp.solvers.base import Engine, Stage
from decomp.solvers.choose import kernel_bound, make_engine
from decomp.solvers.general import GeneralEngine
from decomp.solvers.reweighting import minimise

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
    cells: Array
    nodes: Array
    weights: Array

    @staticmethod
    def of(stage: Stage, basis: Spline, height: float, cells: Array | None = None) -> "Grid":
        # The kernels of order 1 need a node at each knot and nowhere else.
        points = 2 if stage.trace.order == 1 else basis.degree + 2
        cells = basis.breaks if cells is None else cells
        nodes, weights = lobatto(cells, points)
        return Grid(stage, basis, height, cells, nodes, weights * height)

    @cached_property
    def _gram(self) -> Array:
        basis = self.basis
        return normal_equations(basis.knots, basis.degree, self.nodes, self.nodes, self.weights)[0]

    def target(self, x: Array, w: Array) -> Curve:
        """The spline r for weights w at sorted x."""
        sums = normal_equations(self.basis.knots, self.basis.degree, x, np.ones(len(x)), w)[1]
        return self.basis.curve(solveh_banded(self._gram.T, sums / w.sum(), lower=True))

    def polygon(self, x: Array, w: Array, breaks: Array) -> Curve:
        """A frequency polygon. Unlike r, it gives a likelihood no spike to climb."""
        sums = normal_equations(Spline(breaks, 1).knots, 1, x, np.ones(len(x)), w)[1]
        return Curve.through(breaks, sums / (w.sum() * self.height * lobatto(breaks, 2)[1]))

    def sample(self, y: Array, curvature: Array | float = 1.0) -> Sample:
        w = self.weights * curvature
        return Sample(self.nodes, y, w * (len(self.basis) / min(w.sum(), 1.0)))

    def engine(self, y: Array | None = None) -> Engine:
        band, sample = kernel_bound(self.stage), self.sample(0 * self.nodes if y is None else y)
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
        self.grid, self.engine = grid, grid.engine(target(grid.nodes))
        self.engine.penalty_scale = 1 / grid.stage.units.x.unit  # the error is an integral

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


@dataclass(frozen=True)
class PoissonProcess(Loss):
    """``exp(f) - y f``. Its integral is least at the log-density of greatest likelihood."""

    least: float  # curvature: far down a tail exp is all but flat, and a step would know no bounds
    smooth = True

    def expression(self, y: Array, f: cp.Expression) -> cp.Expression:
        return cp.exp(f) - cp.multiply(y, f)

    def score(self, y: Array, f: Array) -> Array:
        return np.exp(np.minimum(f, 100.0)) - y * f

    def derivatives(self, y: Array, f: Array) -> tuple[Array, Array]:
        fitted = np.exp(np.minimum(f, 100.0))
        return fitted - y, fitted + self.least / (1 + np.maximum(-f, 0.0)) ** 2


class Likelihood:
    """The log-density of greatest likelihood in a class, for so many `rows`, from any `guess`.

    `floor` is a mass spread evenly, which keeps the optimum finite where there are no data.
    """

    def __init__(
        self,
        grid: Grid,
        target: Curve,
        floor: float,
        rows: float,
        engine: Callable[[Grid], Engine] = Grid.engine,
        guess: Curve | None = None,
    ) -> None:
        self.target, self.floor, self.tolerance = target, floor, 0.5 / rows
        self._engine_on, self.guess = engine, guess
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
        curve, cells = self.rough(L), grid.cells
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
        self.engine = self._engine_on(grid)

    def _of_unit_mass(self, L: Array, tolerance: float, slack: float) -> Curve:
        """A class that holds f + constant has the mass 1 unasked. Others need the right pull."""
        if (found := self.grid.stage.trace).kernel or not found.constrained:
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
        grid = self.grid

        def solve(z: Array, h: Array) -> tuple[Curve, Array]:
            h = h * grid.weights.mean()
            self.engine.update(grid.sample(z, h / grid.weights))
            self.engine.penalty_scale = 2 / h.sum()
            curve = self.engine.fit(L)
            return curve, curve(grid.nodes)

        start = self.start
        if self._solved:
            start = self._solved[min(self._solved, key=lambda k: abs(L - k).sum())](grid.nodes)
        loss = PoissonProcess(_LEAST * self.mean)
        curve, _, settled = minimise(loss, r, grid.weights, solve, start, tolerance / grid.height)
        if not settled:
            raise SolverError(_UNSETTLED)
        self._solved[tuple(L)] = curve
        return curve

    @property
    def start(self) -> Array:
        """The guess, or else the logarithm of a moving average of r over a tenth of the nodes."""
        if self.guess is not None:
            return self.guess(self.grid.nodes)
        r, half = self.r, len(self.r) // 20 + 2
        reach = np.add.outer(np.arange(len(r)), [-half, half + 1]).clip(0, len(r))
        mass, width = (
            np.diff(np.append(0, np.cumsum(part))[reach]).ravel()
            for part in (self.grid.weights * r, self.grid.weights)
        )
        return np.log(np.maximum(mass / width, 1e-3 * self.mean))
