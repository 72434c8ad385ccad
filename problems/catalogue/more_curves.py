"""Ten more curves, on varied designs and noises. They too were used to design the default."""

import numpy as np
from scipy.stats import beta

from decomp.studies.noises import normal, student_t, unequal
from problems import Problem, designs


def _blocks(x: np.ndarray) -> np.ndarray:
    return np.array([0, 1, -0.4, 0.3, 0.5, -0.8, 0.1])[
        np.digitize(x, [0.08, 0.2, 0.26, 0.5, 0.77, 0.9])
    ]


def _impact(x: np.ndarray) -> np.ndarray:
    t = np.maximum(x - 0.25, 0)
    return -2 * np.exp(-7 * t) * np.sin(22 * t)


def _spectrum(x: np.ndarray) -> np.ndarray:
    lines = [(0.22, 0.004, 1.5), (0.47, 0.02, 0.8), (0.53, 0.008, 1.0), (0.85, 0.05, 0.4)]
    return 0.5 * x + sum(height / (1 + ((x - at) / width) ** 2) for at, width, height in lines)


PROBLEMS = [
    Problem("blocks", _blocks, noise=normal(0.25)),
    Problem("impact", _impact, noise=unequal(0.2)),
    Problem("spectrum", _spectrum),
    Problem("cusp", lambda x: np.abs(x - 0.62) ** 0.4, design=beta(2, 2).ppf),
    Problem("saturation", lambda x: x / (0.03 + x), design=designs.skewed),
    Problem(
        "doses", lambda x: np.sin(3 * x) ** 4 + 0.3 * x, design=designs.tied, noise=normal(0.4)
    ),
    Problem(
        "sites", lambda x: np.cos(9 * x) * (1 + x), design=designs.clustered, noise=normal(0.3)
    ),
    Problem("chirp", lambda x: np.sin(45 * x**2), noise=student_t(4, 0.2)),
    Problem(
        "cutoff",
        lambda x: np.exp(x) + (x > 0.45) * (0.25 - 2 * (x - 0.45) ** 2),
        noise=normal(0.15),
    ),
    Problem("hill", lambda x: 4 * x * (1 - x) ** 1.5, noise=normal(0.5)),
]
