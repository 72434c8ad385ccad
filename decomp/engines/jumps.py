"""The steps in a sample."""

import numpy as np

from decomp.bases.curve import Curve
from decomp.data.samples import Sample
from decomp.kernels.jumps import evidence

_PROPOSE, _ACCEPT = 10.0, 18.0  # squared z-scores
_MOST = 40


def find_steps(sample: Sample) -> list[Curve]:
    """A unit step for each clear jump in rows with distinct x.

    Narrow windows go first, so that one jump does not hide its neighbour. A jump counts if a cubic
    with a step explains its window much better than a quintic does.
    """
    x, y, w, n = sample.x, sample.y, sample.w, len(sample)
    found: list[int] = []
    steps: list[Curve] = []
    total, noise = np.cumsum([np.append(0.0, y), np.r_[0.0, 0.0, np.diff(y) ** 2 / 2]], axis=1)
    for m in 3 * 2 ** np.arange(max(n // 24, 0).bit_length()):
        # A third difference of m-row means ignores a parabola, and peaks at a jump.
        contrast, score = total, np.zeros(n + 1)
        for _ in range(4):
            contrast = contrast[m:] - contrast[:-m]
        score[2 * m : -2 * m] = contrast**2 / (5 * (noise[4 * m :] - noise[: -4 * m]) + 1e-12)
        for jump in found:
            score[max(jump - 2 * m, 0) : jump + 2 * m] = 0.0
        proposed = np.flatnonzero(score > _PROPOSE)
        while len(proposed) and len(found) < _MOST:
            at = proposed[score[proposed].argmax()]
            low = max([at - 4 * m, 0, *(jump for jump in found if jump < at)])
            high = min([at + 4 * m, n, *(jump for jump in found if jump > at)])
            proposed = proposed[abs(proposed - at) > m]
            gain, rival = evidence(x[low:high], y[low:high], w[low:high])
            if gain.max() - rival > _ACCEPT * (1 + 12 / (high - low)):
                found.append(low + int(gain.argmax()))
                proposed = proposed[abs(proposed - found[-1]) > 2 * m]
                # The step rises as the probability that the jump has been passed.
                chance = np.exp((gain[1:] - gain.max()) / 2) * np.diff(x[low:high])
                first, last = np.flatnonzero(chance > 1e-3 * chance.max())[[0, -1]]
                passed = np.append(0.0, np.cumsum(chance[first : last + 1]))
                steps.append(Curve.through(x[low + first : low + last + 2], passed / passed[-1]))
    return steps
