"""Why values are tied: they were rounded, counted, copied, or heaped on round numbers."""

import numpy as np

from decomp.arrays import Array, Index
from decomp.data.repeats import as_counts
from decomp.data.samples import Sample

_FEWEST = 20  # distinct values, to tell copies or heaps from a few honest values
_MOST_ROWS = 200_000  # into which counts are written out
_SURE = 6.0  # standard errors, by which round values must exceed their neighbours


def independent_draws(sample: Sample) -> tuple[Index, Array] | None:
    """Rows and weights that are independent draws, if those of the sorted sample are not.

    Rounded values lie evenly, and tie honestly: if each comes once with a count as its weight, it
    becomes so many rows. Values that lie unevenly tie only as copies, which become one row.
    """
    if not sample.tied:
        even = np.ptp(sample.w) and _evenly_spaced(sample.x, np.ones(len(sample), bool))
        counts = as_counts(sample.w, np.inf) if even else None
        if counts is None:
            return None
        rows = np.ceil(counts * min(_MOST_ROWS / counts.sum(), 1.0)).astype(np.intp)
        return np.arange(len(rows)).repeat(rows), (counts / rows).repeat(rows)
    counts = np.diff(sample.tie_ends, prepend=0)
    if len(counts) < _FEWEST or _evenly_spaced(sample.x[sample.tie_ends - 1], counts > 1):
        return None
    mass = (counts > 10 * np.median(counts)).repeat(counts)  # such as many zeros
    first = np.flatnonzero(mass | np.append(True, sample.x[1:] > sample.x[:-1]))
    return first, np.add.reduceat(sample.w, first)


def unheaped(sample: Sample, rng: np.random.Generator) -> Array | None:
    """x with the excess at round values spread over what rounds to them; None if there is none."""
    if not sample.tied or len(sample.tie_ends) < _FEWEST:
        return None
    x, (low, high), found = sample.x.copy(), sample.x[[0, -1]], None
    for _ in range(4):  # tens, fives, units and tenths may each have their heaps
        order = np.argsort(x, kind="stable")
        first = np.flatnonzero(np.diff(x[order], prepend=-np.inf))
        counts = np.diff(first, append=len(x))
        if (heaps := _heaps(x[order[first]], counts)) is None:
            break
        step, excess = heaps
        moved = order[np.arange(len(x)) - first.repeat(counts) < excess.repeat(counts)]
        spread = x[moved] + step * rng.uniform(-0.5, 0.5, len(moved))
        x[moved] = (high - np.abs(high - low - np.abs(spread - low))).clip(low, high)
        found = x
    return found


def _evenly_spaced(x: Array, among: np.ndarray) -> bool:
    """Whether the two gaps beside a value are alike. At random, their median ratio is 3."""
    ratios = np.abs(np.diff(np.log(np.diff(x))))[among[1:-1]]
    return not len(ratios) or bool(np.median(ratios) < np.log(1.5))


def _heaps(x: Array, counts: Index) -> tuple[float, Array] | None:
    """The step of the lattice whose values most exceed their neighbours, and each excess."""
    padded = np.pad(counts, 2, "reflect")
    near = np.sort([padded[j : j + len(x)] for j in (0, 1, 3, 4)], axis=0)
    level = (near[1] + near[2]) / 2
    surprise = (np.sqrt(counts) - np.sqrt(level)).round(9)
    top = np.argsort(-surprise, kind="stable")[:12]
    steps = np.unique(np.diff(np.sort(x[top])).round(12))
    best, found = _SURE, None
    for step in steps[steps > 1.5 * np.median(np.diff(x))]:
        for origin in x[top[:2]]:  # one of them may be a point mass
            phase = (x - origin) / step
            on = np.flatnonzero(np.abs(phase - phase.round()) < 1e-4)
            rest = on[np.argsort(-surprise[on], kind="stable")[2:]]  # any two lie on some lattice
            seen, expected = counts[rest].sum(), level[rest].sum()
            if (z := (seen - expected) / np.sqrt(seen + expected + 1)) > best + 1e-9:
                excess = np.zeros(len(x))
                excess[on] = counts[on] - level[on]
                best, found = z, (float(step), excess)
    return found
