"""Problems written without running the library on them. Do not tune on them."""

import numpy as np
from scipy.special import ndtr
from scipy.stats import beta

from decomp import C, Monotone
from decomp.studies.noises import normal, student_t, unequal
from problems import Problem, designs


def _two_phases(x: np.ndarray) -> np.ndarray:
    return 0.6 * ndtr((x - 0.25) / 0.06) + 0.5 * ndtr((x - 0.75) / 0.1)


def _brackets(x: np.ndarray) -> np.ndarray:
    return 0.3 * x + np.maximum(x - 0.3, 0) + 2.5 * np.maximum(x - 0.72, 0)


def _synergy(x: np.ndarray) -> np.ndarray:
    dose = 2 * x[:, 0] + x[:, 1] + 6 * x[:, 0] * x[:, 1]
    return 1.5 * dose**2 / (4 + dose**2)


def _risk_factors(x: np.ndarray) -> np.ndarray:
    return x[:, 0] ** 2 + 0.6 * (x[:, 1] > 0.7) + 0 * x[:, 2]


def _ringing(x: np.ndarray) -> np.ndarray:
    return (x > 0.3) * (1 - 0.6 * np.exp(-6 * (x - 0.3)) * np.cos(30 * (x - 0.3)))


def _two_humps(x: np.ndarray) -> np.ndarray:
    return np.exp(-(((x - 0.3) / 0.12) ** 2)) + 0.7 * np.exp(-(((x - 0.72) / 0.05) ** 2))


_SD = normal(0.2)
CURVES = [
    Problem("gompertz", lambda x: 1.2 * np.exp(-6 * np.exp(-7 * x)), C(1), noise=_SD),
    Problem("two phases", _two_phases, C(1), noise=_SD),
    Problem("logarithm", lambda x: np.log1p(20 * x) / 3, C(1), beta(1, 2).ppf, _SD),
    Problem("gentle line", lambda x: 0.6 * x, C(1), noise=student_t(5, 0.15)),
    Problem("onset", lambda x: (x > 0.38) * (0.2 + np.sqrt(x)), C(1), noise=_SD),
    Problem("surcharges", lambda x: x**2 / 2 + 0.4 * (x > 0.2) + 0.3 * (x > 0.8), C(1), noise=_SD),
    Problem("softplus", lambda x: np.logaddexp(0, 12 * (x - 0.4)) / 6, C(2), noise=_SD),
    Problem("average cost", lambda x: 0.15 / (x + 0.1) + x**2, C(2), noise=_SD),
    Problem("brackets", _brackets, C(2), noise=unequal(0.2)),
    Problem("trough", lambda x: 4 * np.maximum(np.abs(x - 0.55) - 0.2, 0), C(2), noise=_SD),
]
SURFACES = [
    Problem("synergy", _synergy, Monotone(), noise=_SD, d=2),
    Problem("radius", lambda x: np.hypot(x[:, 0], 1.5 * x[:, 1]), Monotone(), d=2),
    Problem("bottleneck", lambda x: np.minimum(2 * x[:, 0], 0.3 + x[:, 1]), Monotone(), d=2),
    Problem("bonus", lambda x: x[:, 0] / 2 + 0.6 * (x @ [1, 2] > 1.7), Monotone(), d=2),
]
EFFECTS = [*CURVES[:5], Problem("risk factors", _risk_factors, d=3)]

# Curves for the default, which is told no shape.
FREE = [
    Problem("two humps", _two_humps, noise=_SD),
    Problem("seasons", lambda x: x + 0.4 * np.sin(6 * np.pi * x), noise=normal(0.3)),
    Problem("absorption", lambda x: 2 * (np.exp(-3 * x) - np.exp(-25 * x)), noise=unequal(0.15)),
    Problem("cubic", lambda x: 8 * (x - 0.1) * (x - 0.5) * (x - 0.95), None, beta(2, 3).ppf, _SD),
    Problem("runge", lambda x: 1 / (1 + 100 * (x - 0.45) ** 2), noise=student_t(5, 0.15)),
    Problem("ringing", _ringing, noise=_SD),
    Problem("bounces", lambda x: np.abs(np.sin(9 * x)) * (1 - x / 2), noise=_SD),
    Problem("recharge", lambda x: np.exp(-4 * ((x + 0.1) % 0.37)), noise=_SD),
    Problem("discount", lambda x: np.sqrt(x) - 0.3 * ((x > 0.35) & (x < 0.6)), noise=_SD),
    Problem("cohorts", lambda x: np.cos(5 * x**2), design=designs.tied, noise=normal(0.5)),
]
