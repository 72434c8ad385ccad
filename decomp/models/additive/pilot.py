"""Penalised splines for the terms that have no class yet."""

import numpy as np

from decomp.arrays import Array, Mask
from decomp.errors import DataError
from decomp.losses import Logistic, Squared
from decomp.models.additive.backfit import Backfit
from decomp.models.additive.descent import settle, working
from decomp.models.additive.evidence import tuned_penalty

MOST_TERMS = 500
MOST_LEVELS = 2000


def check_size(terms: int, levels: dict[str, int]) -> None:
    """Refuse what the joint solve of all lines, levels and splines cannot hold."""
    if terms > MOST_TERMS:
        raise DataError(
            f"An additive model takes at most {MOST_TERMS} columns, found {terms}; select some "
            "first, for example with sklearn.feature_selection."
        )
    if sum(levels.values()) > MOST_LEVELS:
        name = max(levels, key=levels.__getitem__)
        raise DataError(
            f"An additive model takes at most {MOST_LEVELS:,} levels in all, and {name!r} has "
            f"{levels[name]:,}. Merge rare levels, or drop the column if it only labels rows."
        )


def spline_cells(rows: int, terms: int) -> int:
    return int(np.clip(min(0.8 * np.sqrt(rows), 600 / terms, 2 * rows / terms), 3, 40))


def tune(fit: Backfit, tuned: Mask) -> Array:
    """Set the penalties of the `tuned` coefficients, given the blocks, and refit."""
    rows, design, loss = fit.rows, fit.ridge.design, fit.rows.settings.loss
    tuned = tuned & ~np.isin(design.term, list(fit.blocks))
    # Labels have no free variance, and estimating one would reward separating them.
    variance = 0.5 if isinstance(loss, Logistic) and np.isin(rows.data.y, [0, 1]).all() else None
    last = np.inf
    for _ in range(1 if isinstance(loss, Squared) and not np.ptp(rows.w) else 12):
        z, h = working(fit)
        # Weights that do not stand for precision leave fewer rows, in effect, than there are.
        squares = h * (z - fit.f) ** 2 + 1e-300
        inflation = max(float(np.average(rows.w, weights=squares)), 1.0)
        r = z - fit.values[1:].sum(axis=0)
        r -= np.average(r, weights=h)
        G, b = fit.ridge.gram(h), design.transposed_times(h * r)
        start = np.where(tuned, 1e-3 * h.mean(), fit.ridge.penalty)
        problem = G, b, h @ r**2, len(rows), design.group
        fit.penalise(tuned_penalty(*problem, start, tuned, variance, inflation))
        settle(fit)
        last, before = float(fit.w @ loss.score(rows.y, fit.f)), last
        if abs(before - last) <= max(0.01, 2 / len(rows)) * abs(last):
            break
    return fit.ridge.penalty
