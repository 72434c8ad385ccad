"""Telling the author of a class what is wrong with it."""

from dataclasses import replace
from typing import Any

import numpy as np

from decomp.arrays import Array
from decomp.data.tables import Data, read_table
from decomp.errors import ShapeError
from decomp.models.axis import Axis
from decomp.models.fit import fit_model
from decomp.settings import Settings
from decomp.shapes.base import Shape
from decomp.shapes.trace import trace
from decomp.shapes.unknown import Units
from decomp.summary import Summary

_LOOSE = 0.25  # degrees of freedom per row


def check_shape(shape: Shape, x: Any = None) -> Summary:
    """Check that a class is convex, DPP, not empty, and tight enough to smooth.

    Parameters
    ----------
    shape : Shape
    x : array, optional
        Where to try it. By default, 200 points in (0, 1], or around the points that it names.

    Returns
    -------
    Summary
        What was found, if all is well.

    Raises
    ------
    ShapeError
        With the fault in plain words, and how to mend it.

    Examples
    --------
    >>> from decomp import C, Positive, check_shape
    >>> check_shape(C(2)).facts["verdict"]
    'ready to fit'
    >>> check_shape(Positive())  # doctest: +ELLIPSIS
    Traceback (most recent call last):
    decomp.errors.ShapeError: Positive() is so loose that it interpolates noise...
    """
    rng = np.random.default_rng(0)
    X = read_table(_trial_points(shape, rng) if x is None else x)
    X.require_known()
    noise, nudge = rng.standard_normal((2, len(X)))
    data = Data(X, noise)
    if not shape.joint:
        low, high = Axis.of(data, Settings()).stage(shape)[1].trace.bounds
        inside = (low + high) / 2 if np.isfinite(high - low) else np.clip(0.0, low, high)
        data = replace(data, y=inside + min(high - low, 1.0) * noise)

    # How far a fit follows a small change in y estimates its degrees of freedom.
    nudge *= 1e-3 * (data.y.std() or 1.0)
    models = (fit_model(shape, replace(data, y=y), Settings()) for y in (data.y, data.y + nudge))
    before, after = (model.predict(X) for model in models)
    freedom = float((after - before) @ nudge / (nudge @ nudge))
    if freedom > _LOOSE and len(X) >= 50:
        raise ShapeError(
            f"{shape!r} is so loose that it interpolates noise: it follows {freedom:.0%} of a "
            "random change in y. Tie neighbouring values together, for example with `& F(2)`."
        )
    facts = {"class": shape, "verdict": "ready to fit", "degrees of freedom per row": freedom}
    return Summary(facts)


def _trial_points(shape: Shape, rng: np.random.Generator) -> Array:
    if isinstance(shape, Shape) and shape.joint:
        return np.indices((15, 15)).reshape(2, -1).T / 15 + 1 / 15
    x = (np.arange(200) + rng.uniform(0.5, 1.0, 200)) / 200
    record = trace(shape, x, Units())
    if record.cycle and record.cycle[1]:
        return (record.cycle[0] or 0.0) + record.cycle[1] * x
    named = record.points + record.cuts
    if all(0 <= point <= 1 for point in named):
        return x
    margin = np.ptp(named) / 4 or abs(named[0]) / 2
    return min(named) - margin + (np.ptp(named) + 2 * margin) * x
