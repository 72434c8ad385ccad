"""The additive problems of arXiv:2307.05732. Each has one useless column."""

import numpy as np

from problems import Problem
from problems.catalogue.curves import ZIGZAG


def _zigzags(x: np.ndarray) -> np.ndarray:
    return ZIGZAG.truth(x[:, 0]) - ZIGZAG.truth(x[:, 1]) + x[:, 2] - x[:, 3] + 1


def _stairs(x: np.ndarray) -> np.ndarray:
    def s(a: float, t: np.ndarray) -> np.ndarray:
        return np.ceil(3 * t) + a * t

    return 1 + s(3, 1 - x[:, 1]) + s(3, x[:, 2]) + s(1, 1 - x[:, 3]) + s(1, x[:, 4])


ADDITIVE_ZIGZAG = Problem("additive-zigzag", _zigzags, d=5)
ADDITIVE_STEPS = Problem("additive-steps", _stairs, d=5)

PROBLEMS = [ADDITIVE_ZIGZAG, ADDITIVE_STEPS]
