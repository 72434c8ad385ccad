"""What the estimators share."""

from typing import Any

import numpy as np
import pandas as pd
from sklearn.base import BaseEstimator
from sklearn.exceptions import NotFittedError

from decomp.data.tables import Data, Table
from decomp.models.base import Model
from decomp.summary import Summary


class ShapeEstimator(BaseEstimator):
    """Holds a fitted `model_`, and the `data_` that plots and intervals need."""

    model_: Model
    data_: Data

    @property
    def L_(self) -> Any:
        """The chosen L, in the data's units."""
        return self._fitted().L

    @property
    def tuned_(self) -> pd.Series:
        """Each constant that was tuned or fixed, by name, in the data's units."""
        return self._fitted().tuned

    @property
    def path_(self) -> pd.DataFrame:
        """Each L that was tried, and its mean held-out `loss`."""
        return self._fitted().path

    @property
    def fold_losses_(self) -> pd.DataFrame:
        """For each row of `path_`, the mean held-out loss in each fold. For one class only."""
        sums = self._fitted().sums
        if len(sums) != 1 or not sums[0][1].alone:
            raise AttributeError("fold_losses_ is kept for a model of one class; see path_.")
        return pd.DataFrame(sums[0][1].terms[0].search.folds).rename_axis(columns="fold")

    def components(self, X: Any) -> pd.DataFrame:
        """The fit and its parts at each row of X.

        Returns
        -------
        DataFrame
            For one class: `f`, `g` and `polynomial`, with ``f = g - polynomial``. For other
            models: a column for each candidate or term.
        """
        parts = self._fitted().components(self._read(X))
        return parts.set_axis(X.index) if isinstance(X, pd.Series | pd.DataFrame) else parts

    def summary(self) -> Summary:
        """What was fitted and how it does. It prints as text, and as a table in a notebook."""
        model = self._fitted()
        return Summary({"rows": len(self.data_), **model.facts()}, model.parts())

    def _keep(self, model: Model, data: Data) -> None:
        """Store a finished fit. Nothing is stored earlier, so a failed fit changes nothing."""
        self.model_, self.data_, self.n_features_in_ = model, data, len(data.X.columns)
        self.__dict__.pop("feature_names_in_", None)
        if data.X.named:
            self.feature_names_in_ = np.array(data.X.names, dtype=object)

    def _fitted(self) -> Model:
        if not hasattr(self, "model_"):
            raise NotFittedError(f"This {type(self).__name__} is not fitted yet; call fit first.")
        return self.model_

    def _read(self, X: Any) -> Table:
        self._fitted()
        table = self.data_.X.like(X, type(self).__name__)
        self.model_.require_known(table)
        return table
