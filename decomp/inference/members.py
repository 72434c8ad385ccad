"""From a fitted model to the Gaussians whose mixture is its posterior."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace

import numpy as np

from decomp.data.samples import Sample
from decomp.data.tables import Table
from decomp.errors import DataError, ShapeError
from decomp.inference.expanded import Expanded
from decomp.inference.gaussian import Gaussian, Sites
from decomp.inference.scores import Scores
from decomp.inference.suspects import suspected
from decomp.models.additive.fit import fit_sum
from decomp.models.additive.slots import MOST_SMOOTH_COLUMNS
from decomp.models.axis import Axis
from decomp.models.base import Model
from decomp.models.blend import Blend
from decomp.models.fit import fit_model
from decomp.models.sum import FittedTerm, Sum
from decomp.models.terms import Placed
from decomp.models.within_class import marks_of
from decomp.shapes.base import Shape
from decomp.shapes.declarations import Periodic
from decomp.shapes.smooth import Auto, Smooth
from decomp.shapes.terms import Linear
from decomp.smoothing.features import curve_features

_MOST_MEMBERS = 3  # besides the pilot
_PILOT = 0.5  # its least weight
_MOST_SITES = 1500  # of one curve
_MOST_COEFFICIENTS = 4000


@dataclass(frozen=True)
class Member:
    """A `gaussian` with a `weight`, built on the sum `fit`, that speaks for the user's sum `own`.

    The two differ if `own` has an exact class, for which a penalised spline stands in.
    """

    weight: float
    own: Sum
    fit: Sum
    gaussian: Gaussian
    suspected: bool = False  # whether it has jumps that the fit has not

    def find(self, name: str) -> int:
        return [term.placed.name for term in self.gaussian.terms].index(name)


def is_exact(term: FittedTerm) -> bool:
    """Whether it was fitted with no prior."""
    return term.features is None and term.prior is None


def members_of(model: Model, build: Callable[..., Gaussian] = Gaussian) -> list[Member]:
    """Those of most weight. `build` makes the Gaussian of a sum."""
    if all(own.terms[0].prior for _, own in model.sums) and model.curve:
        return _of_splines(model)
    members: list[Member] = []
    known: dict[str, list[Member]] = {}
    for weight, own in _heaviest(model.sums):
        if not any(map(is_exact, own.terms)):
            members += (replace(m, weight=weight) for m in _of_sum(own, build))
            continue
        terms = [_stand_in(term, own) for term in own.terms]
        if (key := repr(terms)) not in known:
            known[key] = members_of(_refit(terms, own))
        members += (replace(m, weight=weight * m.weight, own=own) for m in known[key])
    return sorted(members, key=lambda member: -member.weight)


def _heaviest(sums: Sequence[tuple[float, Sum]]) -> list[tuple[float, Sum]]:
    kept = sorted(sums, key=lambda pair: -round(pair[0], 9))[:_MOST_MEMBERS]
    return [(weight / sum(pair[0] for pair in kept), own) for weight, own in kept]


def _stand_in(term: FittedTerm, own: Sum) -> Placed:
    assert own.rows is not None
    placed = replace(term.placed, implied=False)
    if not is_exact(term) or isinstance(placed.shape, Linear):
        return term.placed if term.method == "flat" and term.note else placed
    if len(placed.positions) > MOST_SMOOTH_COLUMNS:
        raise ShapeError(
            f"Intervals for the mean take a joint class of at most {MOST_SMOOTH_COLUMNS} columns, "
            f"and {placed.shape!r} has {len(placed.positions)}; use kind='prediction', or a sum of "
            "smaller terms."
        )
    ordered = own.rows.given.X.columns[term.position].kind == "categories"
    shape: Shape = Smooth() if ordered else Auto()
    if term.stage and term.stage.trace.cycle:
        shape = shape & Periodic(term.stage.units.x.unit)
    return replace(placed, shape=shape)


def _refit(terms: Sequence[Placed], own: Sum) -> Model:
    assert own.rows is not None
    settings = replace(own.rows.settings, extrapolate="auto", solver="auto", tick=int)
    if own.curve and len(own.rows.given.X.columns) == 1 and not isinstance(terms[0].shape, Linear):
        return fit_model(terms[0].shape, own.rows.given, settings)
    return fit_sum(terms, replace(own.rows, settings=settings), False, {})


def _of_sum(own: Sum, build: Callable[..., Gaussian]) -> list[Member]:
    if own.terms[0].prior and own.curve:
        return _of_splines(own)
    rows = own.rows
    assert rows is not None
    X, terms = rows.data.X, []
    for term in own.terms:
        assert term.features is not None
        by = term.placed.by
        size = (float(np.abs(by(X.values[by.position])).max()) or 1.0) if by else 1.0
        terms.append(Expanded(term.placed, term.features, size))
    if (count := sum(len(term.T) for term in terms)) > _MOST_COEFFICIENTS:
        raise DataError(
            f"Intervals for the mean take at most {_MOST_COEFFICIENTS:,} levels and knots in all, "
            f"found {count:,}; merge rare levels, or use kind='prediction'."
        )
    f = rows.scale.standard(own.predict(X))
    scores = Scores.at(rows, f, 1 + float(np.nansum([term.edf for term in own.terms])))
    return [Member(1.0, own, own, build(terms, scores, Sites(X, np.arange(len(f)), f, False)))]


def _of_splines(model: Model) -> list[Member]:
    """The splines of one curve share their rows, pooled into cells, and their noise."""
    rows, first, curve = model.leading.rows, model.leading.terms[0], model.curve
    scale = curve.units.x
    axis = Axis.along(
        rows, first.position, None if rows.along and rows.along[0] == scale else scale
    )
    cells, edf = axis.cells(_MOST_SITES), sum(w * own.terms[0].edf for w, own in model.sums)

    def standard(u: np.ndarray) -> np.ndarray:
        return rows.scale.standard(curve.units.y.user(curve.curve(u)))

    scores = Scores.at(rows, standard(axis.x), edf)
    if np.ptp(scores.size) and first.placed.shape != first.shape and len(rows) >= 50:
        scores = scores.reweighted(np.maximum(scores.size, 0.3) ** -2)  # as the fit itself was
    X = Table(rows.given.X.columns, (scale.user(cells.site),) * len(rows.given.X.columns))
    sites = Sites(X, cells.cell, standard(cells.site), True)
    sample, members = Sample(cells.site, sites.f, sites.total(scores.h)), []
    for weight, own in _with_pilot(model):
        (term,) = own.terms
        assert term.prior is not None
        marks = marks_of(term.stage) if scale.periodic and term.stage else None
        features = curve_features(term.prior, sample, scale, marks=marks)
        gaussian = Gaussian([Expanded(term.placed, features)], scores, sites)
        members.append(Member(weight, own, own, gaussian))
    pilot = members[0]
    if type(first.placed.shape) is Auto and pilot.own.terms[0].prior:
        target = replace(sample, y=sites.f + sites.total(scores.tamed) / sample.w)
        chance, prior = suspected(
            target, sites.f, edf, pilot.gaussian.noise, pilot.own.terms[0].prior.features
        )
        if prior:
            terms = [Expanded(first.placed, curve_features(prior, sample, scale))]
            members = [replace(member, weight=(1 - chance) * member.weight) for member in members]
            gaussian = Gaussian(terms, scores, sites)
            members.append(replace(pilot, weight=chance, gaussian=gaussian, suspected=True))
    return sorted(members, key=lambda member: -round(member.weight, 9))


def _with_pilot(model: Model) -> list[tuple[float, Sum]]:
    """The weights were chosen to predict, and may rule out every flexible spline by luck."""
    fits = model.models if isinstance(model, Blend) else []
    pilots = [own for own in fits if isinstance(own, Sum) and is_pilot(own)]
    if not pilots:
        return _heaviest(model.sums)
    share = max([_PILOT, *(weight for weight, own in model.sums if own is pilots[0])])
    others = _heaviest([pair for pair in model.sums if pair[1] is not pilots[0]])
    return [(share, pilots[0]), *(((1 - share) * weight, own) for weight, own in others)]


def is_pilot(fit: Sum) -> bool:
    """Whether it is the spline of `Auto` that assumes least."""
    shape = fit.terms[0].shape
    return fit.alone and isinstance(shape, Smooth) and shape.k == 2 and shape.adaptive
