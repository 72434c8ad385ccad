"""Densities to estimate, each a mixture of SciPy distributions."""

import zlib
from dataclasses import dataclass
from typing import Any

import numpy as np
from scipy import stats


@dataclass(frozen=True)
class Mixture:
    """`parts` pairs each weight with a frozen distribution. `kind` is "jumps" or "smooth".

    Examples
    --------
    >>> Mixture("flat", "jumps", ((1.0, stats.uniform(0, 2)),)).pdf(np.array([1.0, 3.0]))
    array([0.5, 0. ])
    """

    name: str
    kind: str
    parts: tuple[tuple[float, Any], ...]

    def pdf(self, x: np.ndarray) -> np.ndarray:
        return np.sum([weight * part.pdf(x) for weight, part in self.parts], axis=0)

    def sample(self, n: int, run: int = 0) -> np.ndarray:
        """Unsorted draws. The same name, `n` and `run` always give the same ones."""
        rng = np.random.default_rng([zlib.crc32(self.name.encode()), n, run])
        counts = rng.multinomial(n, [weight for weight, _ in self.parts])
        draws = [
            part.rvs(k, random_state=rng) for k, (_, part) in zip(counts, self.parts, strict=True)
        ]
        return rng.permutation(np.concatenate(draws))

    def grid(self) -> np.ndarray:
        """Even points that reach well past nearly all of the mass."""
        ends = np.array([part.ppf([1e-4, 1 - 1e-4]) for _, part in self.parts])
        return np.linspace(ends.min() - np.ptp(ends) / 4, ends.max() + np.ptp(ends) / 4, 100_003)


def _mixture(name: str, kind: str, *parts: Any) -> Mixture:
    return Mixture(name, kind, tuple(zip(parts[::2], parts[1::2], strict=True)))


def _box(low: float, high: float) -> Any:
    return stats.uniform(low, high - low)


_normal, _ramp = stats.norm, stats.triang
STAIRS = _mixture("stairs", "jumps", 0.3, _box(0, 1), 0.4, _box(0.2, 0.5), 0.3, _box(0.7, 0.8))
BIMODAL = _mixture("bimodal", "smooth", 0.5, _normal(-1, 2 / 3), 0.5, _normal(1, 2 / 3))
DENSITIES = [
    _mixture("uniform", "jumps", 1.0, _box(0, 1)),
    _mixture("exponential", "jumps", 1.0, stats.expon()),
    STAIRS,
    _mixture("saw", "jumps", 0.3, _ramp(0, 0, 1), 0.4, _ramp(0, 1, 1), 0.3, _ramp(0, 2, 1)),
    _mixture("two boxes", "jumps", 0.6, _box(0, 1), 0.4, _box(2, 2.5)),
    _mixture("box on a bell", "jumps", 0.7, _normal(), 0.3, _box(0.5, 1.2)),
    _mixture("normal", "smooth", 1.0, _normal()),
    BIMODAL,
    _mixture("gamma", "smooth", 1.0, stats.gamma(3)),
    _mixture("student", "smooth", 1.0, stats.t(3)),
    _mixture("kurtotic", "smooth", 2 / 3, _normal(), 1 / 3, _normal(0, 0.1)),
    _mixture(
        "claw",
        "smooth",
        0.5,
        _normal(),
        *[p for j in range(5) for p in (0.1, _normal(j / 2 - 1, 0.1))],
    ),
]

# The default's candidates were chosen on the list above, and these were written afterwards.
FRESH = [
    _mixture("half normal", "jumps", 1.0, stats.halfnorm()),
    _mixture("late onset", "jumps", 0.6, stats.expon(), 0.4, stats.expon(1.5, 0.5)),
    _mixture("notch", "jumps", 0.5, stats.truncnorm(-3, -0.3), 0.5, stats.truncnorm(0.2, 1.5)),
    _mixture("lognormal", "smooth", 1.0, stats.lognorm(0.7)),
    _mixture("beta", "smooth", 1.0, stats.beta(3, 5)),
    _mixture("shoulder", "smooth", 0.75, _normal(), 0.25, _normal(1.5, 1 / 3)),
]
