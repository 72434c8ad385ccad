"""Intervals for the mean, from a fitted model and its data."""

from collections.abc import Iterator
from dataclasses import replace

import numpy as np

from decomp.arrays import Array
from decomp.data.samples import Sample, Scale, sort_rows
from decomp.data.tables import Data, Table
from decomp.errors import DataError
from decomp.inference.multiscale import Windows
from decomp.inference.reference import Reference
from decomp.inference.terms import CurveTerm, LevelTerm
from decomp.models.additive.model import AdditiveModel, Levels
from decomp.models.aggregate import AggregateModel
from decomp.models.univariate import UnivariateModel
from decomp.selection.search import Path
from decomp.shapes.bands import Band, band_of
from decomp.shapes.base import Intersection, Mirror, Shape
from decomp.shapes.smooth import Smooth

Served = UnivariateModel | AggregateModel | AdditiveModel

_MOST_CELLS, _MOST_CELLS_IN_ALL, _MOST_COEFFICIENTS = 300, 1000, 4000
_LOOSER = 0.5  # a learned L is raised by this share of itself, as held-out loss picks it too low
_CLEARLY = 0.97  # a class with this share of the smoothers' held-out loss has seen a jump or kink


class MeanIntervals:
    """Pointwise intervals, or a band for the `whole` curve. All rows have positive weight.

    Each interval is that of the reference fit, stretched to hold the model's own prediction.
    """

    def __init__(self, model: Served, data: Data, whole: bool) -> None:
        self.model, self.whole = model, whole
        self.w = np.ones(len(data)) if data.w is None else data.w / data.w.max()
        self.w = self.w / self.w.mean()
        self.scale = Scale.of_spread(data.y, self.w)
        y = self.scale.standard(data.y)
        cells = min(round(4 * len(y) ** 0.37), _MOST_CELLS)
        terms: list[CurveTerm | LevelTerm]
        if isinstance(model, AdditiveModel):
            terms = self._additive_terms(model, data, cells)
        else:
            self.units = model.units if isinstance(model, AggregateModel) else model.f.units
            self.sample = self._sorted(self.units.x, data.X.values[0], y)
            terms = [CurveTerm.of(0, self.units.x, self.sample, cells)]
        size = sum(map(len, terms))
        if size > _MOST_COEFFICIENTS:
            raise DataError(
                f"Confidence intervals take at most {_MOST_COEFFICIENTS} levels and knots in all, "
                f"found {size}; merge rare levels, or use kind='prediction'."
            )
        self.reference = Reference(terms, data.X, y, self.w, whole)

    def total(self, X: Table, level: float) -> Array:
        model, f = self.model, self.model.predict(X)
        ends = self.reference.interval(X, level)
        if isinstance(model, AdditiveModel):
            return _holding(self.scale.user(ends), f)
        if self.whole:
            # A class's own band carries the guarantee. The reference guards against a wrong class.
            u = self.units.x.standard(X.values[0])
            for band in self._class_bands(u, level):
                ends = np.column_stack([np.minimum(ends, band)[:, 0], np.maximum(ends, band)[:, 1]])
        bounds = model.bounds if isinstance(model, AggregateModel) else model.f.bounds
        return _holding(self.scale.user(ends).clip(*bounds), f)

    def component(self, X: Table, level: float, at: int) -> Array:
        """The interval for one term of an additive model."""
        assert isinstance(self.model, AdditiveModel)
        term = self.model.terms[at]
        f = term.f(X.values[term.position])
        return _holding(self.scale.unit * self.reference.interval(X, level, at), f)

    def _class_bands(self, u: Array, level: float) -> Iterator[Array]:
        """A band for each class of the model that bounds f' or f''."""
        classes = [list(_limits(*each)) for each in _classes(self.model, len(self.sample))]
        if any(classes):
            windows = Windows(self.sample, level)
            for limits in filter(None, classes):
                each = [
                    windows.bounds(band, L * self.units.x.unit**band.k / self.scale.unit, u)
                    for band, L in limits
                ]
                yield np.column_stack([np.max(each, axis=0)[:, 0], np.min(each, axis=0)[:, 1]])

    def _additive_terms(
        self, model: AdditiveModel, data: Data, cells: int
    ) -> list[CurveTerm | LevelTerm]:
        residuals = data.y - model.predict(data.X)
        cells = max(min(cells, _MOST_CELLS_IN_ALL // len(model.terms)), 8)
        terms: list[CurveTerm | LevelTerm] = []
        for term in model.terms:
            x = data.X.values[term.position]
            if isinstance(term.f, Levels):
                terms.append(LevelTerm(term.position, term.f.codes))
            else:
                scale = term.f.units.x
                sample = self._sorted(scale, x, (residuals + term.f(x)) / self.scale.unit)
                terms.append(CurveTerm.of(term.position, scale, sample, cells))
        return terms

    def _sorted(self, scale: Scale, x: Array, y: Array) -> Sample:
        return sort_rows(scale.standard(x), y, self.w, np.random.default_rng(0))[0]


def _holding(ends: Array, f: Array) -> Array:
    return np.column_stack([np.minimum(ends[:, 0], f), np.maximum(ends[:, 1], f)])


def _classes(model: Served, n: int) -> list[tuple[Shape, Path]]:
    """The model's class, or a blend's best by held-out loss unless a plain smoother does as well.

    Few rows cannot tell the best from the rest, so for them more classes count.
    """
    if isinstance(model, UnivariateModel):
        return [(model.shape, model.search)]
    assert isinstance(model, AggregateModel)
    parts = [p for p in model.candidates if not _is_hybrid(p.candidate)]
    losses = [
        p.search.loss_at_best * (_CLEARLY if type(p.candidate) is Smooth else 1) for p in parts
    ]
    enough = min(losses, default=0.0) * (1 + (50 / n) ** 2)
    return [
        (p.candidate, p.search) for p, loss in zip(parts, losses, strict=True) if loss <= enough
    ]


def _is_hybrid(candidate: Shape | Smooth) -> bool:
    """Whether it is a smoother that can also follow a jump."""
    return type(candidate) is Smooth and candidate != Smooth(candidate.k, ranked=candidate.ranked)


def _limits(shape: Shape, search: Path) -> Iterator[tuple[Band, float]]:
    """The bounds on f' or f'' that a class implies, each with its L in the user's units."""
    for band in _bands(shape):
        if band.k > 2 or (band.relaxed and len(search.best) > 1):
            continue
        L = float(search.best[0]) if band.relaxed else 0.0
        L += _LOOSER * abs(L) * (len(search.loss) > 1)
        yield band, L
        if band.two_sided:
            yield replace(band, sign=-band.sign), L


def _bands(shape: Shape, sign: int = 1) -> Iterator[Band]:
    if type(shape) is Intersection:
        yield from _bands(shape.left, sign)
        yield from _bands(shape.right, sign)
    elif type(shape) is Mirror:
        yield from _bands(shape.base, -sign)
    elif band := band_of(shape):
        yield replace(band, sign=sign)
