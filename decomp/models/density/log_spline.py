"""A penalised spline as a log-density, with its strength by restricted likelihood."""

from dataclasses import dataclass, replace

import numpy as np

from decomp.arrays import Array
from decomp.bases.curve import Curve
from decomp.bases.spline import Spline
from decomp.data.samples import Sample
from decomp.errors import SolverError
from decomp.kernels.splines import normal_equations
from decomp.models.density.engines import Grid, Likelihood
from decomp.models.within_class import loosened
from decomp.smoothing.evidence import damping, tuned_penalty
from decomp.smoothing.features import Features, Part, symmetric
from decomp.solvers.base import Engine, Stage
from decomp.solvers.program import Program

_MISS = 0.2  # in the distribution function: far beyond what smoothing explains


@dataclass(frozen=True)
class LogSpline:
    """`features` whose penalty is added to twice the negative log-likelihood of `size` draws."""

    features: Features
    size: float
    edf: float = np.nan
    strength: float = np.nan  # of the declared penalty, in the user's units
    fit: Curve | None = None  # near the best, without constraints

    @property
    def basis(self) -> Spline:
        return self.features.basis.spline  # type: ignore[union-attr,no-any-return]

    def equations(self, sample: Sample) -> tuple[Array, Array]:
        basis, T = self.basis, np.asarray(self.features.T)
        G, b = normal_equations(basis.knots, basis.degree, sample.x, sample.y, sample.w)
        return T.T @ symmetric(G) @ T, b @ T

    def tuned(self, grid: Grid, target: Curve, floor: float) -> "LogSpline":
        """By Poisson regression on the quadrature's nodes (Lindsey's method)."""
        own, spline = self.features, self
        likelihood = Likelihood(
            grid, target, floor, self.size, lambda _: SplineEngine(grid.stage, self)
        )
        f, penalty = likelihood.start, np.where(own.tuned, 1e-3, own.penalty)
        for _ in range(8):
            h = np.exp(f) + np.maximum(likelihood.r - np.exp(f), 0.0) / 10 + 1e-300
            sample = Sample(
                grid.nodes, f + (likelihood.r - np.exp(f)) / h, self.size * grid.weights * h
            )
            G, b = self.equations(sample)
            kinds = own.group, own.part == Part.BENDS, penalty, own.tuned
            found, used = tuned_penalty(G, b, 0.0, int(self.size), *kinds, 1.0, np.ones(len(own)))
            last, spline = (
                spline.edf,
                replace(spline, features=replace(own, penalty=found), edf=used.sum()),
            )
            if abs(spline.edf - last) < 0.05 * spline.edf:
                break
            likelihood.engine = SplineEngine(grid.stage, spline)
            spline = replace(spline, fit=(fit := likelihood.rough(np.empty(0))))
            f = fit(grid.nodes)
            penalty = np.where(own.tuned & np.isinf(found), 1.0, found)
        if (
            np.abs(np.cumsum(grid.weights * (np.exp(f) - likelihood.r))).max()
            > _MISS + self.size**-0.5
        ):
            raise SolverError(
                "The spline cannot follow this density, whose peak is tiny beside its range. Use "
                "Smooth(2, ranked=True) or no shape, or fit the logarithm of x."
            )
        return spline


class SplineEngine(Engine):
    """Penalised least squares, within the stage's constraints if it has any."""

    name = "penalised spline"

    def __init__(self, stage: Stage, spline: LogSpline) -> None:
        super().__init__(stage)
        self.spline, self.T = spline, np.asarray(spline.features.T)
        constrained = stage.trace.constrained
        self.program = Program([(stage, spline.basis)], stage.solver) if constrained else None

    def update(self, sample: Sample) -> None:
        self.sample = sample

    def fit(self, L: Array) -> Curve:
        spline, total = self.spline, self.sample.w.sum()
        G, b = (part / total for part in spline.equations(self.sample))
        penalty = loosened(spline.features.penalty, spline.size) / (2 * spline.size)
        H = G + np.diag(self.penalty_scale * penalty + 1e-3 * damping(G))
        if self.program is None:
            return spline.basis.curve(self.T @ np.linalg.solve(H, b))
        return spline.basis.curve(self.T @ self.program.solve_quadratic(H, b, [L], [self.T]))
