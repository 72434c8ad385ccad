"""The penalised splines that a curve may be, and their weights in the mean of them."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace
from functools import cached_property

import numpy as np

from decomp.arrays import Array, Index
from decomp.data.samples import Sample, spread_rows
from decomp.shapes.smooth import Smooth
from decomp.smoothing.bandwidths import HOPELESS, Bandwidths, SplineFit, Target, solve
from decomp.smoothing.jumps import Break, find_kinks, find_shifts, find_steps

# Mallows' criterion counts 2 noise variances for a degree of freedom of a fit that was fixed in
# advance. These were tuned to the same rows and then compete, so each counts for more.
_CAUTION = 1.7
_PLACE = {False: 3.0, True: 1.5}  # degrees of freedom in finding a jump, and a kink
_TEMPERATURE = 4.0  # the least at which exponential weights are provably safe (Leung and Barron)
_NEGLIGIBLE = 0.01  # weight
_POLYNOMIAL = 0.01  # a frequency at which the fit is one
LEAST_NOISE = 1e-10  # variance, below which rounding would rank the fits

# The noise's variance, from a fit.
Dispersion = Callable[[SplineFit], float]


@dataclass(frozen=True)
class Member:
    """One fit of a candidate. `tried` holds all that its search made."""

    candidate: Smooth
    fit: SplineFit
    tried: Sequence[SplineFit] = ()
    note: str = ""

    @property
    def name(self) -> str:
        if self.fit.L != _POLYNOMIAL or self.candidate.k > 2:
            return f"{self.candidate!r}{self.note}"
        return (
            ("a constant", "a line")[self.candidate.k - 1]
            + " with jumps" * self.candidate.jumps
            + self.note
        )

    @property
    def spent(self) -> float:
        """Its degrees of freedom, with those of its searches."""
        places = sum(_PLACE[feature.kink] for feature in self.fit.features)
        return self.fit.edf + self.candidate.adaptive + places

    def risk(self, noise: float, linked: bool = False) -> float:
        """Mallows' criterion. The last term counts a swing across a gap as two rows' error.

        If f is `linked` to the mean, most of a swing is lost in the link's flat tail.
        """
        swing = np.log1p(abs(self.fit.variance)) if linked else abs(self.fit.variance)
        return self.fit.error / noise + 2 * _CAUTION * self.spent + 2 * swing


def weigh(risks: Array) -> Array:
    """Exponential weights, from Mallows' criteria."""
    weights = np.exp((risks.min() - risks) / _TEMPERATURE)
    weights[weights < _NEGLIGIBLE * weights.sum()] = 0.0
    return weights / weights.sum()


