"""The one-dimensional problems. The first four are those of arXiv:2307.05732."""

import numpy as np

from decomp import C, F
from decomp.studies.noises import normal
from problems import Problem


def steps(m: int = 3) -> Problem:
    """`m` rising steps plus a line."""
    name = "steps" if m == 3 else f"steps-{m}"
    return Problem(name, lambda x: np.ceil(m * x) + x, F(1, signed=True))


ZIGZAG = Problem("zigzag", lambda x: np.interp(3 * x, [0, 1, 2, 3], [1, 0, 1, 0]), F(1))
STEPS = steps()
SINE = Problem("sine", lambda x: np.sin(8 * x - 4), F(2))
KINKS = Problem(
    "kinks", lambda x: np.maximum(np.maximum(-x, x - 1), -1 / 3) + x**2, F(2, signed=True)
)
LINE = Problem("line", lambda x: 1 - 2 * x, F(1))
SAW = Problem("saw", lambda x: 0.75 * np.ceil(4 * x) - 3 * x, F(1))
HEAVISINE = Problem(
    "heavisine",
    lambda x: (4 * np.sin(4 * np.pi * x) - np.sign(x - 0.3) - np.sign(0.72 - x)) / 4,
)
DOPPLER = Problem("doppler", lambda x: 2 * np.sqrt(x * (1 - x)) * np.sin(2.1 * np.pi / (x + 0.05)))
LOGISTIC = Problem("logistic", lambda x: 1 / (1 + np.exp(-30 * (x - 0.5))), C(1))
ROOT = Problem("root", np.sqrt, C(1) & -C(2))
BUMP = Problem(
    "bump",
    lambda x: np.sin(4 * x - 2) + 2 * np.exp(-30 * (4 * x - 2) ** 2),
    F(2),
    noise=normal(0.3),
)

PROBLEMS = [ZIGZAG, STEPS, SINE, KINKS, LINE, SAW, HEAVISINE, DOPPLER, LOGISTIC, ROOT, BUMP]
