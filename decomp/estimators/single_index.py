"""The single-index estimator."""

from typing import TYPE_CHECKING, Any, Self, cast

import pandas as pd
from sklearn.base import RegressorMixin

from decomp.arrays import Array
from decomp.data.tables import Data, read_data
from decomp.estimators.intervals import IntervalPredictor, require_level
from decomp.inference.effects import with_intervals
from decomp.inference.index import IndexPosterior
from decomp.inference.posterior import Posterior
from decomp.losses import read_loss
from decomp.losses.explained import explained
from decomp.models.base import Model
from decomp.models.single_index import SingleIndexModel, fit_single_index
from decomp.settings import Settings, fitting

if TYPE_CHECKING:
    from matplotlib.figure import Figure


class SingleIndexRegressor(RegressorMixin, IntervalPredictor):
    """Regression on ``f(X @ coef_)``, with the link f in a class.

    Parameters
    ----------
    shape : Shape or list of Shape, optional
        The class of the link. By default it is learned, as in `ShapeRegressor`.
    loss : str or Loss
        As in `ShapeRegressor`. The direction and the link both minimise it. Several quantiles share
        the index of the one nearest the median.
    correlation : "auto", None or a column
        Where to look for noise that is correlated between neighbouring rows; "auto" looks along a
        date column. If there is any, the link is tuned with stretches of time as groups.
    cv, refit, selector, solver, extrapolate, n_jobs, progress
        As in `ShapeRegressor`. They apply to the link; the direction uses all rows.
    random_state : int, RandomState or None
        Seeds the search for a starting direction, too.

    Attributes
    ----------
    coef_ : ndarray of shape (d,)
        The direction, of length 1 in the data's units. Its sign is the one that suits the class;
        if both do, the strongest column is positive.
    L_, path_
        Those of the link, in units of the index.

    Examples
    --------
    >>> import numpy as np
    >>> from decomp import SingleIndexRegressor
    >>> X = np.random.default_rng(0).normal(size=(500, 2))
    >>> SingleIndexRegressor().fit(X, np.cos(2 * X @ [0.8, -0.6])).coef_.round(2)
    array([ 0.8, -0.6])
    """

    def __init__(
        self,
        shape: Any = None,
        *,
        loss: Any = "squared",
        cv: Any = 5,
        correlation: Any = "auto",
        refit: bool = True,
        selector: Any = "mean",
        solver: str = "auto",
        extrapolate: str = "auto",
        random_state: Any = 0,
        n_jobs: int | None = None,
        progress: bool = True,
    ) -> None:
        self.shape = shape
        self.loss = loss
        self.cv = cv
        self.correlation = correlation
        self.refit = refit
        self.selector = selector
        self.solver = solver
        self.extrapolate = extrapolate
        self.random_state = random_state
        self.n_jobs = n_jobs
        self.progress = progress

    @property
    def coef_(self) -> Array:
        """The direction of the index."""
        return cast(SingleIndexModel, self._fitted()).coef.to_numpy(copy=True)

    def fit(self, X: Any, y: Any, sample_weight: Any = None, groups: Any = None) -> Self:
        """Fit the direction, then the link. The arguments are those of `ShapeRegressor.fit`."""
        loss, data = read_loss(self.loss), read_data(X, y, sample_weight, groups)
        data.X.require_known()
        loss = self._settle(loss, data)
        with fitting({**vars(self), "loss": loss}) as settings:
            self._keep(fit_single_index(self.shape, data, settings), data)
        self.loss_ = loss
        return self

    def predict(self, X: Any) -> Array:
        """The link at each row's index, in the units of y."""
        f = self._link(X)
        return self.loss_.inverse_link(f)

    def score(self, X: Any, y: Any, sample_weight: Any = None) -> float:
        """The share of the model's own loss that it explains; for squared loss, R squared."""
        data = read_data(X, y, sample_weight, table=self._read(X))
        return explained(self.loss_, data, self._link(X))

    def coefficients(self, level: float = 0.95) -> pd.DataFrame:
        """`coef_` by column, with a robust `std_error`, an interval and a `p_value` for each."""
        require_level(level)

        def read(posterior: Posterior) -> pd.DataFrame:
            errors = cast(IndexPosterior, posterior).errors
            rows = zip(self.data_.X.names, self.coef_, errors, strict=True)
            return with_intervals(rows, posterior, level)

        return self._table(read)

    def plot(self) -> "Figure":
        """Draw the data and the link along the index, and each column's part in the index."""
        from decomp.plotting.single_index import plot_single_index  # matplotlib is slow to import

        return plot_single_index(cast(SingleIndexModel, self._fitted()), self.data_, self.loss_)

    def _posterior_of(self, model: Model) -> Posterior:
        return IndexPosterior(model, cast(SingleIndexModel, self.model_), self.data_.X)

    def _refit(self, data: Data, settings: Settings) -> Model:
        return fit_single_index(self.shape, data, settings)

    def __sklearn_tags__(self) -> Any:
        tags = super().__sklearn_tags__()
        tags.input_tags.allow_nan = False
        return tags
