"""Designs on [0, 1]. Each maps uniform numbers to x, as a quantile function does.

So one function gives both a random sample and the fine grid on which risk is measured.
"""

from collections.abc import Callable

import numpy as np

Design = Callable[[np.ndarray], np.ndarray]


def uniform(u: np.ndarray) -> np.ndarray:
    """Evenly spread."""
    return u


def clustered(u: np.ndarray) -> np.ndarray:
    """Eight clusters of width 0.01, with nothing between them."""
    cluster, within = np.divmod(8 * u, 1)
    return (cluster + 0.5) / 8 + 0.01 * (within - 0.5)


def tied(u: np.ndarray) -> np.ndarray:
    """Fifty distinct values."""
    return (np.floor(50 * u) + 0.5) / 50


def skewed(u: np.ndarray) -> np.ndarray:
    """Half of the points lie below 1/16."""
    return u**4
