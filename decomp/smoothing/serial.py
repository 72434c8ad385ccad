"""Finding noise that is correlated along x, which a smoother would take for signal."""

import numpy as np
from scipy.linalg import solve_toeplitz

from decomp.arrays import Array
from decomp.data.samples import Sample
from decomp.noise.chords import chord_residuals
from decomp.noise.dependence import Serial
from decomp.shapes.smooth import Smooth
from decomp.smoothing.candidates import LEAST_NOISE, Smoother, uneven

_FEWEST = 30  # rows
_STRETCH = 4000  # rows that settle the question
_CORRELATIONS = (0.0, 0.2, 0.4, 0.55, 0.7, 0.8, 0.88, 0.94)
_MOST_LAGS = 4


def find_serial(sample: Sample, timed: bool) -> Serial | None:
    """The correlation of rows at distinct sorted x, if it explains them better than a curve does.

    Each strength of autoregression implies a long-run variance, and so a fit. The one of greatest
    restricted likelihood is taken. Its residuals then give the noise's own model.
    Unless x is known to be `timed`, its spacing says how likely it is to be a series.
    """
    n = len(sample)
    middle = sample.take(slice(max(n - _STRETCH, 0) // 2, (n + _STRETCH) // 2))
    if n < _FEWEST or not _suspect(middle):
        return None
    doubt = 1.0 if timed else _doubt(sample.x)
    if np.isinf(doubt):
        return None
    if n > 5 * _STRETCH:
        sample = sample.take(slice((n - 5 * _STRETCH) // 2, (n + 5 * _STRETCH) // 2))
    sample = Sample((sample.x - sample.x[0]) / np.ptp(sample.x), sample.y, sample.w)
    n, chords = len(sample), np.sort(chord_residuals(sample) ** 2)
    # The largest few belong to jumps.
    local = max(np.minimum(chords, chords[-1 - n // 100]).mean(), LEAST_NOISE)
    trials = []
    for rho in _CORRELATIONS:
        variance = 1.5 * local / (1.5 - 2 * rho + rho**2 / 2)
        score, residuals, edf = _trial(sample, variance * (1 + rho) / (1 - rho), rho)
        trials.append((score + doubt * np.log(n) * (rho > 0), rho, residuals, edf))
    _, rho, residuals, edf = min(trials, key=lambda trial: trial[0])
    if not rho:
        return None
    for _ in range(2):
        serial, variance = _autoregression(residuals, edf)
        _, residuals, edf = _trial(sample, variance * serial.inflation, serial.correlation)
    serial = _autoregression(residuals, edf)[0]
    return serial if serial.inflation > 1 else None


def _doubt(x: Array) -> float:
    """A series is mostly sampled at a steady rate; sometimes at random; and never on skewed x."""
    gaps = np.diff(x)
    if np.mean(np.abs(gaps / np.median(gaps) - 1) < 0.15) > 0.5:
        return 1.0
    return np.inf if uneven((x - x[0]) / np.ptp(x)) else 3.0


def _suspect(sample: Sample) -> bool:
    """Whether chords miss by more as they lengthen, though not as fast as on a bare curve."""
    near, far = (np.abs(chord_residuals(sample, lag)).mean() for lag in (1, 3))
    return bool(1 + max(1.2 / np.sqrt(len(sample)), 0.04) < far / (near or np.inf) < 4)


def _trial(sample: Sample, noise: float, rho: float) -> tuple[float, Array, float]:
    """-2 log likelihood, residuals and degrees of freedom, for a long-run variance and an AR(1)."""
    smoother = Smoother(sample, noise, True, rho)
    member = smoother.member(Smooth(2, jumps=True, adaptive=True))
    fit, n = member.fit, len(sample)
    r = (sample.y - fit.at(sample.x)) * np.sqrt(sample.w)
    innovations = np.append(r[0] * np.sqrt(1 - rho**2), r[1:] - rho * r[:-1])
    variance = max(innovations @ innovations / max(n - fit.edf, 1), LEAST_NOISE)
    unpenalised = 2 + len(fit.features)
    prior = fit.score - fit.error / smoother.noise - unpenalised * np.log(smoother.noise)
    searches = np.log(n) * (len(fit.features) + fit.edf / 10)  # for places and local bandwidths
    return n * np.log(variance) - fit.edf - np.log(1 - rho**2) + prior + searches, r, fit.edf


def _autoregression(r: Array, edf: float) -> tuple[Serial, float]:
    """The noise's correlation and variance, from the residuals of a fit.

    The long-run variance is the larger of an autoregression's, and the sum of the covariances that
    are clearly positive, which suits a moving average. A fit takes it out of the residuals once
    for each degree of freedom.
    """
    n = len(r)
    seen = np.array([r[lag:] @ r[: n - lag] / n for lag in range(2 * _MOST_LAGS)])
    seen[0] += LEAST_NOISE
    orders, lost = np.arange(1, _MOST_LAGS + 1), 0.0
    for _ in range(8):
        c = seen + lost
        fits = [solve_toeplitz(c[:order], c[1 : order + 1]) for order in orders]
        innovations = np.array([c[0] - a @ c[1 : len(a) + 1] for a in fits])
        best = np.argmin(n * np.log(innovations) + orders * np.log(n))
        clear = np.cumprod(c > c[0] / np.sqrt(n))
        long_run = max(innovations[best] / (1 - fits[best].sum()) ** 2, 2 * c @ clear - c[0])
        lost = min(long_run * edf / n, seen[0] / 2)
    return Serial(c[1] / c[0], min(long_run / c[0], n / 10)), c[0]
