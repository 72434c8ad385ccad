"""The summary and the figure of a sum of terms, with their inference."""

from contextlib import suppress
from typing import TYPE_CHECKING

import numpy as np

from decomp.arrays import Array
from decomp.data.tables import Data, Table
from decomp.errors import DataError, ShapeError
from decomp.estimators.intervals import IntervalPredictor, one_thread
from decomp.inference import report
from decomp.models.bundle import Bundle
from decomp.models.sum import Sum
from decomp.summary import Summary

if TYPE_CHECKING:
    from matplotlib.figure import Figure


class TermPredictor(IntervalPredictor):
    """An estimator whose model is a sum of terms, or a blend or a bundle of those."""

    def summary(self) -> Summary:
        """What was fitted and how it does. It prints as text, and as a table in a notebook.

        A sum has a line for each term, the most important first: the standard deviation `sd` of its
        component, its effective degrees of freedom, and the p-value for its being zero.
        """
        summary, model = super().summary(), self.model_
        first = model.models[0] if isinstance(model, Bundle) else model
        facts, parts, coefficients = dict(summary.facts), summary.parts, None
        if not isinstance(model, Bundle):
            posterior = None
            with suppress(DataError, ShapeError), one_thread():  # too few rows, or too many terms
                posterior, coefficients = self._posterior(), self.coefficients()
                if isinstance(model, Sum) and parts is not None:
                    parts = report.with_tests(parts, coefficients, posterior)
            facts |= report.fit_facts(model, self.data_, self.loss_, posterior)
        facts |= report.dependence_facts(first.leading.rows) | report.advice(model)
        return Summary(facts, parts, coefficients)

    def plot(
        self, interval: str | None = "auto", level: float = 0.95, *, residuals: bool = False
    ) -> "Figure":
        """Draw the data and the fit, or each term of a sum; or the fit's diagnostics.

        Parameters
        ----------
        interval : {"auto", "confidence", "simultaneous", "prediction", "diagnostics"} or None
            The kind of `predict_interval` to shade. "auto" is "confidence" if the model has one.
            "diagnostics" draws the residuals against the fit, their QQ plot and their
            autocorrelation.
        level : float
            The interval's probability of covering.
        residuals : bool
            Draw each term of a sum over its partial residuals.
        """
        from decomp.plotting.choose import plot_model  # matplotlib is slow to import
        from decomp.plotting.diagnostics import plot_diagnostics
        from decomp.plotting.intervals import Shading

        model, kind = self._fitted(), "confidence" if interval == "auto" else interval
        if kind == "diagnostics":
            return plot_diagnostics(self._single("Diagnostics are"), self.loss_)
        if kind is None:
            return plot_model(model, self.data_, self.loss_, None, residuals)
        self._require_served(level, kind)
        if kind == "prediction" and (model.curve is None or len(self.data_.X.columns) > 1):
            raise ShapeError(
                "This figure has no curve of y to draw a prediction interval around; use "
                "predict_interval(X, kind='prediction')."
            )

        def ends(X: Table, name: str | None) -> Array:
            return self._interval(Data(X, np.zeros(len(X))), level, kind, name)

        shading: Shading | None = Shading(ends, f"{100 * level:g}% {kind}")
        if interval == "auto":
            try:
                self._each_posterior()
            except (DataError, ShapeError):
                shading = None
        return plot_model(model, self.data_, self.loss_, shading, residuals)
