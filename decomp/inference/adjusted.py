"""The rows that a shape is tested on, and their noise.

Under another loss, beside other terms or with dependent rows, they are the working response of a
flexible fit, less the other terms.
"""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from typing import Any

import numpy as np
from scipy.signal import lfilter
from scipy.sparse.linalg import LinearOperator, aslinearoperator

from decomp.arrays import Array, Index
from decomp.data.samples import Sample
from decomp.inference.posterior import Posterior
from decomp.inference.sandwich import equivalent_correlation, serial_factor, totals
from decomp.inference.scores import Scores, likeliest_power
from decomp.models.axis import Axis
from decomp.noise.chords import chord_residuals, running_mean


@dataclass(frozen=True)
class Clusters:
    """The `codes` of rows that share noise, with a `correlation`, and the rows' `residuals`."""

    codes: Index
    correlation: float
    residuals: Array


@dataclass(frozen=True)
class Adjusted:
    """The noise of a `sample` is each row's own, of some `variance`, plus what rows share.

    Each of `shared` takes independent standard normal numbers to such a part. Variances were
    estimated on `dof` degrees of freedom.
    """

    sample: Sample
    variance: Array
    dof: float
    shared: Sequence[LinearOperator] = ()
    clusters: Clusters | None = None

    def variance_of(self, rows: Index, a: Array, shared: float) -> float:
        """That of a weighted sum of some rows, if the shared parts count so many times."""
        variance = float(a**2 @ self.variance[rows])
        if clusters := self.clusters:  # the more of a common correlation, and of the residuals
            parts = np.sqrt(self.variance[rows]), clusters.residuals[rows]
            sds, seen = (np.bincount(clusters.codes[rows], a * part) for part in parts)
            variance += clusters.correlation * (float(sds @ sds) - variance)
            variance = max(variance, float(seen @ seen))
        whole = np.zeros(len(self.sample) if self.shared else 0)
        for part in self.shared:
            whole[rows] = a
            variance += shared * float(np.sum(part.rmatvec(whole) ** 2))
        return variance + 1e-12 * float(a @ a)


def as_given(sample: Sample) -> Adjusted:
    """Independent rows. Their weights may be precisions or sampling weights."""
    squares = chord_residuals(sample) ** 2
    profile = likeliest_power(sample.w, _own_squares(sample)) / sample.w
    if np.ptp(sample.w):
        squares = chord_residuals(replace(sample, w=1 / profile)) ** 2
    return Adjusted(sample, profile * _local(squares), len(sample) / 2)


def _own_squares(sample: Sample) -> Array:
    """Each row's weight times its squared distance from a running mean."""
    means = running_mean(sample.w * sample.y, 10) / running_mean(sample.w, 10)
    share = sample.w / running_mean(sample.w, 10) / min(21, len(sample))
    return sample.w * (sample.y - means) ** 2 / np.maximum(1 - share, 0.05)


def _local(squares: Array) -> Array:
    # A short run of equal y, as counts and labels have, is no sign that the noise is nil there.
    return np.maximum(running_mean(squares, 4), running_mean(squares, 24) / 4)


def given_a_fit(posterior: Posterior, axis: Axis) -> Adjusted:
    """The first term of the posterior's model is the one along the `axis`."""
    scores, gaussian, at = posterior.scores, posterior.leading.gaussian, axis.at
    dependence, h, n = scores.rows.dependence, scores.h, len(scores.h)
    z, shared = scores.f + scores.r, []
    if len(gaussian.terms) > 1:
        B = gaussian.matrix(gaussian.sites.X, range(1, len(gaussian.terms)))[at]
        z[at] -= B @ gaussian.c
        shared.append(aslinearoperator(B) @ aslinearoperator(gaussian.root))
    variance, clusters = (scores.variance / h**2)[at], None
    if dependence.serial:
        shared.append(_serial_part(scores, at))
        variance /= dependence.serial.inflation
    else:
        ratios = (scores.values**2 / scores.variance)[at] / (1 - scores.edf / n)
        variance *= np.maximum(
            _local(ratios), bool(scores.rows.loss.least_dispersion(scores.rows.y))
        )
    if dependence.groups is not None:
        codes = np.unique(dependence.groups[at], return_inverse=True)[1]
        residuals = scores.r[at] / np.sqrt(max(1 - scores.edf / (codes.max() + 1), 0.5))
        sd = np.sqrt(scores.variance[at])
        sums, sizes = np.bincount(codes, h[at] * residuals / sd), np.bincount(codes)
        correlation = (sums @ sums - n) / max(sizes @ sizes - n, 1)
        clusters = Clusters(codes, float(np.clip(correlation, 0, 1)), residuals)
    sample = Sample(axis.sample.x, z[at], h[at] / h.mean())
    dof = n / 2 if dependence.independent else min(n / 2, scores.dof)
    return Adjusted(sample, variance, dof, shared, clusters)


def _serial_part(scores: Scores, at: Any) -> LinearOperator:
    """Autoregressive noise, less the most white noise that it holds, is ARMA(1, 1)."""
    dependence, v = scores.rows.dependence, scores.variance
    assert dependence.serial is not None
    assert dependence.time is not None
    rho, inflation, time = (
        equivalent_correlation(dependence.serial),
        dependence.serial.inflation,
        dependence.time,
    )
    gain = np.sqrt(max(serial_factor(scores) * inflation - 1 / inflation, 0.0)) * (1 - rho) / 2
    spread = totals(time[at], (v / scores.h / np.sqrt(np.bincount(time, v))[time])[at])

    def filtered(values: Array) -> Array:
        return lfilter([gain, gain], [1, -rho], values)

    return LinearOperator(
        spread.shape[::-1],
        matvec=lambda noise: filtered(noise) @ spread,
        rmatvec=lambda a: filtered((spread @ a)[::-1])[::-1],
        dtype=float,
    )
