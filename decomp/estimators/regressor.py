"""The regression estimator."""

from typing import Any, Self

import numpy as np
from sklearn.base import RegressorMixin

from decomp.arrays import Array
from decomp.data.exposure import per_exposure, read_exposure
from decomp.data.tables import read_data
from decomp.errors import DataError
from decomp.estimators.intervals import require_counts
from decomp.estimators.reports import TermPredictor
from decomp.losses import Quantile, read_loss
from decomp.losses.explained import explained
from decomp.models.base import Model
from decomp.models.fit import fit_model
from decomp.models.quantiles import fit_quantiles
from decomp.settings import fitting


class ShapeRegressor(RegressorMixin, TermPredictor):
    """Regression with a free shape, a known shape, or a sum of terms.

    Parameters
    ----------
    shape : Shape, sum of terms, or list of either, optional
        The default, ``Auto()``, learns a curve for each column, and which pairs interact. A class
        such as ``F(1)`` gives a member of that class, and ``Auto() & C(1)`` a smooth one. A sum
        such as ``Smooth().on("age") + C(2).on("dose")`` has a shape for each term. A list gives a
        mean of its fits, weighted by their held-out predictions.
    loss : str or Loss
        "squared", "absolute", "huber", "poisson", "binomial", "gamma", ``Quantile(q)``,
        ``Huber(k, sigma)``, ``Tweedie(power)`` or your own `Loss`. It also scores the held-out
        rows. The shape describes the log of the mean under "poisson", "gamma" and `Tweedie`, and
        the log-odds under "binomial".
    cv : int, "half" or splitter
        A count of folds, interleaved along sorted x; one random half split; or any scikit-learn
        splitter, which sees the rows in your order. `Auto` and `Smooth` are tuned by restricted
        likelihood, so `cv`, `refit` and `selector` do not affect them.
    correlation : "auto", None or a column
        Where to look for noise that is correlated between neighbouring rows. "auto" looks along a
        table's date column, or else along x if there is one column. None takes the noise to be
        independent, which suits filling holes in a series.
    refit : bool
        Fit all rows at the chosen L. Otherwise, average the fits on the training parts.
    selector : {"mean", "median_of_means", "one_se"} or callable
        How held-out losses pick L. The second withstands heavy tails, and the third takes the
        simplest fit within a standard error of the best. A function gets the mean loss of each
        candidate (rows, increasing) in each fold (columns), and returns a row.
    solver : str
        "auto" takes a compiled solver where there is one, and searches L on binned rows. Any solver
        that cvxpy has installed, such as "clarabel" or "osqp", gets the full cvxpy problem.
    extrapolate : {"auto", "constant", "linear", "raise"}
        What to predict outside the data. "auto" keeps a declared shape (constant for a monotone
        class, linear for a convex one) and holds the end value of a relaxed class.
    random_state : int, Generator, RandomState or None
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
    tuned_ : Series
        Each constant that was tuned or fixed, by name.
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

    def fit(
        self,
        X: Any,
        y: Any,
        sample_weight: Any = None,
        groups: Any = None,
        exposure: Any = None,
        offset: Any = None,
    ) -> Self:
        """Fit the model.

        Parameters
        ----------
        X : array, Series or DataFrame of shape (n,) or (n, d)
            Numbers, dates, durations, text or categories, from NumPy, pandas, polars or Arrow.
        y : array of shape (n,)
        sample_weight : array of shape (n,), optional
            Non-negative. Only their ratios matter, but in a frequency table they are counts.
        groups : array of shape (n,), optional
            Labels of rows that share their noise, such as those of one site or subject. Folds keep
            them together, and penalties, intervals and tests allow for it.
        exposure : array of shape (n,), optional
            The time or population over which each count arose; for the binomial loss, the trials.
        offset : array of shape (n,), optional
            A known part of each row's f, on the scale of the link.
        """
        loss, data = read_loss(self.loss), read_data(X, y, sample_weight, groups, offset)
        if exposure is not None:
            require_counts(loss)
            data = per_exposure(data, read_exposure(exposure, X, len(data)))
        loss = self._settle(loss, data)
        with fitting({**vars(self), "loss": loss}) as settings:
            if isinstance(loss, Quantile) and np.ndim(loss.q):
                model: Model = fit_quantiles(self.shape, data, settings, loss.q)
            else:
                model = fit_model(self.shape, data, settings)
        self._keep(model, data)
        self.loss_ = loss
        return self

    def predict(self, X: Any, exposure: Any = None, offset: Any = None) -> Array:
        """The fit at each row of X, in the units of y; a column for each of several quantiles.

        The Poisson loss gives rates, or expected counts if each row's `exposure` is given.
        """
        f = self._link(X, offset)
        if exposure is None:
            return self.loss_.inverse_link(f)
        require_counts(self.loss_)
        return self.loss_.inverse_link(f) * read_exposure(exposure, X, len(f))

    def score(
        self, X: Any, y: Any, sample_weight: Any = None, exposure: Any = None, offset: Any = None
    ) -> float:
        """The share of the model's own loss that it explains, against the best constant.

        For squared loss this is R squared, and for several quantiles the mean of their shares.
        A fit that was given an `exposure` or an `offset` needs those of these rows too.
        """
        data = read_data(X, y, sample_weight, table=self._read(X))
        for name, given in {"exposure": exposure, "offset": offset}.items():
            if given is None and getattr(self.data_, name) is not None:
                raise DataError(
                    f"The model was fitted with an {name}, so y cannot be scored without one; "
                    f"pass score(X, y, {name}=...). In cross-validation, use scikit-learn's "
                    f"metadata routing, with set_score_request({name}=True)."
                )
        if exposure is not None:
            require_counts(self.loss_)
            data = per_exposure(data, read_exposure(exposure, X, len(data)))
        return explained(self.loss_, data, self._link(X, offset))
