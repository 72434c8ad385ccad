"""A penalised spline of one column, alone or under constraints, as a blend of its candidates."""

from collections.abc import Sequence
from dataclasses import replace

import numpy as np

from decomp.arrays import Array
from decomp.bases.curve import Curve
from decomp.bases.spline import Spline
from decomp.data.samples import Sample
from decomp.kernels.splines import normal_equations
from decomp.losses.working import MOST_MOVE, Working
from decomp.models.axis import Axis
from decomp.models.blend import Blend
from decomp.models.curve_tuning import Noise, strength_of, tune_curve
from decomp.models.functions import Fitted
from decomp.models.sum import FittedTerm, Sum
from decomp.models.terms import Placed
from decomp.models.within_class import constrained_basis, loosened, marks_of
from decomp.noise.outliers import winsorised
from decomp.noise.spread import Spread
from decomp.selection.search import Path
from decomp.shapes.penalties import Roughness
from decomp.smoothing.bandwidths import HOPELESS, SplineFit
from decomp.smoothing.candidates import weigh
from decomp.smoothing.features import Features, Prior, curve_features, symmetric
from decomp.smoothing.jumps import Break
from decomp.solvers.base import Stage
from decomp.solvers.program import Program

_STEPS = 40


def fit_smooth_curve(
    term: Placed, axis: Axis, roughness: Roughness, stage: Stage | None, L: Array
) -> Blend:
    """`stage` holds the constraints, if there are any, and L their constants."""
    rows, loss = axis.rows, axis.rows.loss
    x, w = axis.sample.x, axis.sample.w
    y, offset = (
        loss.shrunken(axis.sample.y, w),
        0.0 if rows.offset is None else rows.offset[axis.at],
    )
    position = -1 if axis.units.x.periodic else axis.position
    gaps = [Break.across(*ends) for ends in axis.units.x.gaps]
    noise = Noise(rows, rows.dependence.take(axis.at), position, 0.0, w, gaps=gaps)
    mixture = _Mixture(roughness, noise, stage, L)
    if loss.is_quadratic:
        mixture.tune(Sample(x, y - offset, w))
        return mixture.model(term, axis)
    if loss.shifts:  # least squares finds the jumps, which a bounded pull would be slow to reach
        mixture.tune(Sample(x, winsorised(y - offset), w))
        f = offset + mixture.curve()(x)
        size = Spread.of([x], y - f)([x])
        size = np.maximum(size / size.mean(), 0.1)
        f += size * loss.start((y - f) / size, w)
        # The few rows beyond a far quantile cannot rule out a line, but the centre's bends can.
        edf = float(mixture.weights @ [m.fit.edf for m in mixture.members])
        mixture.fewest = min(edf / 2, 2.9)
    else:
        f = loss.first_guess(y, w)
        f = f + offset - np.mean(offset)
    for turn in range(3):
        working, start = Working.at(loss, y, w, f, [x]), f
        mixture.noise = replace(noise, least=working.least_variance)
        for step in range(_STEPS):
            z, h = working(f)
            (mixture.refit if step else mixture.tune)(Sample(x, z - offset, h))
            move = offset + mixture.curve()(x) - f
            f = f + (move if loss.shifts else move.clip(-MOST_MOVE, MOST_MOVE))
            rows.settings.tick(1)
            if h @ move**2 < (0.02 if turn else 2.0) * mixture.smoother.noise:
                break
        if turn and h @ (f - start) ** 2 < 10 * mixture.smoother.noise:
            break
    return mixture.model(term, axis)


