"""A simulated regression problem."""

import zlib
from collections.abc import Callable
from dataclasses import dataclass, field

import numpy as np
from scipy.stats import qmc

from decomp import Shape
from decomp.studies.designs import Design, uniform
from decomp.studies.noises import Noise, normal


@dataclass(frozen=True)
class Problem:
    """A simulated regression problem. Vary one with `dataclasses.replace`.

    Parameters
    ----------
    name : str
        Its label, which also seeds its data.
    truth : callable
        The regression function, of x with shape (n,), or (n, d) when d > 1.
    shape : Shape, optional
        A class that suits the truth. None leaves the choice to the estimator.
    design, noise : callable
        See `decomp.studies.designs` and `decomp.studies.noises`.
    d : int
        The number of covariates.

    Examples
    --------
    >>> x, y = Problem("cube", lambda x: x**3).sample(50, run=7)
    >>> x.shape, y.shape
    ((50,), (50,))
    """

    name: str
    truth: Callable[[np.ndarray], np.ndarray]
    shape: Shape | None = None
    design: Design = uniform
    noise: Noise = field(default_factory=normal)
    d: int = 1

    def sample(self, n: int = 1000, run: int = 0) -> tuple[np.ndarray, np.ndarray]:
        """Unsorted x and y. The same name, `n` and `run` always give the same data."""
        rng = np.random.default_rng([zlib.crc32(self.name.encode()), n, run])
        x = self.design(rng.random(n if self.d == 1 else (n, self.d)))
        return x, self.noise(rng, x, self.truth(x))

    def grid(self, n: int) -> np.ndarray:
        """Points spread as the design is, on which to measure the risk of a fit to `n` rows."""
        if self.d > 1:
            return self.design(qmc.Halton(self.d, seed=0).random(10_000))
        size = max(10_000, 4 * n)  # finer than the data, or the error at a jump goes unseen
        return self.design((np.arange(size) + 0.5) / size)
