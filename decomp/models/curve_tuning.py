"""Tuning the penalised splines of one column to rows whose noise may be of any kind."""

from collections.abc import Sequence
from dataclasses import dataclass, replace

import numpy as np

from decomp.arrays import Array
from decomp.data.samples import Sample, Scale
from decomp.models.axis import Axis
from decomp.models.rows import Rows
from decomp.noise.chords import chord_residuals
from decomp.noise.dependence import Dependence, cluster_means
from decomp.noise.outliers import evenness, spikes
from decomp.noise.spread import Spread
from decomp.shapes.penalties import Roughness
from decomp.shapes.smooth import Smooth
from decomp.smoothing.bandwidths import Bandwidths, Target
from decomp.smoothing.candidates import Member, Smoother
from decomp.smoothing.features import Prior
from decomp.smoothing.jumps import Break
from decomp.solvers.base import Stage

_FEW = 5  # spikes, among which two neighbours are unlikely
_QUIETEST = 0.3  # of the usual noise, so that a few rows cannot take all the weight


@dataclass(frozen=True)
class Noise:
    """How to measure the noise along a column: the `dependence` and weights `w` of its rows, and
    the degrees of freedom that `other` terms have taken. The variance is at `least` so much. The
    curve has a free step across each of the `gaps`.
    """

    rows: Rows
    dependence: Dependence
    position: int
    other: float
    w: Array
    least: float = 0.0
    gaps: Sequence[Break] = ()

    def variance(self, sample: Sample, residuals: Array, edf: float) -> float:
        h, n = sample.w, len(sample)
        cells = None if self.dependence.independent else np.arange(n) * max(int(edf), 3) // n
        found = self.dependence.variance(h * residuals, h, edf + self.other, cells, self.position)
        return max(found, self._least(h))

    def guess(self, sample: Sample, chords: Array, size: Array) -> float:
        """The variance without a fit, where the noise has a relative `size`."""
        serial, groups, h = self.dependence.serial, self.dependence.groups, sample.w
        variance = float(h @ (chords / size) ** 2 / h.sum())
        if groups is not None:
            means = cluster_means(sample, groups)
            between = means.w @ chord_residuals(means) ** 2 / means.w.sum()
            variance = max(variance, float(between / np.mean(size**2)))
        if serial and self.position == self.dependence.position:
            rho = serial.correlation
            variance *= serial.inflation * 3 / (3 - 4 * rho + rho**2)
        return max(variance, self._least(h))

    @property
    def correlation(self) -> float:
        serial = self.dependence.serial
        return serial.correlation if serial and self.position == self.dependence.position else 0.0

    def _least(self, h: Array) -> float:
        known = self.rows.loss.least_dispersion(self.rows.y) * float(h @ self.w / h.sum())
        return max(known, self.least)


def tune_curve(
    sample: Sample, roughness: Roughness, noise: Noise, stage: Stage | None
) -> tuple[Smoother, list[Member]]:
    """The members of a penalised spline on sorted rows, with no break that the class forbids."""
    chords = chord_residuals(sample)
    tame = noise.rows.loss.is_quadratic and len(sample.tie_ends) >= 20
    extra = spikes(sample, chords) if tame else None
    if extra is not None and (evenness(chords) > 0.4 or np.count_nonzero(extra) < _FEW):
        sample = replace(sample, y=sample.y - extra + _spread_out(replace(sample, y=extra)))
        chords, extra = chord_residuals(sample), None
    if tame and roughness.order is None and _all_spikes(sample, chords, extra):
        # The noise is all spikes. Two together would pass for a peak, or for two jumps.
        smoother = Smoother(sample, noise.guess(sample, chords, np.ones(1)), False, 0.0, noise.gaps)
        stiff = smoother.member(Smooth(2), 8.0).fit  # its residuals, unlike chords, reach the ends
        seen = noise.variance(sample, sample.y - stiff.at(sample.x), stiff.edf)
        smoother.noise = max(smoother.noise, seen)
        return smoother, [smoother.member(Smooth(k), L) for k in (2, 1) for L in (None, 0.0)]
    given, size = sample, np.ones(1)
    if noise.rows.loss.is_quadratic and roughness.order is None and len(sample) >= 50:
        # A bandwidth that follows the curve must not mistake a noisy stretch for a rough one.
        spread = Spread.of([sample.x], chords)
        # If a few rows hold most of the noise, its size would retrace those and bias the fit.
        if spread.factors and evenness(chords / (local := spread([sample.x]))) > 0.6:
            size = local / spread.level
            sample = replace(sample, w=sample.w / np.maximum(size, _QUIETEST) ** 2)
    order = stage.trace.order if stage else 1
    jumps = roughness.jumps and order == 1
    smoother = Smoother(
        sample, noise.guess(given, chords, size), jumps, noise.correlation, noise.gaps
    )
    pilot = smoother.settle(
        lambda fit: noise.variance(given, (sample.y - fit.at(sample.x)) / size, fit.edf)
    )
    if roughness.order is None:
        return smoother, smoother.members(pilot, kinks=order <= 2)
    options = jumps, roughness.ranked, roughness.adaptive
    return smoother, [smoother.member(Smooth(roughness.order, *options, kinks=roughness.kinks))]


def strength_of(prior: Prior, axis: Axis, unit: Scale, roughness: Roughness) -> float:
    """The weight that a declared penalty would need to be as stiff as a prior is on the whole."""
    widths, rows = np.diff(prior.breaks), axis.rows
    stiffness = np.exp(np.average(np.log(prior.penalty / widths), weights=widths)) / len(rows)
    worth = np.ptp(rows.loss.in_units(np.array([0.0, 1.0]), rows.scale)) / unit.unit / unit.unit
    with np.errstate(over="ignore"):
        return float(
            stiffness * worth * np.float64(axis.units.x.unit) ** (2 * prior.k) / roughness.factor
        )


def _all_spikes(sample: Sample, chords: Array, lone: Array | None) -> bool:
    """Whether a few rows hold the noise: as `lone` spikes, or as most of the variance of y."""
    if lone is not None and 3 * sample.w @ lone**2 > chords @ chords:
        return True
    if evenness(chords) >= 0.1:
        return False
    # One wild row at an end has no chord, and would own the variance.
    y = sample.y.clip(*np.quantile(sample.y[:: len(sample) // 5000 + 1], [0.01, 0.99]))
    return bool(np.mean(chord_residuals(replace(sample, y=y)) ** 2) > 0.4 * np.var(y))


def _spread_out(spikes: Sample) -> Array:
    """Their mean along x, which under skewed noise is part of the curve.

    The bandwidth is a histogram's for so many points; for a lone one it is the whole range.
    """
    sizes = spikes.w * np.abs(spikes.y)
    count, bins = sizes.sum() ** 2 / (sizes @ sizes), spikes.pooled(ends=spikes.bin_ends(50))
    L = 2 * np.cbrt(max(count - 1, 1e-6))
    return Bandwidths(Target(bins, (), 1.0), 1).at(L).at(spikes.x)
