"""Fitting a single-index model, and the result."""

from dataclasses import dataclass, replace
from typing import Any

import numpy as np
import pandas as pd

from decomp.arrays import Array
from decomp.data.columns import Column
from decomp.data.samples import Scale
from decomp.data.tables import Data, Table
from decomp.errors import DataError, ShapeError
from decomp.models.base import Model
from decomp.models.fit import fit_model
from decomp.models.rows import Rows
from decomp.models.single_index.direction import best_direction
from decomp.settings import Settings
from decomp.shapes.sums import Additive

MOST_COLUMNS = 200


@dataclass(frozen=True)
class SingleIndexModel(Model):
    """The `link` at ``X @ coef``. `reach` is each column's standard deviation times its `coef`."""

    coef: pd.Series
    reach: Array
    link: Model

    @property
    def L(self) -> Any:
        return self.link.L

    @property
    def tuned(self) -> pd.Series:
        return self.link.tuned

    @property
    def path(self) -> pd.DataFrame:
        return self.link.path

    def index(self, X: Table) -> Table:
        return _index(X, self.coef.to_numpy())

    def predict(self, X: Table) -> Array:
        return self.link.predict(self.index(X))

    def components(self, X: Table) -> pd.DataFrame:
        index = self.index(X)
        return pd.DataFrame({"index": index.values[0]}).join(self.link.components(index))

    def facts(self) -> dict[str, Any]:
        link = {"link" if k == "model" else k: fact for k, fact in self.link.facts().items()}
        return {"model": "single index", **link}

    def parts(self) -> pd.DataFrame:
        columns = {"column": self.coef.index, "coef": self.coef.array, "coef x sd": self.reach}
        return pd.DataFrame(columns)


def fit_single_index(shape: Any, data: Data, settings: Settings) -> SingleIndexModel:
    if isinstance(shape, Additive) or getattr(shape, "joint", False):
        raise ShapeError(f"The link is a function of one index, such as F(2); found {shape!r}.")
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
    coef, spread = _coefficients(Rows.of(data, settings))

    def along(coef: Array) -> SingleIndexModel:
        link = fit_model(shape, replace(data, X=_index(data.X, coef)), settings)
        return SingleIndexModel(pd.Series(coef, data.X.names), coef * spread, link)

    model = along(coef)
    if shape is None:
        return model
    # A class such as C(1) suits only one of the two signs.
    flipped = along(0.0 - coef)
    return flipped if _loss(flipped, data) < (1 - 1e-6) * _loss(model, data) else model


def _coefficients(rows: Rows) -> tuple[Array, Array]:
    """The direction in the user's units, with its strongest column positive; each column's sd."""
    values, w = rows.data.X.values, rows.w
    scales = [Scale.of_spread(x, w) for x in values]
    spread = np.array(
        [scale.unit * bool(np.ptp(x)) for scale, x in zip(scales, values, strict=True)]
    )
    if not spread.any():
        return np.eye(len(values))[0], spread
    varied = np.flatnonzero(spread)
    U = np.column_stack([scales[j].standard(values[j]) for j in varied])
    variances, axes = np.linalg.eigh(U.T @ (U * w[:, None]) / len(w))
    kept = variances > 1e-10
    whiten = axes[:, kept] / np.sqrt(variances[kept])
    if kept.all():
        whiten = whiten @ axes.T  # unlike the axes, this does not jump when the data are rounded
    standard = whiten @ best_direction(U @ whiten, rows.y, w, rows.settings.rng())
    coef = np.zeros(len(values))
    coef[varied] = standard / spread[varied] * np.sign(standard[np.argmax(np.abs(standard))])
    coef /= np.abs(coef).max()
    return coef / np.linalg.norm(coef), spread


def _index(X: Table, coef: Array) -> Table:
    index = np.zeros(len(X))
    for b, x in zip(coef, X.values, strict=True):
        index += b * x
    return Table((Column("index"),), (index,))


def _loss(model: SingleIndexModel, data: Data) -> float:
    """The least held-out loss if there was a search, and otherwise the training loss."""
    if len(model.path):
        return float(model.path["loss"].min())
    data = data if data.w is None else data.take(data.w > 0)
    return float(np.average((data.y - model.predict(data.X)) ** 2, weights=data.w))
