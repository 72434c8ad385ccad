"""Surfaces that no sum of one-column functions fits."""

import numpy as np

from decomp import Convex, Monotone
from problems import Problem

PRODUCT = Problem("product", lambda x: 2 * x.prod(axis=1), Monotone(), d=2)
PRODUCT_3 = Problem("product-3", PRODUCT.truth, Monotone(), d=3)
TERRACE = Problem("terrace", lambda x: np.floor(3 * x.min(axis=1)), Monotone(), d=2)
WAVE = Problem("wave", lambda x: np.sin(5 * x[:, 0]) * np.cos(3 * x[:, 1]), Monotone().relax(), d=2)
FAULT = Problem("fault", lambda x: (x.min(axis=1) > 0.4) - x.sum(axis=1), Monotone().relax(), d=2)
BOWL = Problem("bowl", lambda x: ((2 * x - 1) ** 2).sum(axis=1), Convex(), d=2)
PYRAMID = Problem("pyramid", lambda x: np.abs(4 * x - 2).max(axis=1), Convex(), d=2)
COBB_DOUGLAS = Problem(
    "cobb-douglas", lambda x: 2 * x[:, 0] ** 0.3 * x[:, 1] ** 0.5, -Convex() & Monotone(), d=2
)

PROBLEMS = [PRODUCT, PRODUCT_3, TERRACE, WAVE, FAULT, BOWL, PYRAMID, COBB_DOUGLAS]
