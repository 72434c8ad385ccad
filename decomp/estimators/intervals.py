"""Intervals around a regression."""

from dataclasses import replace
from numbers import Integral, Real
from typing import TYPE_CHECKING, Any

import numpy as np

from decomp.arrays import Array
from decomp.data.tables import Data, Table
from decomp.errors import DataError, ShapeError
from decomp.estimators.predictor import Predictor
from decomp.inference.conformal import Predict, conformal_interval
from decomp.inference.mean import MeanIntervals
from decomp.losses import Squared, Tweedie
from decomp.models.bundle import Bundle
from decomp.models.fit import fit_model
from decomp.settings import fitting

if TYPE_CHECKING:
    from matplotlib.figure import Figure

KINDS = ("confidence", "simultaneous", "prediction")


class IntervalPredictor(Predictor):
    """Adds `predict_interval`, and draws it."""

    def predict_interval(
        self, X: Any, level: float = 0.95, kind: str = "confidence", *, term: Any = None
    ) -> Array:
        """An interval at each row of X. The rows of the fit must be independent.

        Parameters
        ----------
        X : array, Series or DataFrame
        level : float
            The probability of covering, between 0 and 1.
        kind : {"confidence", "simultaneous", "prediction"}
            "confidence" is for the mean, and holds its level on average over x. "simultaneous" is
            a band for the whole curve of one column. Both need squared loss. "prediction" is for
            a new y; it serves any model, and refits it five times.
        term : str or int, optional
            A column of an additive model, for the confidence interval of its centred component.
            X may then be that column alone.

        Returns
        -------
        ndarray of shape (n, 2)
            Lower and upper ends. A band is infinite where its class and the data set no bound.

        Examples
        --------
        >>> import numpy as np
        >>> from decomp import F, ShapeRegressor
        >>> rng = np.random.default_rng(0)
        >>> x = rng.uniform(0, 1, 2000)
        >>> model = ShapeRegressor(F(1)).fit(x, (x > 0.5) + rng.normal(0, 0.1, 2000))
        >>> model.predict_interval([0.75]).round(1)
        array([[1., 1.]])
        >>> model.predict_interval([0.75], kind="prediction").round(1)
        array([[0.8, 1.2]])
        """
        table = self._read(X) if term is None else self._read_for(term, X)
        self._require_served(level, kind)
        if not len(table):
            return np.empty((0, 2))
        if term is None:
            return self._interval(table, level, kind)
        model = self.model_
        if model.leading.alone or kind != "confidence":
            raise ValueError("term= is for kind='confidence' in an additive model.")
        positions = [own.position for own in model.leading.terms]
        if table.position(term) not in positions:
            names = [own.name for own in model.leading.terms]
            raise DataError(f"The model has no term for {term!r}; its terms are {names}.")
        intervals = MeanIntervals(model, self._rows(), whole=False)
        return intervals.component(table, level, positions.index(table.position(term)))

    def plot(self, interval: str | None = "auto", level: float = 0.95) -> "Figure":
        """Draw the data and the fit, its parts, and the held-out loss against L.

        Parameters
        ----------
        interval : {"auto", "confidence", "simultaneous", "prediction"} or None
            The kind of `predict_interval` to shade. "auto" is "confidence" if the model has one.
        level : float
            Its probability of covering.
        """
        from decomp.plotting.intervals import shade_fit, shade_terms  # matplotlib is slow to import

        model, kind = self._fitted(), "confidence" if interval == "auto" else interval
        if kind is None:
            return super().plot()
        require_level(level)
        try:
            self._require_served(level, kind)
            additive = model.curve is None
            if kind == "prediction" and (additive or len(self.data_.X.columns) > 1):
                raise ShapeError(
                    "This figure has no curve of y to draw a prediction interval around; use "
                    "predict_interval(X, kind='prediction')."
                )
            mean = None if kind == "prediction" else self._mean_intervals(kind)
        except (DataError, ShapeError):
            if interval != "auto":
                raise
            return super().plot()
        figure, label = super().plot(), f"{100 * level:g}% {kind}"
        if mean and additive:
            shade_terms(
                figure, model.leading, self._rows(), lambda X, j: mean.component(X, level, j), label
            )
        elif mean:
            shade_fit(figure, self.data_, lambda X: mean.total(X, level), label)
        else:
            shade_fit(figure, self.data_, lambda X: self._interval(X, level, kind), label)
        return figure

    def _read_for(self, term: Any, X: Any) -> Table:
        """A component depends on its own column alone, so X may be just that."""
        self._fitted()
        known = self.data_.X
        if isinstance(X, dict) or np.shape(X)[1:] not in ((), (1,)):
            return self._read(X)
        own = Table((known.columns[known.position(term)],), (), known.named).like(X)
        own.require_known()
        return Table(known.columns, own.values * len(known.columns), known.named)

    def _interval(self, X: Table, level: float, kind: str) -> Array:
        order, ends = np.argsort(X.values[0]), np.empty((len(X), 2))
        if kind == "prediction":
            ends[order] = self._prediction_interval(X.take(order), level)
        else:
            ends[order] = self._mean_intervals(kind).total(X.take(order), level)
        return ends

    def _prediction_interval(self, X: Table, level: float) -> Array:
        self.model_.predict(X)  # refuses what the model itself would
        with fitting({**vars(self), "loss": self.loss_}) as settings:
            # A splitter is for all the rows, and a fold's range is narrower than the model's.
            inner = replace(
                settings,
                cv=settings.cv if isinstance(settings.cv, Integral | str) else 5,
                extrapolate=settings.extrapolate.replace("raise", "auto"),
                n_jobs=None,
            )

            def fit(data: Data) -> Predict:
                model = fit_model(self.shape, data, inner)
                return lambda rows: self.loss_.inverse_link(model.predict(rows))

            categorical = self.model_.categorical
            ends = conformal_interval(fit, self._rows(), X, level, categorical, settings)
        return ends.clip(min=0) if isinstance(self.loss_, Tweedie) else ends

    def _mean_intervals(self, kind: str) -> MeanIntervals:
        return MeanIntervals(self.model_, self._rows(), kind == "simultaneous")

    def _rows(self) -> Data:
        data = self.data_
        order = np.argsort(data.X.values[0])  # every lookup by x is far quicker in order
        return data.take(order if data.w is None else order[data.w[order] > 0])

    def _require_served(self, level: float, kind: str) -> None:
        require_level(level)
        if kind not in KINDS:
            raise ValueError(f"kind must be one of {list(KINDS)}, found {kind!r}.")
        model, groups = self.model_, self.data_.groups
        if groups is not None and len(np.unique(groups)) < len(groups):
            raise DataError(
                "The fit was given groups, so its rows are not independent, and intervals would be "
                "too narrow. Fit one row per group, such as its mean."
            )
        if isinstance(model, Bundle):
            raise ShapeError(
                "A fit of several quantiles has no one curve to put an interval around; fit one "
                "quantile, or use predict, whose outer columns already form a range."
            )
        if kind == "prediction":
            return
        if type(self.loss_) is not Squared:
            raise ShapeError(
                f"kind={kind!r} bounds the mean by least squares, so it is not valid around a fit "
                "under another loss; use kind='prediction', or loss='squared'."
            )
        if any(t.placed.by or t.placed.positions[1:] or t.shape.joint for t in model.leading.terms):
            raise ShapeError(
                f"kind={kind!r} cannot bound the bias of a joint class of several columns; use "
                "kind='prediction', or an additive model."
            )
        if kind == "simultaneous" and model.curve is None:
            raise ShapeError(
                "A simultaneous band is for a curve of one column, and this model is additive; use "
                "kind='confidence'."
            )


def require_level(level: Any) -> None:
    if not isinstance(level, Real) or not 0 < float(level) < 1:
        raise ValueError(f"level must lie between 0 and 1, such as 0.95, found {level!r}.")
