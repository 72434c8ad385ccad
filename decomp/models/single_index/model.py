"""Fitting a single-index model, and the result."""

from dataclasses import dataclass, replace
from numbers import Integral
from typing import Any

import numpy as np
import pandas as pd
from scipy.stats import rankdata

from decomp.arrays import Array
from decomp.data.columns import Column
from decomp.data.samples import Scale
from decomp.data.tables import Data, Table
from decomp.errors import DataError
from decomp.losses import Quantile
from decomp.models.base import Model
from decomp.models.blend import Blend
from decomp.models.fit import fit_model
from decomp.models.quantiles import fit_quantiles
from decomp.models.rows import Rows
from decomp.models.single_index.direction import best_direction
from decomp.models.terms import one_column_shapes
from decomp.models.wrapped import Wrapped
from decomp.settings import Settings

MOST_COLUMNS = 200


@dataclass(frozen=True)
class SingleIndexModel(Wrapped):
    """The `inner` link at ``X @ coef``. `reach` is each column's sd times its `coef`."""

    coef: pd.Series
    reach: Array

    def index(self, X: Table) -> Table:
        return _index(X, self.coef.to_numpy())

    def require_known(self, X: Table) -> None:
        X.require_known()

    def predict(self, X: Table) -> Array:
        return self.inner.predict(self.index(X))

    def components(self, X: Table) -> pd.DataFrame:
        index = self.index(X)
        parts = self.inner.components(index)
        parts.insert(0, ("index", "") if parts.columns.nlevels > 1 else "index", index.values[0])
        return parts

    def facts(self) -> dict[str, Any]:
        link = {"link" if k == "model" else k: fact for k, fact in self.inner.facts().items()}
        return {"model": "single index", **link}

    def parts(self) -> pd.DataFrame:
        columns = {"column": self.coef.index, "coef": self.coef.array, "coef x sd": self.reach}
        return pd.DataFrame(columns)


def fit_single_index(shape: Any, data: Data, settings: Settings) -> SingleIndexModel:
    one_column_shapes(shape, "The link is a function of one index")
    if len(data.X.columns) > MOST_COLUMNS:
        raise DataError(
            f"A single index takes at most {MOST_COLUMNS} columns, found {len(data.X.columns)}; "
            "select some first, or use the additive model, ShapeRegressor()."
        )
    for column in data.X.columns:
        if column.kind == "categories":
            raise DataError(
                f"{column.name!r} holds text or categories, which an index cannot weigh; encode "
                "it with pandas.get_dummies, or use the additive model, ShapeRegressor()."
            )
    loss = settings.loss
    levels = loss.q if isinstance(loss, Quantile) and np.ndim(loss.q) else None
    if levels is not None:  # they share the index of the most central one
        settings = replace(settings, loss=Quantile(min(levels, key=lambda q: abs(q - 0.5))))
    rows = Rows.of(data, settings)
    coef, spread = _coefficients(rows)
    # Neighbours along the index share no noise, unless the index is all but time itself.
    timed = rows.time_position is not None and len(rows) > 2 and spread[rows.time_position] > 0
    along = timed and _is_time(rows, _index(rows.data.X, coef))
    settings = replace(settings, correlation="auto" if along else None)

    def link(coef: Array) -> Model:
        return fit_model(shape, replace(data, X=_index(data.X, coef)), settings)

    model = link(coef)
    if timed and not along and data.groups is None:
        clustered = _in_time_blocks(rows, model, _index(rows.data.X, coef))
        if clustered is not None and isinstance(settings.cv, str | Integral):
            data = clustered
            model = link(coef)
    if any(term.stage for _, own in model.sums for term in own.terms) or isinstance(
        shape, list | tuple
    ):
        flipped = link(0.0 - coef)  # a class such as C(1) suits only one of the two signs
        own, other = _loss(model, rows, coef), _loss(flipped, rows, -coef)
        if other < own - 1e-6 * abs(own):
            model, coef = flipped, 0.0 - coef
    if levels is not None:
        indexed = replace(data, X=_index(data.X, coef))
        model = fit_quantiles(shape, indexed, replace(settings, loss=loss), levels)
    return SingleIndexModel(model, pd.Series(coef, data.X.names), coef * spread)


def _coefficients(rows: Rows) -> tuple[Array, Array]:
    """The direction in the user's units, with its strongest column positive; each column's sd."""
    values, w = rows.data.X.values, rows.w
    spread = np.array([rows.moments(x)[1] for x in values])
    if not spread.any():
        return np.eye(len(values))[0], spread
    varied = np.flatnonzero(spread)
    U = np.column_stack([Scale.of_spread(values[j], w).standard(values[j]) for j in varied])
    standard = best_direction(U, rows.y, w, rows.loss, rows.settings.rng())
    coef = np.zeros(len(values))
    coef[varied] = standard / spread[varied] * np.sign(standard[np.argmax(np.abs(standard))])
    coef /= np.abs(coef).max()
    return coef / np.linalg.norm(coef), spread


def _is_time(rows: Rows, index: Table) -> bool:
    assert rows.time_position is not None
    ranks = rankdata([index.values[0], rows.column(rows.time_position)], axis=1)
    return bool(abs(np.corrcoef(ranks)[0, 1]) > 0.99)


def _in_time_blocks(rows: Rows, link: Model, index: Table) -> Data | None:
    """The data with stretches of time as groups, if the noise is correlated in time."""
    assert rows.time_position is not None
    # The link may have followed such noise, so only its slow part is taken out.
    slow = np.vander(rankdata(index.values[0]) / len(rows) - 0.5, 8)
    f = slow @ np.linalg.lstsq(slow, rows.scale.standard(link.predict(index)))[0]
    residuals = rows.y - (f if rows.loss.shifts else rows.loss.inverse_link(f))
    clusters = replace(rows, series=residuals).dependence.clusters()
    if clusters is None:
        return None
    times, first = np.unique(rows.column(rows.time_position), return_index=True)
    at = np.searchsorted(times, rows.given.X.values[rows.time_position]).clip(max=len(times) - 1)
    return replace(rows.given, groups=np.unique(clusters[first][at], return_inverse=True)[1])


def _index(X: Table, coef: Array) -> Table:
    index = np.zeros(len(X))
    for b, x in zip(coef, X.values, strict=True):
        index += b * x
    return Table((Column("index"),), (index,))


def _loss(link: Model, rows: Rows, coef: Array) -> float:
    """The least held-out loss if one was measured, and otherwise the training loss."""
    if isinstance(link, Blend) and link.measured:
        return float(link.losses.min())
    if not isinstance(link, Blend) and len(link.path):
        return float(link.path["loss"].min())
    f = rows.scale.standard(link.predict(_index(rows.data.X, coef)))
    return float(np.average(rows.loss.score(rows.y, f), weights=rows.w))
