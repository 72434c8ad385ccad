"""Stage one under losses other than squared error."""

from collections.abc import Callable
from dataclasses import dataclass
from math import asinh

from decomp.arrays import Array
from decomp.bases.curve import Curve
from decomp.data.samples import Sample
from decomp.errors import SolverError
from decomp.kernels.quantile import quantile_fit
from decomp.losses import Likelihood, Quantile
from decomp.shapes.bounds import DerivativeBound
from decomp.solvers.base import Engine, Stage
from decomp.solvers.reweighting import minimise


class ReweightedEngine(Engine):
    """Repeated fits by a least-squares engine. If they do not settle, `fallback` solves that L."""

    def __init__(
        self,
        stage: Stage,
        sample: Sample,
        squared: Engine,
        fallback: Callable[[Sample], Engine],
        tolerance: float,
    ) -> None:
        super().__init__(stage)
        self.squared, self.fallback, self.tolerance = squared, fallback, tolerance
        self.name = f"{squared.name}, reweighted"
        self._exchange = squared.stage.loss_unit / stage.loss_unit
        self.update(sample)

    def update(self, sample: Sample) -> None:
        self.sample = sample
        self._solved: dict[float, Curve] = {}

    def fit(self, L: Array) -> Curve:
        x, y, w = self.sample.x, self.sample.y, self.sample.w
        ends = self.sample.tie_ends if self.sample.tied else None

        def solve(z: Array, h: Array) -> tuple[Curve, Array]:
            mean = h.sum() / len(h)
            pooled = Sample(x, z, h / mean)
            # Near f the loss is h (z - f)^2 / 2.
            self.squared.penalty_scale = 2 / mean * self._exchange
            self.squared.update(pooled if ends is None else pooled.pooled(ends=ends))
            curve = self.squared.fit(L)
            return curve, curve(x)

        at = asinh((L / self.stage.L_units).sum())
        nearest = min(self._solved, key=lambda known: abs(known - at), default=None)
        start = None if nearest is None else self._solved[nearest](x)
        try:
            curve, _, settled = minimise(self.stage.loss, y, w, solve, start, self.tolerance)
        except SolverError:
            settled = False
        if not settled:
            engine = self.fallback(self.sample)
            curve, self.name = engine.fit(L), engine.name
            return curve
        self.name = f"{self.squared.name}, reweighted"
        if len(x) > 10_000:
            self._solved.clear()  # keeps memory linear in the rows
        self._solved[at] = curve
        return curve


class QuantileEngine(Engine):
    """Any derivative bound of order 1 under the pinball loss."""

    name = "dynamic programming"

    def __init__(
        self, stage: Stage, sample: Sample, kernel: DerivativeBound, loss: Quantile
    ) -> None:
        super().__init__(stage)
        self.kernel, self.q = kernel, loss.q if kernel.sign > 0 else 1 - loss.q
        self.update(sample)

    def update(self, sample: Sample) -> None:
        self.sample = sample

    def fit(self, L: Array) -> Curve:
        s, sign = self.sample, self.kernel.sign
        f = quantile_fit(
            s.x, sign * s.y, s.w, self.q, float(self.stage.bound(L)), self.kernel.two_sided
        )
        last = s.tie_ends - 1
        return Curve.through(s.x[last], sign * f[last])


@dataclass(frozen=True)
class LinkedCurve(Curve):
    """A curve through the same points that is straight between them on the scale of the mean."""

    loss: Likelihood

    def __call__(self, x: Array, room: Array | None = None) -> Array:
        means = Curve.through(self.breaks, self.loss.inverse_link(self.pieces[1:, 0]))
        return self.loss.link(means(x, room))


class MonotoneMeanEngine(Engine):
    """``C(1)`` and its mirror under a likelihood, whose best mean is the isotonic regression."""

    def __init__(self, stage: Stage, sample: Sample, squared: Engine, loss: Likelihood) -> None:
        super().__init__(stage)
        self.squared, self.loss, self.name = squared, loss, squared.name
        self.update(sample)

    def update(self, sample: Sample) -> None:
        self.squared.update(sample)

    def fit(self, L: Array) -> Curve:
        means = self.squared.fit(L)
        f = self.loss.link(self.loss.inside(means.pieces[1:, 0]))
        return LinkedCurve(means.breaks, Curve.through(means.breaks, f).pieces, self.loss)
