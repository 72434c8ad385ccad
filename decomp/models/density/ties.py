"""Why values are tied: they were rounded, counted, copied, or heaped on round numbers."""

import numpy as np

from decomp.arrays import Array, Index, Mask
from decomp.data.repeats import as_counts
from decomp.data.samples import Sample

_FEWEST = 20  # distinct values, to tell copies or heaps from a few honest values
_MOST_ROWS = 200_000  # into which counts are written out
_SURE = 4.0  # standard errors, by which round values must exceed their neighbours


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
    finest = np.diff(x[sample.tie_ends - 1]).min()
    rounded = _on_lattice(x - low, finest).all()
    for _ in range(4):  # tens, fives, units and tenths may each have their heaps
        order = np.argsort(x, kind="stable")
        first = np.flatnonzero(np.diff(x[order], prepend=-np.inf))
        counts = np.diff(first, append=len(x))
        if (heaps := _heaps(x[order[first]], counts)) is None:
            break
        step, excess = heaps
        moved = order[np.arange(len(x)) - first.repeat(counts) < excess.repeat(counts)]
        spread = x[moved] + step * rng.uniform(-0.5, 0.5, len(moved))
        spread = (high - np.abs(high - low - np.abs(spread - low))).clip(low, high)  # reflected
        x[moved] = spread
        x = (low + finest * ((x - low) / finest).round()).clip(low, high) if rounded else x
        found = x
    return found


def _evenly_spaced(x: Array, among: Mask) -> bool:
    """Whether the two gaps beside a value are alike. At random, their median ratio is 3."""
    ratios = np.abs(np.diff(np.log(np.diff(x))))[among[1:-1]]
    return not len(ratios) or bool(np.median(ratios) < np.log(1.5))


def _on_lattice(x: Array, step: float) -> Mask:
    phase = x / step
    return np.asarray(np.abs(phase - phase.round()) < 1e-4)


def _heaps(x: Array, counts: Index) -> tuple[float, Array] | None:
    """The step of the lattice whose values most exceed their neighbours, and each excess."""
    padded = np.pad(counts, 2, "reflect")
    near = np.array([padded[j : j + len(x)] for j in (0, 1, 3, 4)])
    level = np.median(near, axis=0)
    surprise = (np.sqrt(counts) - np.sqrt(level)).round(9)
    top = np.argsort(-surprise, kind="stable")[:12]
    steps = np.unique(np.diff(np.sort(x[top])).round(12))
    best, found = _SURE, None
    for step in steps[steps > 1.5 * np.median(np.diff(x))]:
        for origin in x[top[:2]]:  # one of them may be a point mass
            on = np.flatnonzero(_on_lattice(x - origin, step))
            rest = on[np.argsort(-surprise[on], kind="stable")[2:]]  # any two lie on some lattice
            seen, expected = counts[rest].sum(), level[rest].sum()
            # A true peak raises the next values too.
            shoulders = ([-1, 1, 1, -1] @ near[:, rest]).sum() - 2 * np.sqrt(near[:, rest].sum())
            z = (seen - expected) / np.sqrt(seen + expected + 1)
            if z > best + 1e-9 and shoulders < (seen - expected) / 4:
                best, found = z, (float(step), on)
    if found is None:
        return None
    (step, on), excess = found, np.zeros(len(x))
    excess[on] = counts[on] - level[on]
    # If every other heap is larger, as tens are among fives, that part was rounded twice as far.
    odd = ((x[on] - x[on[0]]) / step).round() % 2 == 1
    for wider in (odd, ~odd) if odd.any() else ():
        own, others = on[wider], on[~wider]
        more = np.zeros(len(x))
        more[own] = excess[own] - np.interp(x[own], x[others], excess[others].clip(0))
        if more.sum() > _SURE * np.sqrt(counts[on].sum()):
            return 2 * step, more
    return step, excess
