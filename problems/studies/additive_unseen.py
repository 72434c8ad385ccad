"""The additive default on functions and designs that were written after it was frozen."""

import numpy as np
import pandas as pd
from scipy.special import ndtr, ndtri

from problems import Problem, designs, noises
from problems.studies import additive
from problems.studies.comparison import plot

__all__ = ["plot", "run"]


def chained(u: np.ndarray) -> np.ndarray:
    """Uniform columns, each correlated at about 0.85 with the one before."""
    z = ndtri(u)
    for j in range(1, z.shape[1]):
        z[:, j] = 0.85 * z[:, j - 1] + np.sqrt(1 - 0.85**2) * z[:, j]
    return ndtr(z)


def _tariff(x: np.ndarray) -> np.ndarray:
    band = (x[:, 0] > 0.2) & (x[:, 0] < 0.55)
    return band + 2 * np.maximum(x[:, 1] - 0.6, 0) + np.cos(4 * x[:, 2]) - 0.5 * (x[:, 2] > 0.7)


def _gentle(x: np.ndarray) -> np.ndarray:
    return np.exp(x[:, 0]) + 1 / (1 + 4 * x[:, 1]) + np.sin(3 * x[:, 2]) + 0.3 * x[:, 3]


def _saturating(x: np.ndarray) -> np.ndarray:
    return x[:, 0] / (x[:, 0] + 0.02) + np.log(x[:, 1] + 0.01) / 3 - np.sqrt(x[:, 2])


def _peaks(x: np.ndarray) -> np.ndarray:
    return np.exp(-25 * abs(x[:, 0] - 0.35)) + np.sin(12 * x[:, 1] ** 2) / 2 + x[:, 2] ** 3


PROBLEMS = [
    Problem("tariff", _tariff, design=chained, noise=noises.normal(0.2), d=4),
    Problem("gentle", _gentle, design=chained, noise=noises.normal(0.5), d=5),
    Problem("saturating", _saturating, design=designs.skewed, noise=noises.student_t(4), d=4),
    Problem("peaks", _peaks, design=designs.tied, noise=noises.normal(0.3), d=4),
]


def run(runs: int = 8) -> pd.DataFrame:
    return additive.run(runs, PROBLEMS, [1000])
