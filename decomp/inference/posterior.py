"""The posterior of a fitted model, from which each interval for a mean or a functional is read."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace
from functools import cached_property

import numpy as np
from scipy import sparse, special
from sklearn.utils import gen_batches

from decomp.arrays import Array
from decomp.data.tables import Table
from decomp.inference.jumps import Jump, jumps_of
from decomp.inference.members import Member, is_exact, is_pilot, members_of
from decomp.inference.within import Moves, is_binding, is_quick, project
from decomp.models.base import Model
from decomp.models.sum import FittedTerm

_PROJECTED, _PROJECTED_SLOWLY = 100, 32  # draws that measure what a class does to an interval
_BAND_DRAWS, _BAND_POINTS = 1000, 150
_MARGIN = 0.25  # of its half-width, by which an interval reaches past the model's own value
ROUGHER = 4.0  # times the prior variance, in the fit that shows a band where the bias is large
_SURE = 0.9  # chance at which a jump is reported although the fit has smoothed it over
_MOST_POINTS = 2000  # of one curve, beyond which widths are interpolated


@dataclass(frozen=True)
class Draws:
    """Draws of a member's coefficients, and what keeps each term within its class."""

    member: Member
    c: Array
    moves: dict[str, Moves]


class Posterior:
    """A mixture of Gaussians. Results are in the user's units, before any link.

    A `name` picks one term, centred as its component is. None stands for the whole model.
    """

    def __init__(self, model: Model, members: list[Member] | None = None) -> None:
        self.model, self.members = model, members or members_of(model)
        self.leading = self.members[0]
        self.scores = self.leading.gaussian.scores
        self.rows = self.scores.rows

    def term(self, name: str) -> FittedTerm:
        return next(term for term in self.leading.own.terms if term.name == name)

    def value(self, X: Table, name: str | None) -> Array:
        return self.model.predict(X) if name is None else self.term(name)(X)

    def quantile(self, level: float) -> float:
        return float(special.stdtrit(self.scores.dof, (1 + level) / 2))

    def interval(
        self, X: Table, level: float, name: str | None = None, whole: bool = False
    ) -> Array:
        """Lower and upper ends at each row. With `whole`, they hold everywhere at once."""
        f, unit = self.value(X, name), self.rows.scale.unit
        mean, sd = self._moments(X, name)
        z = self._band_quantile(level, name) if whole else self.quantile(level)
        half = unit * sd * z
        centre = unit * mean + self.origin(name)
        if self._is_own_mean:  # except where the model holds its end value
            centre = np.where(self.leading.gaussian.terms[0].beyond(X.values[0]), centre, f)
        sides = unit * self._either_side(X, name, (1 - level) / (200 if whole else 2))
        sides += self.origin(name)
        low = np.minimum(np.fmin(centre, sides[:, 0]) - half, f - _MARGIN * half)
        high = np.maximum(np.fmax(centre, sides[:, 1]) + half, f + _MARGIN * half)
        if whole and self.leading.gaussian.smooth:
            mean, sd = self._undersmoothed._moments(X, name)
            centre, half = unit * mean + self.origin(name), unit * sd * z
            low, high = np.minimum(low, centre - half), np.maximum(high, centre + half)
        ends = np.column_stack([low, high])
        function = self.model.curve if name is None else self.term(name).f
        by = name is not None and self.term(name).placed.by
        return ends if by else ends.clip(*getattr(function, "bounds", (-np.inf, np.inf)))

    @cached_property
    def _undersmoothed(self) -> "Posterior":
        """A band must hold where the bias is largest, and not only on average."""
        pilots = (m for m in self.members if is_pilot(m.fit) and not m.suspected)
        member = next(pilots, self.leading)
        rough = replace(member, weight=1.0, gaussian=member.gaussian.undersmoothed(ROUGHER))
        return Posterior(self.model, [rough])

    @cached_property
    def jumping(self) -> tuple[Member, list[Jump]]:
        """The heaviest member with jumps, and its jumps, if most of the weight has some."""
        likely = [m for m in self.members if not m.suspected or m.weight > _SURE]
        having = [m for m in likely if any(len(term.steps) for term in m.gaussian.terms)]
        if sum(member.weight for member in having) < 0.5:
            return self.leading, []
        return having[0], jumps_of(having[0].gaussian)

    def draws(self, count: int, name: str | None, heavy: bool) -> Iterator[Draws]:
        """About so many. If `heavy`, they have the tails that an estimated variance gives."""
        rng, dof = np.random.default_rng(self.rows.settings.seed), self.scores.dof
        for weight, member in self._speakers(name):
            errors = member.gaussian.errors(max(round(weight * count / 2), 1), rng)
            if heavy:
                errors *= np.sqrt(dof / rng.chisquare(dof, errors.shape[1]))
            c = member.gaussian.c[:, None] + np.hstack([errors, -errors])
            moves = {term.name: project(member, term, c) for term in _bound(member, name)}
            yield Draws(member, c, {key: own for key, own in moves.items() if own})

    def is_slow(self, name: str | None) -> bool:
        """Whether keeping a draw within its class takes a general solver."""
        return not all(is_quick(t) for _, m in self._speakers(name) for t in _bound(m, name))

    def _speakers(self, name: str | None) -> list[tuple[float, Member]]:
        """A term belongs to the sum of most weight."""
        members = [m for m in self.members if name is None or m.own is self.leading.own]
        return [(m.weight / sum(each.weight for each in members), m) for m in members]

    def origin(self, name: str | None) -> float:
        if name is None:
            return self.rows.scale.origin
        term = self.term(name)
        anchored = term.stage and term.stage.anchor and not term.placed.by
        return self.rows.moments(term(self.rows.data.X))[0] if anchored else 0.0

    def _moments(self, X: Table, name: str | None) -> tuple[Array, Array]:
        """The mean and the standard deviation. Along one curve, many are interpolated."""
        terms = self.leading.own.terms
        term = terms[0] if name is None else self.term(name)
        alone = all(
            len(m.own.terms) == 1 and m.own.terms[0].name == term.name for m in self.members
        )
        x, curve = (
            X.values[term.position],
            self.leading.gaussian.terms[self.leading.find(term.name)].curve,
        )
        if (name or alone) and curve and len(X) > _MOST_POINTS and not term.placed.by:
            knots = curve.scale.user(curve.spline.breaks)
            fine = np.interp(np.arange(8 * len(knots)) / 8, range(len(knots)), knots)
            grid = np.unique(np.r_[fine, np.linspace(x.min(), x.max(), 200)])
            if not (curve.scale.periodic or np.isnan(grid[-1])):
                mean, sd = self._batch(Table(X.columns, (grid,) * len(X.columns)), name)
                at = np.interp(x, grid, np.arange(len(grid)))
                cell = at.astype(np.intp).clip(max=len(grid) - 2)
                at -= cell
                return mean[cell] + at * np.diff(mean)[cell], sd[cell] + at * np.diff(sd)[cell]
        batches = [self._batch(X.take(rows), name) for rows in gen_batches(len(X), 10_000)]
        mean, sd = map(np.concatenate, zip(*batches, strict=True))
        return mean, sd

    @cached_property
    def _is_own_mean(self) -> bool:
        """Whether the model is the posterior's mean, of which the members are only the most."""
        terms = [term for member in self.members for term in member.own.terms]
        one = self.model.curve is not None and len(self.rows.given.X.columns) == 1
        one = one and not any(member.suspected for member in self.members)
        return one and not any(is_exact(term) or is_binding(term) for term in terms)

    def _batch(self, X: Table, name: str | None) -> tuple[Array, Array]:
        weights, members = zip(*self._speakers(name), strict=True)
        means, variances = np.empty((2, len(members), len(X)))
        matrices = [_matrix(member, X, name) for member in members]
        for k, (member, B) in enumerate(zip(members, matrices, strict=True)):
            means[k] = B @ member.gaussian.c
            variances[k] = member.gaussian.variance(B) + _unseen(member, X, name)
        mean = np.array(weights) @ means
        variance = np.array(weights) @ (variances + (means - mean) ** 2)
        if not any(_bound(member, name) for member in members):
            return mean, np.sqrt(variance)
        # Only the change is taken from draws, so a class that does not bind adds no noise.
        draws = self._projected(name)
        free = np.hstack([B @ own.c for B, own in zip(matrices, draws, strict=True)])
        moves = np.hstack([_moves(own, X) for own in draws])
        ratio = (np.var(free + moves, axis=1) + 1e-300) / (np.var(free, axis=1) + 1e-300)
        return mean + moves.mean(axis=1), np.sqrt(variance * ratio)

    def _projected(self, name: str | None) -> list[Draws]:
        known = self.__dict__.setdefault("_known", {})
        if name not in known:
            count = _PROJECTED_SLOWLY if self.is_slow(name) else _PROJECTED
            known[name] = list(self.draws(count, name, heavy=False))
        return known[name]

    def _band_quantile(self, level: float, name: str | None) -> float:
        """That of the largest standardised error, along a curve or over a sample of the rows."""
        X = self._probes(name)
        rng, errors = np.random.default_rng(self.rows.settings.seed), []
        for weight, member in self._speakers(name):
            root = _matrix(member, X, name) @ member.gaussian.root
            root /= np.linalg.norm(root, axis=1, keepdims=True) + 1e-300
            noise = rng.standard_normal((root.shape[1], round(weight * _BAND_DRAWS) + 1))
            errors.append(np.abs(root @ noise).max(axis=0))
        # A Bonferroni count that matches the draws where they are many carries them to any level.
        largest = np.quantile(np.concatenate(errors), 0.9)
        count = max(0.1 / (2 * special.ndtr(-largest)), 1.0)
        return self.quantile(
            1 - (1 - level) / (count * max(np.log(1 - level) / np.log(0.1), 1) ** 0.5)
        )

    def _probes(self, name: str | None) -> Table:
        gaussian = self.leading.gaussian
        term = gaussian.terms[0 if name is None else self.leading.find(name)]
        X = gaussian.sites.X
        if (name is None and len(gaussian.terms) > 1) or term.curve is None or term.placed.by:
            return X.take(slice(None, None, len(X) // (6 * _BAND_POINTS) + 1))
        breaks = term.curve.spline.breaks
        at = np.linspace(0, len(breaks) - 1, max(_BAND_POINTS, 2 * len(breaks)))
        x = term.curve.scale.user(np.interp(at, np.arange(len(breaks)), breaks))
        return Table(X.columns, (x,) * len(X.columns))

    def _either_side(self, X: Table, name: str | None, miss: float) -> Array:
        """Near a jump, the least and the greatest of the means on the sides where a point may lie.

        They are NaN elsewhere.
        """
        member = next((m for m in self.members if m.suspected), self.jumping[0])
        jumps = jumps_of(member.gaussian) if member.suspected else self.jumping[1]
        moves = np.zeros((len(X), 2))
        close = np.zeros(len(X), bool)
        for jump in jumps:
            term = member.gaussian.terms[jump.j]
            if name not in (None, term.placed.name) or term.curve is None:
                continue
            spline, u = (
                term.curve.spline,
                term.curve.scale.standard(X.values[term.placed.positions[0]]),
            )
            rising = np.flatnonzero(np.diff(jump.ramp) > 1e-9)
            start, stop = spline.knots[[rising[0] + 1, rising[-1] + 1 + spline.degree]]
            reach = 0.5 / spline.size  # within which members without the jump blur it
            near = np.flatnonzero(
                (u > min(jump.u[0], start) - reach) & (u < max(jump.u[-1], stop) + reach)
            )
            chance = np.interp(u[near], jump.u, jump.chance)
            sides = (
                np.column_stack([chance > 1 - miss, chance > miss])
                - spline.curve(jump.ramp)(u[near])[:, None]
            )
            moves[near] += np.sort(sides * jump.size * term.multiplier(X.take(near))[:, None], 1)
            close[near] = True
        if close.any():
            moves[close] += (_matrix(member, X.take(close), name) @ member.gaussian.c)[:, None]
        return np.where(close[:, None], moves, np.nan)


def _bound(member: Member, name: str | None) -> Sequence[FittedTerm]:
    return [term for term in member.own.terms if name in (None, term.name) and is_binding(term)]


def _matrix(member: Member, X: Table, name: str | None) -> sparse.csr_array:
    return member.gaussian.matrix(X, None if name is None else [member.find(name)])


def _moves(draws: Draws, X: Table) -> Array:
    total = np.zeros((len(X), draws.c.shape[1]))
    for name, moves in draws.moves.items():
        term = draws.member.gaussian.terms[draws.member.find(name)]
        total += moves(X.values[moves.term.position]) * term.multiplier(X)[:, None]
    return total


def _unseen(member: Member, X: Table, name: str | None) -> Array:
    """The variance of what the rows say nothing about.

    A new level varies as the known ones do. Beyond its ends, a curve may turn as much as it does
    between them.
    """
    gaussian, variance = member.gaussian, np.zeros(len(X))
    for j, term in enumerate(gaussian.terms):
        if name not in (None, term.placed.name) or len(term.placed.positions) > 1:
            continue
        x, own = X.values[term.placed.positions[0]], gaussian.basis(j)
        c = gaussian.c[own]
        if term.curve is None:
            new = term.features.basis.planes(x)[1][0] == 0
        else:
            new = np.isnan(x) & (not term.curve.missing)
            if term.bends and (beyond := term.beyond(x)).any():
                spline = term.curve.spline
                steps = np.diff(
                    spline.curve(c[: len(spline)])(
                        np.linspace(spline.breaks[0], spline.breaks[-1], 11)
                    )
                )
                variance += np.var(10 * steps) * (beyond * term.multiplier(X)) ** 2
        if new.any():
            variance += new * term.multiplier(X) ** 2 * np.mean(c**2 + np.diag(gaussian.V)[own])
    return variance
