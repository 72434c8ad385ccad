"""Regressions in which x moves with the error, and instruments do not."""

import zlib
from collections.abc import Callable
from dataclasses import dataclass

import numpy as np
from scipy import stats

from decomp import C, F, Shape


@dataclass(frozen=True)
class Endogenous:
    """x is uniform on [0, 1]. On the normal scale, it has the correlation `strength` with z.

    The error has an sd of 0.3, and a correlation of 0.8 with the rest of x.

    Examples
    --------
    >>> x, y, z = Endogenous("cube", lambda x: x**3, C(1)).sample(50)
    >>> x.shape, y.shape, z.shape
    ((50,), (50,), (50,))
    """

    name: str
    truth: Callable[[np.ndarray], np.ndarray]
    shape: Shape
    strength: float = 0.7

    def sample(self, n: int, run: int = 0) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
        """x, y and the instrument z. The same name, `n` and `run` always give the same data."""
        rng = np.random.default_rng([zlib.crc32(self.name.encode()), n, run])
        z, hidden, noise = rng.normal(size=(3, n))
        x = stats.norm.cdf(self.strength * z + np.sqrt(1 - self.strength**2) * hidden)
        return x, self.truth(x) + 0.3 * (0.8 * hidden + 0.6 * noise), stats.norm.cdf(z)


SINE = Endogenous("sine", lambda x: np.sin(6 * x) / 2, F(2))
ENDOGENOUS = [
    Endogenous("line", lambda x: 1 - x, -C(1)),
    Endogenous("concave", lambda x: np.log(1 + 9 * x) / 2, C(1) & -C(2)),
    Endogenous("logistic", lambda x: 1 / (1 + np.exp(-15 * (x - 0.5))), C(1)),
    Endogenous("valley", lambda x: 2 * np.abs(x - 0.4), C(2)),
    SINE,
    Endogenous("step", lambda x: (x > 0.5) - x / 2, F(1)),
]
