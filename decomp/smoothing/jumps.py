"""The jumps and kinks in a sample."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from decomp.arrays import Array
from decomp.bases.curve import Curve
from decomp.data.samples import Sample
from decomp.kernels.jumps import evidence
from decomp.kernels.kinks import place_kinks

_PROPOSE, _ACCEPT = 10.0, 18.0  # squared z-scores
_MOST, _MOST_KINKS, _MOST_SHIFTS = 40, 4, 5
_SHORTEST = 3  # rows between a shift and an end, where it would be an outlier
_MANY = 10_000  # rows, from which wide windows are first looked at through means of several rows


@dataclass(frozen=True)
class Break:
    """A unit jump, or with `kink` a unit change of slope, that most likely lies `at` a point.

    `ramp` is its mean over where it may lie: for a jump, the chance that x has passed it.
    """

    at: float
    ramp: Curve
    kink: bool = False

    @staticmethod
    def across(low: float, high: float) -> "Break":
        """A jump anywhere between two neighbouring x."""
        return Break((low + high) / 2, Curve.through(np.array([low, high]), np.arange(2.0)))

    def __call__(self, x: Array) -> Array:
        """Its values if it lies at its likeliest place."""
        return self.ramp(x) if self.kink else (x > self.at).astype(float)


def find_kinks(sample: Sample, steps: Sequence[Break], noise: float) -> list[Break]:
    """The few kinks that a parabola with these steps needs, by the Bayesian information criterion.

    A curve that needs many is left to the splines.
    """
    x = sample.x
    base = np.array([x**0, x, x**2, *(step(x) for step in steps)])
    cost = 2 * np.log(len(x)) * noise  # a place and a size
    if len(x) <= 12:
        return []
    rows = place_kinks(x, sample.y, sample.w, base, cost, _MOST_KINKS)
    ends = (np.array([x[row], x[-1]]) for row in np.unique(rows))
    return [Break(at[0], Curve.through(at, at - at[0]), kink=True) for at in ends]


def find_shifts(sample: Sample, steps: Sequence[Break], k: int, noise: float) -> list[Break]:
    """The few further steps that a polynomial of order k needs, by the same criterion.

    Such a shift may be too small to tell from a bend nearby, and yet be clear from all the rows.
    """
    x, root = sample.x, np.sqrt(sample.w)
    base = np.array([x**power for power in range(k)] + [step(x) for step in steps])
    rows: list[int] = []

    def gains(others: Sequence[int]) -> Array:
        """The squared z-score of a step before each row."""
        shifted = np.arange(len(x)) >= np.array(others)[:, None]
        Q = np.linalg.qr((np.vstack([base, shifted]) * root).T)[0]
        r = sample.y * root - Q @ (sample.y * root @ Q)
        sums = np.cumsum((np.column_stack([r, root, Q]) * root[:, None])[::-1], axis=0)[::-1]
        free = sums[:, 1] - np.einsum("ij,ij->i", sums[:, 2:], sums[:, 2:])
        gain = sums[:, 0] ** 2 / np.where(free > 1e-9 * sums[0, 1], free, np.inf) / noise
        gain[:_SHORTEST] = gain[len(x) - _SHORTEST + 1 :] = 0.0
        return gain

    while (gain := gains(rows)).max() > 2 * np.log(len(x)):
        if len(rows) == _MOST_SHIFTS or gain.max() > 100 * _ACCEPT:
            return []  # this is a curve: so large a step would have been clear
        rows.append(int(gain.argmax()))
    found = []
    for _ in range(len(rows)):  # each is placed again, given the others
        gain = gains(rows := rows[1:])
        if gain.max() > 2 * np.log(len(x)):
            rows.append(int(gain.argmax()))
            found.append(_step(x, gain))
    return found


def find_steps(sample: Sample, variance: float = 0.0, correlation: float = 0.0) -> list[Break]:
    """A unit step for each clear jump in rows with distinct x.

    Narrow windows go first, so that one jump does not hide its neighbour. A jump counts if a cubic
    with a step explains its window much better than a quintic does, once the `correlation` of
    neighbouring rows is taken out. The noise's long-run `variance` is a floor on what each window
    shows, since a run of equal labels or counts is no sign that there is none.
    """
    y, n, least = sample.y, len(sample), variance * (1 - correlation) ** 2
    found: list[int] = []
    steps: list[Break] = []
    total, noise = np.zeros((2, n + 1))
    np.cumsum(y, out=total[1:])
    np.cumsum(np.diff(y) ** 2 / 2, out=noise[2:])
    for m in (3 << power for power in range((n // 24).bit_length())):
        stride = max(m // 12, 1) if n > _MANY else 1
        size, variances = _contrasts(total[::stride], noise[::stride], m // stride)
        rows = np.flatnonzero(size > variances * max(_PROPOSE, 2 * np.log(n / m) - 4))
        # Without noise, uneven spacing alone passes that test everywhere, so the largest go first.
        if len(rows) > (most := 8 * _MOST * m // stride):
            rows = rows[np.argpartition(-size[rows], most)[:most]]
        proposed, tries = stride * rows[np.argsort(-size[rows], kind="stable")] + 2 * m, _MOST
        for jump in found:
            proposed = proposed[(proposed < jump - 2 * m) | (proposed >= jump + 2 * m)]
        while len(proposed) and len(found) < _MOST and tries:
            at, tries = proposed[0], tries - 1
            low = max([at - 4 * m, 0, *(jump for jump in found if jump < at)])
            high = min([at + 4 * m, n, *(jump for jump in found if jump > at)])
            proposed = proposed[abs(proposed - at) > m]
            window = sample.take(slice(low, high))
            if stride > 16 and not _shows_a_step(window, stride // 4):
                continue
            gain, rival = evidence(window.x, window.y, window.w, correlation, least)
            if gain.max() - rival > _ACCEPT * (1 + 12 / (high - low)):
                found.append(low + int(gain.argmax()))
                proposed = proposed[abs(proposed - found[-1]) > 2 * m]
                steps.append(_step(window.x, gain))
                tries += 1
    return steps


def _contrasts(total: Array, noise: Array, m: int) -> tuple[Array, Array]:
    """From row 2m, squared third differences of m-row sums, which peak at a jump; and variances."""
    for _ in range(4):
        total = total[m:] - total[:-m]
    return total**2, 5 * (noise[4 * m :] - noise[: -4 * m]) + 1e-12


def _shows_a_step(window: Sample, rows: int) -> bool:
    means = window.pooled(ends=np.arange(rows, len(window) + 1, rows))
    gain, rival = evidence(means.x, means.y, means.w, 0.0, 0.0)
    return bool(gain.max() - rival > _ACCEPT / 2)


def _step(x: Array, gain: Array) -> Break:
    chance = np.exp((gain[1:] - gain.max()) / 2) * np.diff(x)
    first, last = np.flatnonzero(chance > 1e-3 * chance.max())[[0, -1]]
    passed = np.append(0.0, np.cumsum(chance[first : last + 1]))
    row = int(gain.argmax())
    return Break((x[row - 1] + x[row]) / 2, Curve.through(x[first : last + 2], passed / passed[-1]))
