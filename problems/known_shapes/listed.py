"""The problems on which the estimators for a known shape were developed."""

from dataclasses import replace

import numpy as np
from scipy.special import expit

from decomp import C, Monotone
from problems import Problem, noises
from problems.catalogue.joint import COBB_DOUGLAS, PRODUCT, TERRACE

_RISING = {
    "saturating": lambda x: 1 - np.exp(-4 * x),
    "sigmoid": lambda x: expit(15 * (x - 0.5)),
    "ramp": lambda x: np.clip(3 * (x - 0.3), 0, 1),
    "line and jump": lambda x: x / 2 + (x > 0.55) / 2,
    "stairs": lambda x: np.floor(4 * x) / 3,
    "flat": lambda x: 0 * x,
}
_CONVEX = {
    "parabola": lambda x: 4 * (x - 0.4) ** 2,
    "hinge": lambda x: 2 * np.maximum(x - 0.55, 0),
    "decay": lambda x: np.exp(-5 * x),
    "vee": lambda x: 2 * np.abs(x - 0.35),
}


def _three_terms(x: np.ndarray) -> np.ndarray:
    return _RISING["saturating"](x[:, 0]) + _RISING["ramp"](x[:, 1]) + x[:, 2] / 2


CURVES = [
    Problem(name, truth, shape, noise=noises.normal(0.2))
    for shape, truths in [(C(1), _RISING), (C(2), _CONVEX)]
    for name, truth in truths.items()
]
SURFACES = [
    PRODUCT,
    TERRACE,
    replace(COBB_DOUGLAS, shape=Monotone()),
    Problem("slope", lambda x: expit(8 * (x.sum(axis=1) - 1)), Monotone(), d=2),
]
EFFECTS = [*CURVES[:5], Problem("three terms", _three_terms, d=3)]