def uneven(x: Array) -> bool:
    """Whether sorted x on [0, 1] are far from uniform, by Kolmogorov's distance."""
    x = x[:: len(x) // 500 + 1]
    return bool(np.abs(x - np.linspace(0, 1, len(x))).max() > 0.2)


class Smoother:
    """Rows sorted by x, with two or more distinct values, and the jumps that they show.

    `noise` is a first guess at the long-run variance in a row of weight 1.
    """

    def __init__(
        self,
        rows: Sample,
        noise: float,
        jumps: bool,
        correlation: float = 0.0,
        gaps: Sequence[Break] = (),
    ) -> None:
        self.rows, self.noise = rows, max(noise, LEAST_NOISE)
        found = find_steps(rows.pooled(), self.noise, correlation) if jumps else []
        self.jumps, self.gaps = jumps, list(gaps)
        self.steps = [step for step in found if all(abs(step.at - gap.at) > 1e-9 for gap in gaps)]
        self.ends = self._bin_ends(max(1000, int(20 * np.sqrt(len(rows)))))
        self.sample = rows.pooled(ends=self.ends)
        self._best: dict[tuple[int, bool, bool, bool], tuple[Bandwidths, SplineFit]] = {}
        self._start: float | None = None

    def settle(self, dispersion: Dispersion) -> Member:
        """Learn the noise from a flexible fit, and give that fit."""
        pilot = Smooth(min(2, len(self.sample) - 1), jumps=bool(self.steps), adaptive=True)
        for _ in range(4):
            member = self.member(pilot)
            noise = max(dispersion(member.fit), LEAST_NOISE)
            settled, self.noise = abs(np.log(noise / self.noise)) < 0.1, noise
            if settled:
                break
            self._best.clear()
        return member

    def member(self, candidate: Smooth, L: float | None = None) -> Member:
        """The candidate at a frequency; by default, at its likeliest."""
        k = min(candidate.k, len(self.sample))
        key = k, candidate.jumps and bool(self.steps), candidate.kinks, candidate.ranked
        if L is not None:
            return Member(candidate, self._bandwidths(*key).at(L or _POLYNOMIAL))
        if key not in self._best:
            path = self._bandwidths(*key)
            self._best[key] = path, path.best(2.0 if candidate.kinks else self._start)
            self._start = self._start or self._best[key][1].L
        path, fit = self._best[key]
        return Member(candidate, path.adapted(fit) if candidate.adaptive else fit, path.tried)

    def members(self, pilot: Member, kinks: bool) -> list[Member]:
        """Those of `Auto`, beside its `pilot`."""
        jumps, ranked = bool(self.steps), uneven(self.rows.x)
        candidates = [
            Smooth(2, jumps, ranked),
            Smooth(4, jumps),
            Smooth(1, jumps, adaptive=True),
            Smooth(3, jumps, ranked, adaptive=True),
            *[Smooth(3, adaptive=True)] * jumps,  # what passes for a jump may be a steep stretch
            *([Smooth(2, jumps, kinks=True)] if kinks and self._kinks else []),
        ]
        usable = [c for c in candidates if c.k <= max(len(self.sample) // 2, 1)]
        found = [pilot, *map(self.member, usable)]
        # The likelihood of a high order undersmooths a curve that is smoother still.
        stiffer = [
            replace(self.member(m.candidate, 0.75 * m.fit.L), note=", stiffer")
            for m in found
            if m.candidate.k == 4
        ]
        polynomials = [self.member(Smooth(k, jumps), 0.0) for k in (1, 2)]
        return found + stiffer + polynomials + (self._staircases() if self.jumps else [])

    def refit(self, members: Sequence[Member], rows: Sample) -> list[Member]:
        """The same knots and penalties, for new y and weights at the same x."""
        self.rows, self.sample = rows, rows.pooled(ends=self.ends)
        fits = (
            solve(Target(self.sample, fit.features, self.noise), fit.basis, fit.L, fit.penalty)
            for fit in (member.fit for member in members)
        )
        pairs = zip(members, fits, strict=True)
        return [replace(old, fit=fit) if fit.variance < HOPELESS else old for old, fit in pairs]

    def _staircases(self) -> list[Member]:
        """A constant and a line, if a few more steps than the clear ones would mend them."""
        known, members = self.gaps + self.steps, []
        for k in (1, 2):
            if len(self.sample) > 12 and (more := find_shifts(self.sample, known, k, self.noise)):
                path = Bandwidths(Target(self.sample, known + more, self.noise), k)
                members.append(
                    Member(Smooth(k, jumps=True), path.at(_POLYNOMIAL), note=", small ones too")
                )
        return members

    def _bandwidths(self, k: int, jumps: bool, kinks: bool, ranked: bool) -> Bandwidths:
        features = self.gaps + self.steps * jumps + (self._kinks if kinks else [])
        return Bandwidths(
            Target(self.sample, features, self.noise), k, self._ranks if ranked else 1
        )

    def _bin_ends(self, bins: int) -> Index:
        """Of a bin for each x, or about so many, none of which spans a jump."""
        rows = self.rows
        if len(rows.tie_ends) <= bins:
            return rows.tie_ends
        cuts = np.searchsorted(rows.x, [step.at for step in self.gaps + self.steps])
        return np.union1d(rows.bin_ends(bins), cuts).astype(np.intp)

    @cached_property
    def _kinks(self) -> list[Break]:
        bins = self._bin_ends(max(200, int(5 * np.sqrt(len(self.rows)))))
        return find_kinks(self.rows.pooled(ends=bins), self.gaps + self.steps, self.noise)

    @cached_property
    def _ranks(self) -> Array:
        """Between each two bins, the mean of the uniform density and that of x."""
        x = self.rows.x
        corners = np.unique(x[spread_rows(x, 12)])
        density = np.diff(np.searchsorted(x, corners)) / len(x) / np.diff(corners)
        cell = np.searchsorted(corners[1:-1], self.sample.x[:-1], side="right")
        return (1 + density[cell]) / 2
