"""Noises. Each draws y given a generator, x and the truth at x, so it need not be additive."""

from collections.abc import Callable

import numpy as np

Noise = Callable[[np.random.Generator, np.ndarray, np.ndarray], np.ndarray]


def normal(sd: float = 0.1) -> Noise:
    """Normal errors."""
    return lambda rng, x, f: f + sd * rng.standard_normal(len(f))


def student_t(df: float, scale: float = 0.1) -> Noise:
    """`scale` times Student t errors, which have moments only of order below `df`."""
    return lambda rng, x, f: f + scale * rng.standard_t(df, len(f))


def unequal(sd: float = 0.1) -> Noise:
    """Normal errors whose sd rises tenfold, linearly, along the first column of x in [0, 1].

    Under the uniform design their root mean square is `sd`.
    """

    def draw(rng: np.random.Generator, x: np.ndarray, f: np.ndarray) -> np.ndarray:
        spread = (1 + 9 * x.reshape(len(f), -1)[:, 0]) / np.sqrt(37)
        return f + sd * spread * rng.standard_normal(len(f))

    return draw
