"""Intervals for the mean, from a fitted model and its data."""

from collections.abc import Iterator
from functools import cache

import numpy as np
from threadpoolctl import ThreadpoolController

from decomp.arrays import Array
from decomp.data.samples import Sample, Scale, sort_rows
from decomp.data.tables import Data, Table
from decomp.errors import DataError, DecompError
from decomp.inference.multiscale import Windows
from decomp.inference.reference import Reference
from decomp.inference.terms import CurveTerm, LevelTerm
from decomp.models.base import Model
from decomp.models.functions import Levels
from decomp.selection.search import Path
from decomp.shapes.base import Shape
from decomp.shapes.bounds import DerivativeBound
from decomp.shapes.trace import trace
from decomp.shapes.unknown import Units

Limits = list[tuple[DerivativeBound, float]]  # bounds on derivatives, each with its L

_MOST_CELLS, _MOST_CELLS_IN_ALL, _MOST_COEFFICIENTS = 300, 1000, 4000
_LOOSER = 0.5  # a learned L is raised by this share of itself, as held-out loss picks it too low
_VACUOUS = 8.0  # a band this many times the narrowest comes of an L that is chasing a jump

_thread_pools = cache(ThreadpoolController)


class MeanIntervals:
    """Pointwise intervals, or a band for the `whole` curve. All rows have positive weight.

    Each interval is that of the reference fit, stretched to hold the model's own prediction.
    """

    def __init__(self, model: Model, data: Data, whole: bool) -> None:
        self.model, self.whole = model, whole
        self.w = np.ones(len(data)) if data.w is None else data.w / data.w.max()
        self.w = self.w / self.w.mean()
        self.scale = Scale.of_spread(data.y, self.w)
        y = self.scale.standard(data.y)
        cells = min(round(4 * len(y) ** 0.37), _MOST_CELLS)
        terms: list[CurveTerm | LevelTerm]
        if model.curve is None:
            terms = self._additive_terms(model, data, cells)
        else:
            self.units = model.curve.units
            self.sample = self._sorted(self.units.x, data.X.values[0], y)
            terms = [CurveTerm.of(0, self.units.x, self.sample, cells)]
        size = sum(map(len, terms))
        if size > _MOST_COEFFICIENTS:
            raise DataError(
                f"Confidence intervals take at most {_MOST_COEFFICIENTS} levels and knots in all, "
                f"found {size}; merge rare levels, or use kind='prediction'."
            )
        # NumPy and SciPy each bring a pool of threads, and taking turns makes the two fight.
        with _thread_pools().limit(limits=1, user_api="blas"):
            self.reference = Reference(terms, data.X, y, self.w, whole)

    def total(self, X: Table, level: float) -> Array:
        model, f = self.model, self.model.predict(X)
        ends = self.reference.interval(X, level)
        if model.curve is None:
            return _holding(self.scale.user(ends), f)
        if self.whole:
            # A class's own band carries the guarantee. The reference guards against a wrong class.
            for band in self._class_bands(self.units.x.standard(X.values[0]), level):
                ends = np.column_stack([np.minimum(ends, band)[:, 0], np.maximum(ends, band)[:, 1]])
        return _holding(self.scale.user(ends).clip(*model.curve.bounds), f)

    def component(self, X: Table, level: float, at: int) -> Array:
        """The interval for one term of an additive model."""
        term = self.model.leading.terms[at]
        f = term.f(X.values[term.position])
        return _holding(self.scale.unit * self.reference.interval(X, level, at), f)

    def _class_bands(self, u: Array, level: float) -> list[Array]:
        """The band of the best class by held-out loss; with few rows, of those near it too."""
        classes, x = _classes(self.model), self.sample.x
        if not classes:
            return []
        windows = cache(lambda level: Windows(self.sample, level))

        def band(limits: Limits, at: Array, level: float = 0.95) -> Array:
            each = [
                windows(level).bounds(own, L * self.units.x.unit**own.k / self.scale.unit, at)
                for own, L in limits
            ]
            return np.column_stack([np.max(each, axis=0)[:, 0], np.min(each, axis=0)[:, 1]])

        # Between the rows: at them, even a vast L gives a narrow band.
        probes = np.quantile(windows(0.95).x, (np.arange(53) + 0.37) / 53)
        widths = [np.median(np.ptp(band(limits, probes), axis=1)) for limits, _ in classes]
        classes = [c for c, w in zip(classes, widths, strict=True) if w <= _VACUOUS * min(widths)]
        enough = min(loss for _, loss in classes) * (1 + (50 / len(x)) ** 2)
        return [band(limits, u, level) for limits, loss in classes if loss <= enough]

    def _additive_terms(self, model: Model, data: Data, cells: int) -> list[CurveTerm | LevelTerm]:
        residuals = data.y - model.predict(data.X)
        cells = max(min(cells, _MOST_CELLS_IN_ALL // len(model.leading.terms)), 8)
        terms: list[CurveTerm | LevelTerm] = []
        for term in model.leading.terms:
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


def _classes(model: Model) -> list[tuple[Limits, float]]:
    """Each class of the model that bounds f' or f'', with its held-out loss in a blend."""
    terms = [own.terms[0] for _, own in model.sums if own.terms[0].method == "class"]
    found = [(t.shape, t.search, t.search.loss_at_best if terms[1:] else 0.0) for t in terms]
    return [(own, loss) for shape, search, loss in found if (own := list(_limits(shape, search)))]


def _limits(shape: Shape, search: Path) -> Iterator[tuple[DerivativeBound, float]]:
    """The bounds on f' or f'' that a class implies, each with its L in the user's units."""
    try:
        bounds = trace(shape, np.linspace(0, 1, 9), Units()).derivative_bounds
    except DecompError:
        return
    for band in bounds:
        if band.k > 2 or (band.relaxed and len(search.best) > 1):
            continue
        L = float(band.at(search.best))
        yield band, L + _LOOSER * abs(L) * (len(search.loss) > 1)
