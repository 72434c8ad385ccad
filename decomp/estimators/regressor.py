"""The regression estimator."""

from typing import TYPE_CHECKING, Any, Self

from sklearn.base import RegressorMixin

from decomp.arrays import Array
from decomp.data.tables import read_data
from decomp.estimators.base import ShapeEstimator
from decomp.losses import read_loss
from decomp.models.choose import fit_model
from decomp.settings import fitting

if TYPE_CHECKING:
    from matplotlib.figure import Figure


class ShapeRegressor(RegressorMixin, ShapeEstimator):
    """Regression in a class of functions, with its L chosen on held-out data.

    Parameters
    ----------
    shape : Shape, list of Shape, or sum of terms, optional
        One class gives a member of that class. A list is combined by held-out predictions. A sum
        such as ``F(1).on("age") + C(2).on("dose")`` is an additive model. By default the order,
        direction and L are all learned, for each column.
    loss : str or Loss
        "squared", "absolute", "huber", "poisson", ``Quantile(q)``, or your own.
    cv : int, "half" or splitter
        A count of folds, dealt along sorted x; one random half split; or any scikit-learn
        splitter, which sees the rows in your order.
    refit : bool
        Fit all rows at the chosen L. Otherwise, average the fits on the training parts.
    selector : {"mean", "median_of_means"}
        How held-out losses pick L. The second withstands heavy tails.
    solver : {"auto", "clarabel", "osqp"}
        "auto" takes an exact kernel where there is one, and searches L on binned rows. A named
        solver gets the full cvxpy problem.
    extrapolate : {"auto", "constant", "linear", "raise"}
        What to predict outside the data. "auto" keeps a declared shape (constant for a monotone
        class, linear for a convex one) and holds the end value of a relaxed class.
    random_state : int, RandomState or None
        Seeds the half split and the order of tied rows.
    n_jobs : int, optional
        Threads. Results do not depend on it.
    progress : bool
        Show a progress bar once a fit has taken two seconds.

    Attributes
    ----------
    L_ : float
        The chosen L, in the data's units; 0 for a class without one. A class with several gives an
        array, and a model with several candidates or terms a Series.
    path_ : DataFrame
        Each `L` that was tried, and its mean held-out `loss`.

    Examples
    --------
    >>> import numpy as np
    >>> from decomp import F, ShapeRegressor
    >>> rng = np.random.default_rng(0)
    >>> x = rng.uniform(0, 1, 2000)
    >>> y = (x > 0.5) - 2 * x + rng.normal(0, 0.05, 2000)
    >>> model = ShapeRegressor(F(1)).fit(x, y)
    >>> round(model.L_, 1)
    2.0
    >>> model.predict([0.3, 0.7]).round(1)
    array([-0.6, -0.4])
    """

    def __init__(
        self,
        shape: Any = None,
        *,
        loss: Any = "squared",
        cv: Any = 5,
        refit: bool = True,
        selector: str = "mean",
        solver: str = "auto",
        extrapolate: str = "auto",
        random_state: Any = 0,
        n_jobs: int | None = None,
        progress: bool = True,
    ) -> None:
        self.shape = shape
        self.loss = loss
        self.cv = cv
        self.refit = refit
        self.selector = selector
        self.solver = solver
        self.extrapolate = extrapolate
        self.random_state = random_state
        self.n_jobs = n_jobs
        self.progress = progress

    def fit(self, X: Any, y: Any, sample_weight: Any = None, groups: Any = None) -> Self:
        """Fit the model.

        Parameters
        ----------
        X : array, Series or DataFrame of shape (n,) or (n, d)
            Numbers, dates or durations, from NumPy, pandas or polars.
        y : array of shape (n,)
        sample_weight : array of shape (n,), optional
            Non-negative. Only their ratios matter.
        groups : array of shape (n,), optional
            Passed to a `cv` splitter.
        """
        with fitting({**vars(self), "loss": read_loss(self.loss)}) as settings:
            data = read_data(X, y, sample_weight, groups)
            self._keep(fit_model(self.shape, data, settings), data)
        return self

    def predict(self, X: Any) -> Array:
        """The fitted function at each row of X."""
        return self._fitted().predict(self._read(X))

    def plot(self) -> "Figure":
        """Draw the data and the fit, its parts, and the held-out loss against L."""
        from decomp.plotting.choose import plot_model  # matplotlib is slow to import

        return plot_model(self._fitted(), self.data_)
