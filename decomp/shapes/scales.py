"""The size that each tuned constant has on a data set, from which its search starts."""

from collections.abc import Callable
from math import factorial

import cvxpy as cp
import numpy as np

from decomp.arrays import Array
from decomp.data.points import Frame
from decomp.shapes.declaration import Declaration
from decomp.shapes.relaxation import Power, Relaxation, evaluate_by
from decomp.shapes.tilts import Bowl
from decomp.shapes.unknown import Units, Unknown


def typical(unknown: Unknown) -> Array:
    """The coefficients of nearly one wave in each column, whose spread is that of y."""
    u = unknown.sites.reshape(unknown.c.size, -1)
    wave = np.sqrt(2) * np.sin(5.5 * u + 1)  # neither symmetric nor periodic
    return (wave.sum(axis=1) + wave.prod(axis=1) * (u.shape[1] > 1)) / np.sqrt(u.shape[1])


def relaxation_unit(relaxation: Relaxation, order: int, x: Array, units: Units | Frame) -> float:
    """The L at which the relaxation moves f by about the spread of y."""
    by = relaxation.by
    if isinstance(units, Frame):
        if isinstance(by, Bowl):
            return units.y.unit / ((units.unit * units.top).max() ** 2 or 1.0)
        return units.y.unit / (np.ptp(evaluate_by(by, units.user(x))) or 1.0)
    if isinstance(by, Power):
        return units.y.unit / units.x.unit**by.k
    u = x[:: max(len(x) // 500, 1)]
    values = evaluate_by(by, units.x.user(u))
    powers = np.vander(u, order, increasing=True)
    rest = values - powers @ np.linalg.lstsq(powers, values)[0]
    size = np.abs(values).max()
    # Scaled so that x^k / k! itself would come out near its exact unit.
    spread = np.ptp(rest) * factorial(order) * 4 ** (order - 1)
    return units.y.unit / (spread if spread > 1e-11 * size else size or 1.0)


def measured(declared: Declaration, j: int) -> tuple[float, float]:
    """The unit and the origin of constant j, from how the declaration responds to it.

    A weight's unit makes the penalty of a typical function equal to its variance. A bound's unit is
    what such a function needs beyond a flat one, and its origin is what a flat one needs.
    """
    unknown = declared.unknown
    L, parameter = np.zeros(len(unknown.parameters)), unknown.parameters[j]
    wave, flat = typical(unknown), np.zeros(unknown.c.size)

    def change(expression: cp.Expression, c: Array) -> Callable[[float], Array]:
        start = declared.value(expression, L, c)
        return lambda step: declared.value(expression, step * np.eye(len(L))[j], c) - start

    def holds(tree: cp.Constraint | cp.Expression) -> bool:
        return any(own is parameter for own in tree.parameters())

    if declared.penalty is not None and holds(declared.penalty):
        variance = unknown.units.y.unit**2
        size = max(variance, np.abs(declared.value(declared.penalty, L, wave)).max())
        slope = np.abs(_slope(change(declared.penalty, wave), size)).max()
        return (variance / slope if slope > 0 else 1.0), 0.0
    for constraint in filter(holds, declared.constraints):
        expression = cp.hstack([cp.vec(arg, order="C") for arg in constraint.args])
        if len(constraint.args) == 2 and constraint.args[0].size:
            expression = getattr(constraint, "expr", expression)
        level = declared.value(expression, L, flat)
        rise = np.abs(declared.value(expression, L, wave) - level).max()
        size = max(rise, np.abs(level).max())
        slope = np.abs(_slope(change(expression, wave), size)).max()
        if not slope > 0 or not size > 0:
            continue
        pull = _slope(change(expression, flat), size)
        origin = float(np.median(-level[pull != 0] / pull[pull != 0])) if pull.any() else 0.0
        # A fraction of what a whole wave needs, so that the search starts on the tight side.
        return (rise or size) / slope / 8, origin
    return 1.0, 0.0


def _slope(change: Callable[[float], Array], size: float) -> Array:
    """Per unit of the constant, over a step that is long enough to show beside `size`."""
    for step in 1e8 ** np.arange(8):
        if not np.abs(moved := change(step)).max() <= 1e-8 * size:
            break
    return moved / step
