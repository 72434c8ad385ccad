"""Keeping draws of a curve within its class, by projecting each on it (Lin and Dunson, 2014)."""

from dataclasses import dataclass, replace

import numpy as np

from decomp.arrays import Array
from decomp.bases.knots import separated
from decomp.data.samples import Sample
from decomp.inference.members import Member
from decomp.losses import Squared
from decomp.models.functions import Fitted
from decomp.models.sum import FittedTerm
from decomp.shapes.terms import Linear
from decomp.solvers.choose import kernel_bound, make_engine

_CELLS = 50  # of the grid, by rank and again by distance


def is_binding(term: FittedTerm) -> bool:
    """Whether a term has a class that was declared in full. A learned L is no knowledge."""
    stage = term.stage
    if stage is None or not isinstance(term.f, Fitted) or isinstance(term.placed.shape, Linear):
        return False
    trace = stage.trace
    only_cycle = trace.cycle and not trace.recognised
    fixed = all(constant.fixed for constant in trace.constants)
    return fixed and trace.constrained and not (trace.penalised or stage.anchor or only_cycle)


def is_quick(term: FittedTerm) -> bool:
    return term.stage is not None and kernel_bound(term.stage) is not None


@dataclass(frozen=True)
class Moves:
    """What projection adds to each draw (columns) of a function, at the sorted standard `u`."""

    term: FittedTerm
    u: Array
    values: Array

    def __call__(self, x: Array) -> Array:
        assert self.term.stage is not None
        at = np.interp(self.term.stage.units.x.standard(x), self.u, np.arange(len(self.u)))
        cell = np.nan_to_num(at).astype(np.intp).clip(max=len(self.u) - 2)
        share = np.nan_to_num(at - cell)[:, None]
        moves = self.values[cell] * (1 - share) + self.values[cell + 1] * share
        return moves * ~np.isnan(at)[:, None]


def project(member: Member, term: FittedTerm, draws: Array) -> Moves | None:
    """For draws of the bases' coefficients. The distance is that over the rows."""
    stage, gaussian, j = term.stage, member.gaussian, member.find(term.name)
    assert stage is not None
    expanded, rows, scale = gaussian.terms[j], gaussian.scores.rows, stage.units.x
    if expanded.curve is None:
        return None
    x = gaussian.sites.X.values[term.position]
    h = gaussian.h * expanded.multiplier(gaussian.sites.X) ** 2
    u, h = scale.standard(x[h > 0]), h[h > 0]
    knots = scale.standard(expanded.curve.scale.user(expanded.curve.spline.breaks))
    ranked = np.sort(u)[np.linspace(0, len(u) - 1, _CELLS).astype(np.intp)]
    grid = np.concatenate([ranked, np.linspace(knots.min(), knots.max(), _CELLS), knots])
    grid = separated(np.unique(grid), 1e-9 if stage.trace.order == 1 else 1e-3)
    w = np.bincount(np.searchsorted((grid[1:] + grid[:-1]) / 2, u), h, len(grid))
    w = w / w.mean() + 0.05

    values = gaussian.stacked({j: expanded.own_planes(scale.user(grid))}) @ draws
    unit = rows.scale.unit / expanded.size / stage.units.y.unit
    values *= unit
    if member.own.alone:  # the class holds for the prediction, with its level
        values += stage.units.y.standard(rows.scale.user(draws[-1]))
    given = np.ravel([constant.given for constant in stage.trace.constants])
    engine = make_engine(replace(stage, loss=Squared()), Sample(grid, values[:, 0].copy(), w))
    moves = np.empty(values.shape)
    for k, draw in enumerate(np.ascontiguousarray(values.T)):
        engine.update(Sample(grid, draw, w))
        moves[:, k] = engine.fit(given)(grid) - draw
    return Moves(term, grid, moves / unit)
