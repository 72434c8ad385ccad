"""Designs on [0, 1]. Each maps uniform numbers to x, as a quantile function does.

So one function gives both a random sample and the fine grid on which risk is measured.
"""

from collections.abc import Callable

import numpy as np

Design = Callable[[np.ndarray], np.ndarray]


def uniform(u: np.ndarray) -> np.ndarray:
    """Evenly spread.

    Examples
    --------
    >>> uniform(np.array([0.1, 0.5]))
    array([0.1, 0.5])
    """
    return u


def even(u: np.ndarray) -> np.ndarray:
    """Equal steps, as in a time series. The rows keep the order of `u`.

    Examples
    --------
    >>> even(np.array([0.9, 0.8]))
    array([0.75, 0.25])
    """
    return (u.argsort(axis=0).argsort(axis=0) + 0.5) / len(u)


def clustered(u: np.ndarray) -> np.ndarray:
    """Eight clusters of width 0.01, with nothing between them.

    Examples
    --------
    >>> clustered(np.array([0.0, 0.1, 0.125]))
    array([0.0575, 0.0655, 0.1825])
    """
    cluster, within = np.divmod(8 * u, 1)
    return (cluster + 0.5) / 8 + 0.01 * (within - 0.5)


def tied(u: np.ndarray) -> np.ndarray:
    """Fifty distinct values.

    Examples
    --------
    >>> tied(np.array([0.001, 0.019, 0.021]))
    array([0.01, 0.01, 0.03])
    """
    return (np.floor(50 * u) + 0.5) / 50


def skewed(u: np.ndarray) -> np.ndarray:
    """Half of the points lie below 1/16.

    Examples
    --------
    >>> skewed(np.array([0.5]))
    array([0.0625])
    """
    return u**4
