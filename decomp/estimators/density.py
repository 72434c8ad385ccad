"""The density estimator."""

from dataclasses import replace
from typing import TYPE_CHECKING, Any, Self, cast

import numpy as np
from sklearn.base import DensityMixin

from decomp.arrays import Array
from decomp.data.columns import read_numbers
from decomp.data.tables import read_data, read_table, read_weights
from decomp.estimators.base import ShapeEstimator
from decomp.models.density.fit import fit_density
from decomp.models.density.model import DensityModel
from decomp.settings import fitting

if TYPE_CHECKING:
    from matplotlib.figure import Figure


class ShapeDensity(DensityMixin, ShapeEstimator):
    """A density of one column in a class of functions, with its L chosen on held-out data.

    Parameters
    ----------
    shape : Shape or list of Shape, optional
        One class gives a member of that class: ``-C(1)`` is Grenander's estimator, and ``-C(2)``
        with `log` the log-concave maximum likelihood estimate. A list is mixed by held-out error.
        ``Smooth()`` with `log` is a penalised log-spline, and ``Smooth() & -C(2)`` a log-concave
        one. The default, ``Auto()``, mixes candidates for smooth densities and for ones that jump.
    log : bool
        Put the class on the log-density, and fit by likelihood. Otherwise it is on the density,
        which is fitted by integrated squared error. It has no effect without a shape.
    support : (low, high), optional
        The density is zero outside. An end that is None is learned. An infinite end is learned
        too, and gets a thin exponential tail beyond it. By default both ends are None if there is
        a shape, and infinite if not.
    cv : int, "half" or splitter
        A count of random folds, one random half split, or any scikit-learn splitter.
    refit, selector, solver, random_state, n_jobs, progress
        As in `ShapeRegressor`.

    Attributes
    ----------
    L_ : float or Series
        The chosen L in the data's units, or that of each candidate. Dates count days.
    path_ : DataFrame
        Each `L` that was tried, and its mean held-out `loss`.
    support_ : tuple
        The ends beyond which the density is zero.

    Examples
    --------
    >>> from decomp import C
    >>> model = ShapeDensity(-C(1), support=(0, None)).fit([1, 2, 6, 10])
    >>> model.pdf([0.5, 4, 11]).round(4)
    array([0.25  , 0.0625, 0.    ])
    >>> model.cdf([2]).round(4), model.ppf([0.75]).round(4)
    (array([0.5]), array([6.]))
    """

    def __init__(
        self,
        shape: Any = None,
        log: bool = False,
        *,
        support: Any = None,
        cv: Any = 5,
        refit: bool = True,
        selector: Any = "mean",
        solver: str = "auto",
        random_state: Any = 0,
        n_jobs: int | None = None,
        progress: bool = True,
    ) -> None:
        self.shape = shape
        self.log = log
        self.support = support
        self.cv = cv
        self.refit = refit
        self.selector = selector
        self.solver = solver
        self.random_state = random_state
        self.n_jobs = n_jobs
        self.progress = progress

    def fit(self, X: Any, y: Any = None, sample_weight: Any = None, groups: Any = None) -> Self:
        """Fit the density.

        Parameters
        ----------
        X : array, Series or DataFrame of shape (n,) or (n, 1)
            Numbers, dates or durations.
        y : ignored
        sample_weight : array of shape (n,), optional
            Non-negative. In a table of rounded values that each come once, whole numbers are
            counts. Otherwise only their ratios matter.
        groups : array of shape (n,), optional
            Labels of rows that are not independent. Folds keep them together, and penalties allow
            for it.
        """
        if not isinstance(self.log, bool | np.bool_):
            raise ValueError(f"log must be True or False, found {self.log!r}.")
        with fitting(vars(self)) as settings:
            data = read_data(X, np.zeros(len(read_table(X))), sample_weight, groups)
            data.X.require_known()
            replace(data.X.columns[0], ordered=False).require_order()  # levels have no length
            self._keep(fit_density(self.shape, bool(self.log), self.support, data, settings), data)
        return self

    @property
    def support_(self) -> tuple[Any, Any]:
        """The ends beyond which the density is zero."""
        return self._density().support

    def pdf(self, X: Any) -> Array:
        """The density at each row of X."""
        return self._fitted().predict(self._read(X))

    def cdf(self, X: Any) -> Array:
        """The probability of a value no greater than each row of X."""
        return self._density().distribution.cdf(self._read(X).values[0])

    def ppf(self, q: Any) -> Any:
        """The quantile for each probability in q, as values of the column's own kind."""
        q, model = read_numbers(np.atleast_1d(q), "q"), self._density()
        if ((q < 0) | (q > 1)).any():
            raise ValueError("q must hold probabilities, from 0 to 1.")
        return model.column.decode(model.distribution.quantile(q))

    def score_samples(self, X: Any) -> Array:
        """The log-density at each row of X. It is minus infinity where the density is zero."""
        return self._density().distribution.logpdf(self._read(X).values[0])

    def score(self, X: Any, y: Any = None, sample_weight: Any = None) -> float:
        """The total log-likelihood of X, as in scikit-learn's ``KernelDensity``."""
        scores = self.score_samples(X)
        w = read_weights(sample_weight, len(scores))
        return float(scores.sum() if w is None else w[w > 0] @ scores[w > 0])

    def sample(self, n_samples: int = 1, random_state: Any = None) -> Any:
        """Draw a vector of values of the column's own kind.

        Parameters
        ----------
        n_samples : int
        random_state : int, Generator or RandomState, optional
            By default, each call gives new values.
        """
        if not isinstance(n_samples, int | np.integer) or n_samples < 0:
            raise ValueError(f"n_samples must be a whole number from 0 up, found {n_samples!r}.")
        seeded = isinstance(random_state, np.random.RandomState)
        rng = random_state if seeded else np.random.default_rng(random_state)
        return self.ppf(rng.random(n_samples))

    def plot(self) -> "Figure":
        """Draw the density on a histogram, the distribution function, and the held-out choice."""
        from decomp.plotting.density import plot_density  # matplotlib is slow to import

        return plot_density(self._density(), self.data_)

    def _density(self) -> DensityModel:
        return cast(DensityModel, self._fitted())