class _Mixture:
    """The members, their weights, and their `curves`, which are within the class."""

    fewest = 0.0  # degrees of freedom in a member that gets weight

    def __init__(self, roughness: Roughness, noise: Noise, stage: Stage | None, L: Array) -> None:
        self.roughness, self.noise, self.stage, self.L = roughness, noise, stage, L

    def tune(self, sample: Sample) -> None:
        self.smoother, self.members = tune_curve(sample, self.roughness, self.noise, self.stage)
        self._held: dict[int, tuple[Features, Program]] = {}
        self.curves = [None] * len(self.members)
        noise, linked = self.smoother.noise, not self.noise.rows.loss.shifts
        risks, best = np.array([m.risk(noise, linked) for m in self.members]), np.inf
        edf = np.array([m.fit.edf for m in self.members])
        risks[edf < min(self.fewest, edf[risks < HOPELESS].max(initial=0.0))] = np.inf
        for j in np.argsort(risks).tolist() if self.stage else []:
            if np.isinf(risks[j]) or not weigh(np.array([best, risks[j]]))[1]:
                risks[j] = np.inf  # the class could only add to its error
                continue
            self._constrain([j])
            risks[j] = self.members[j].risk(noise, linked)
            best = min(best, risks[j])
        self.weights = weigh(risks)

    def refit(self, sample: Sample) -> None:
        used = np.flatnonzero(self.weights)
        for j, member in zip(
            used, self.smoother.refit([self.members[j] for j in used], sample), strict=True
        ):
            self.members[j] = member
        if self.stage:
            self._constrain(used.tolist())

    def member_curve(self, j: int) -> Curve:
        return self.curves[j] or self.members[j].fit.curve()

    def curve(self) -> Curve:
        used = np.flatnonzero(self.weights)
        return Curve.combine(
            [self.member_curve(j) for j in used.tolist()], self.weights[used].tolist()
        )

    def _constrain(self, which: Sequence[int]) -> None:
        """Fit members again, under the same penalties, within the class."""
        assert self.stage is not None
        stage, sample = self.stage, self.smoother.sample
        total = sample.w.sum()
        for j in which:
            fit = self.members[j].fit
            if j not in self._held:
                features = curve_features(
                    Prior.of(fit), sample, stage.units.x, stage.trace.degree, marks_of(stage)
                )
                self._held[j] = (
                    features,
                    Program([(stage, constrained_basis(features))], stage.solver),
                )
            (features, program), T = self._held[j], self._held[j][0].T
            spline = constrained_basis(features)
            assert isinstance(spline, Spline)
            assert T is not None
            G, b = normal_equations(spline.knots, spline.degree, sample.x, sample.y, sample.w)
            penalty = np.append(0.0, loosened(features.penalty, total)[1:]) + 1e-10 * total
            H = T.T @ symmetric(G) @ T + np.diag(penalty)
            beta = program.solve_quadratic(H / total, b @ T / total, [self.L], [T])
            self.curves[j] = curve = spline.curve(T @ beta)  # type: ignore[call-overload]
            error = float(sample.w @ (sample.y - curve(sample.x)) ** 2)
            self.members[j] = replace(self.members[j], fit=replace(fit, error=error))

    def model(self, term: Placed, axis: Axis) -> Blend:
        rows, stage = axis.rows, self.stage
        extrapolate, noise, all_rows = (
            rows.settings.extrapolate,
            self.smoother.noise,
            self.smoother.rows,
        )
        first = self.members[int(self.weights.argmax())].fit
        f = self.curve()(all_rows.x) + (0.0 if rows.offset is None else rows.offset[axis.at])
        seen = axis.sample.w @ rows.loss.score(axis.sample.y, f) / len(f)

        def expected(fit: SplineFit) -> float:
            """The loss on new rows, by Mallows' criterion."""
            return float(seen + (fit.error - first.error + 2 * noise * fit.edf) / len(f))

        sums, losses = [], []
        for j, member in enumerate(self.members):
            fit, curve = member.fit, self.member_curve(j)
            tried = sorted(
                {own.L: own for own in (*member.tried, fit)}.values(), key=lambda own: own.L
            )
            Ls = np.array([[own.L] for own in tried]) / axis.units.x.unit
            loss = rows.loss.in_units(np.array([expected(own) for own in tried]), rows.scale)
            search = Path(Ls, loss, np.array([fit.L / axis.units.x.unit]))
            if stage:
                curve = stage.trace.continued(curve, extrapolate, spiky=False)
            elif extrapolate == "linear":
                curve = curve.continued(1, 1)
            bounds = stage.trace.bounds if stage else (-np.inf, np.inf)
            function, prior = (
                Fitted(curve, axis.units, bounds, extrapolate == "raise"),
                Prior.of(fit),
            )
            tuned = {"strength": strength_of(prior, axis, rows.scale, self.roughness)}
            fitted = FittedTerm(
                term, "spline", member.candidate, function, search, stage, None, prior, tuned,
                "penalised spline", rows.scale.origin, edf=fit.edf,
            )  # fmt: skip
            sums.append(Sum(0.0, (fitted,), alone=True, rows=rows))
            losses.append(search.loss_at_best)
        candidates = tuple(member.name for member in self.members)
        return Blend(candidates, tuple(sums), self.weights, np.array(losses), measured=False)
