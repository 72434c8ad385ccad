"""The instrumental-variables estimator."""

import warnings
from dataclasses import replace
from functools import partial
from numbers import Integral, Real
from typing import TYPE_CHECKING, Any, Self, cast

import numpy as np
from sklearn.base import RegressorMixin

from decomp.arrays import Array
from decomp.data.tables import Table, read_data, read_table, require_same_order
from decomp.errors import DataError
from decomp.estimators.intervals import IntervalPredictor
from decomp.inference.instruments import Instrumented
from decomp.inference.members import members_of
from decomp.inference.posterior import Posterior
from decomp.losses import Squared
from decomp.models.base import Model
from decomp.models.instruments.first_stage import WEAK
from decomp.models.instruments.fit import fit_instrumented
from decomp.models.instruments.model import InstrumentedModel
from decomp.settings import fitting

if TYPE_CHECKING:
    from matplotlib.figure import Figure


class WeakInstrumentWarning(UserWarning):
    """The instruments predict x too poorly for the fit to be trusted.

    Examples
    --------
    >>> import warnings
    >>> with warnings.catch_warnings():
    ...     warnings.simplefilter("error", WeakInstrumentWarning)
    """


class ShapeIVRegressor(RegressorMixin, IntervalPredictor):
    """Regression in a class of functions when x is correlated with the error.

    It finds f in ``y = f(x) + e``, where e has mean zero given the instruments. Both stages judge
    a fit by the part of its residuals that functions of the instruments can predict.

    Parameters
    ----------
    shape : Shape, sum of terms, or list of either, optional
        One class gives a member of that class; ``Linear()`` is two-stage least squares. A sum such
        as ``C(1).on("price") + Linear().on("income")`` may have exogenous columns. A list is
        averaged by held-out loss. By default each column gets a smooth curve.
    instrument_df : int, optional
        Spline functions of each numeric instrument: 1 takes it as it is. By default, as many as
        the data support.
    smoothing : float
        A factor on the learned roughness penalty of endogenous terms. 0 leaves the bare criterion.
    cv : int, "half" or splitter
        A count of random folds, one random half split, or any scikit-learn splitter.
    correlation : "auto", None or a column
        Where to look for noise that is correlated between neighbouring rows. "auto" looks along a
        date column. The folds, the penalty and F then allow for it.
    refit, selector, solver, extrapolate, random_state, n_jobs, progress
        As in `ShapeRegressor`.

    Attributes
    ----------
    L_ : float or Series
        The chosen L in the data's units, or that of each candidate.
    path_ : DataFrame
        Each `L` that was tried, and its held-out `loss`, which can be below zero.
    first_stage_F_ : float
        The instruments' strength, for the endogenous column on which it is least. Under 10, `fit`
        gives a `WeakInstrumentWarning`.

    Examples
    --------
    >>> import numpy as np
    >>> from decomp import C
    >>> z, hidden = np.random.default_rng(0).normal(size=(2, 20_000))
    >>> x = z + hidden
    >>> y = 2 * np.tanh(x / 2) - hidden
    >>> ShapeIVRegressor(C(1)).fit(x, y, instruments=z).predict([-1, 1]).round(1)
    array([-0.9,  0.9])
    """

    def __init__(
        self,
        shape: Any = None,
        *,
        instrument_df: int | None = None,
        smoothing: float = 1.0,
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
        self.instrument_df = instrument_df
        self.smoothing = smoothing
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
        self, X: Any, y: Any, instruments: Any = None, sample_weight: Any = None, groups: Any = None
    ) -> Self:
        """Fit the model.

        Parameters
        ----------
        X : array, Series or DataFrame of shape (n,) or (n, d)
        y : array of shape (n,)
        instruments : array, Series or DataFrame of shape (n,) or (n, m)
            Numbers, dates, text or categories. A column that is also in X, with the same values, is
            exogenous. Each other column of X needs an instrument.
        sample_weight : array of shape (n,), optional
            Non-negative. Only their ratios matter.
        groups : array of shape (n,), optional
            Labels of rows that share their noise. Folds keep them together, and F is clustered.
        """
        df, smoothing = self.instrument_df, self.smoothing
        if df is not None and not (isinstance(df, Integral) and df >= 1):
            raise ValueError(f"instrument_df must be None or a whole number from 1, found {df!r}.")
        if not (isinstance(smoothing, Real) and 0 <= smoothing < np.inf):
            raise ValueError(f"smoothing must be a finite number from 0 up, found {smoothing!r}.")
        with fitting(vars(self)) as settings:
            data = read_data(X, y, sample_weight, groups)
            table = _read_instruments(instruments, len(data))
            require_same_order(X, y, sample_weight, groups, instruments)
            model = fit_instrumented(self.shape, data, table, df, smoothing, settings)
        if model.strength.weak:
            warnings.warn(
                f"The instruments are weak: their first-stage F is {model.strength.F:.3g}, under "
                f"{WEAK:g}. The fit may be as biased as a plain one, and is far noisier. Use more "
                "rows or stronger instruments, and drop idle ones.",
                WeakInstrumentWarning,
                stacklevel=2,
            )
        self._keep(model, data)
        self.loss_ = Squared()
        return self

    @property
    def first_stage_F_(self) -> float:
        """The effective F statistic of x on the instruments."""
        return cast(InstrumentedModel, self._fitted()).strength.F

    def predict(self, X: Any) -> Array:
        """f at each row of X: the mean of y if x were set to that value."""
        return self._fitted().predict(self._read(X))

    def plot(self) -> "Figure":
        """Draw the fit beside the plain means of y, the first stage, and the held-out choice."""
        from decomp.plotting.instruments import plot_instrumented  # matplotlib is slow to import

        return plot_instrumented(cast(InstrumentedModel, self._fitted()), self.data_)

    def __sklearn_tags__(self) -> Any:
        tags = super().__sklearn_tags__()
        tags.input_tags.allow_nan = False
        return tags

    def _posterior_of(self, model: Model) -> Posterior:
        build = partial(Instrumented, space=cast(InstrumentedModel, self.model_).space)
        return Posterior(model, members_of(model, build))

    def _require_served(self, level: float, kind: str) -> None:
        super()._require_served(level, kind)
        if kind == "prediction":
            raise ValueError(
                "With instruments, f is the effect of setting x, which does not predict an "
                "observed y; use kind='confidence', or ShapeRegressor to predict."
            )


def _read_instruments(instruments: Any, rows: int) -> Table:
    if instruments is None:
        raise DataError("Pass the instruments, as in fit(x, y, instruments=z).")
    try:
        table = read_table(instruments)
        table.require_known()
    except DataError as error:
        raise DataError(f"In the instruments: {error}") from None
    if len(table) != rows:
        raise DataError(f"The instruments have {len(table)} rows but x has {rows}; pass one each.")
    named = not all(isinstance(label, Integral) for label in table.labels) or table.named
    columns = (c if named else replace(c, name="z" + c.name[1:]) for c in table.columns)
    return replace(table, columns=tuple(columns))
