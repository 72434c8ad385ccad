"""Intervals, coefficients, jumps and functionals of a fitted model."""

from collections.abc import Callable, Iterator
from contextlib import contextmanager, suppress
from dataclasses import replace
from functools import cache
from numbers import Integral, Real
from typing import Any

import numpy as np
import pandas as pd
from scipy.interpolate import PPoly
from threadpoolctl import ThreadpoolController

from decomp.arrays import Array
from decomp.data.columns import read_numbers
from decomp.data.exposure import read_exposure
from decomp.data.tables import Data, Table, require_same_order
from decomp.errors import DataError, ShapeError
from decomp.estimators.predictor import Predictor
from decomp.inference import effects, functionals
from decomp.inference.conformal import conformal_interval
from decomp.inference.jumps import jumps_of
from decomp.inference.multiscale import guaranteed_band
from decomp.inference.posterior import ROUGHER, Posterior
from decomp.losses import Logistic, Loss, Tweedie
from decomp.models.base import Model
from decomp.models.bundle import Bundle
from decomp.models.fit import fit_model
from decomp.models.functions import Fitted
from decomp.models.rows import Rows
from decomp.models.sum import FittedTerm
from decomp.models.wrapped import Wrapped
from decomp.settings import Settings, fitting

KINDS = ("confidence", "simultaneous", "prediction")
JUMP_COLUMNS = ["location", "location_low", "location_high", "size", "size_low", "size_high"]
_CLEAR = 2.5  # standard errors in the size of a jump that is reported

_thread_pools = cache(ThreadpoolController)


class IntervalPredictor(Predictor):
    """Adds all that is read off the model's posterior, which is built when it is first needed."""

    def predict_interval(
        self,
        X: Any,
        level: float = 0.95,
        kind: str = "confidence",
        *,
        term: Any = None,
        exposure: Any = None,
        offset: Any = None,
    ) -> Array:
        """An interval at each row of X, on the scale of the response.

        It allows for unequal variance, overdispersion, weights, groups and serial correlation.

        Parameters
        ----------
        X : array, Series or DataFrame
        level : float
            The probability of covering, between 0 and 1.
        kind : {"confidence", "simultaneous", "prediction"}
            "confidence" is for what the model fits: the mean, a quantile, or the probability of
            ``classes_[1]``. It holds its level on average over x. "simultaneous" holds everywhere
            within the data at once. "prediction" is for a new y, and refits the model on each fold.
        term : str or int, optional
            A term of a sum, by its name or its column. The interval is then for its component, on
            the scale of the link, and X may be that column alone.
        exposure, offset : array of shape (n,), optional
            As in `predict`. With `exposure` the interval is for counts.

        Returns
        -------
        ndarray of shape (n, 2)
            Lower and upper ends; of shape (n, k, 2) for k quantiles or k > 2 labels. The band of an
            exact class such as ``C(1)`` is infinite where the class and the data set no bound.

        Examples
        --------
        >>> import numpy as np
        >>> from decomp import ShapeRegressor
        >>> rng = np.random.default_rng(0)
        >>> x = rng.uniform(0, 1, 2000)
        >>> model = ShapeRegressor().fit(x, (x > 0.5) + rng.normal(0, 0.1, 2000))
        >>> model.predict_interval([0.75]).round(1)
        array([[1., 1.]])
        >>> model.predict_interval([0.75], kind="prediction").round(1)
        array([[0.8, 1.2]])
        """
        self._require_served(level, kind)
        name = None if term is None else self._term(term).name
        if name and (kind == "prediction" or exposure is not None or offset is not None):
            raise ValueError("term= is for a component, which has no new y, exposure or offset.")
        table = self._read(X) if name is None else self._read_for(self._term(term), X)
        new = Data(table, np.zeros(len(table)))
        if offset is not None:
            require_same_order(X, offset)
            new = replace(new, offset=read_numbers(offset, "offset", len(table)))
        if exposure is not None:
            require_counts(self.loss_)
            new = replace(new, exposure=read_exposure(exposure, X, len(table)))
        ends = self._interval(new, level, kind, name)
        return ends if new.exposure is None else ends * new.exposure[:, None]

    def coefficients(self, level: float = 0.95) -> pd.DataFrame:
        """Each linear term's slope, and each level's contrast with the first, on the link's scale.

        Standard errors are robust. Terms that `Auto` found to be linear, and its factors, are given
        without their shrinkage. Random effects, ``Categorical(shrink=True)``, are left out.

        Returns
        -------
        DataFrame
            `estimate`, `std_error`, `low`, `high` and `p_value`, with an index such as "age" and
            "sex[male]". A slope on dates is per day. What the data cannot identify has an infinite
            standard error.

        Examples
        --------
        >>> import numpy as np, pandas as pd
        >>> from decomp import Auto, Linear, ShapeRegressor
        >>> rng = np.random.default_rng(0)
        >>> X = pd.DataFrame({"age": rng.random(2000), "treated": rng.integers(0, 2, 2000)})
        >>> y = rng.normal(np.sin(5 * X["age"]) + 0.5 * X["treated"], 0.2)
        >>> model = ShapeRegressor(Linear().on("treated") + Auto()).fit(X, y)
        >>> model.coefficients().loc["treated", ["estimate", "std_error"]].round(2).tolist()
        [0.49, 0.01]
        """
        require_level(level)
        return self._table(lambda posterior: effects.coefficients(posterior, level))

    def jumps(self, level: float = 0.95) -> pd.DataFrame:
        """Where the curves jump and by how much, on the link's scale, with intervals for both.

        Only clear jumps are found, and the intervals take it as given that each is one.

        Returns
        -------
        DataFrame
            `location`, `location_low`, `location_high`, `size`, `size_low` and `size_high`; in a
            sum, also the `term`.

        Examples
        --------
        >>> import numpy as np
        >>> from decomp import ShapeRegressor
        >>> x = np.linspace(0, 1, 1000)
        >>> y = np.random.default_rng(0).normal(x**2 - (x > 0.6), 0.1)
        >>> ShapeRegressor().fit(x, y).jumps()[["location", "size"]].round(1)
           location  size
        0       0.6  -1.0
        """
        require_level(level)
        return self._table(lambda posterior: _jump_table(posterior, level))

    def spline(self, term: Any = None) -> PPoly:
        """The fitted curve, or that of a `term`, in the data's units and on the class's scale.

        Its breaks reach one range of x beyond each end, for the tails. Dates count days from the
        midnight before the first. A term with `by` is the curve that this multiplies.

        Examples
        --------
        >>> from decomp import C, ShapeRegressor
        >>> f = ShapeRegressor(C(2)).fit([0, 1, 2], [1, 0, 3]).spline()
        >>> f.derivative()([0.5, 1.5]).round(4)
        array([-1.,  3.])
        """
        return self._curve(term)[0].spline()

    def estimate(
        self, functional: Callable[[PPoly], Any], level: float = 0.95, term: Any = None
    ) -> tuple[Any, Any, Any]:
        """Any function of the curve, such as a slope, a peak or a crossing, with an interval.

        Parameters
        ----------
        functional : callable
            From a curve, as `spline` gives it, to a number or an array. It is called on some
            hundreds of draws from the posterior, and may give NaN for a few.
        level : float
            The probability of covering.
        term : str or int, optional
            The term of a sum whose curve it gets.

        Returns
        -------
        estimate, low, high

        Examples
        --------
        >>> import numpy as np
        >>> from decomp import ShapeRegressor
        >>> x = np.linspace(0, 3, 1000)
        >>> model = ShapeRegressor().fit(x, np.random.default_rng(0).normal(x**2, 0.1))
        >>> np.round(model.estimate(lambda f: f(2) - f(1)), 1)
        array([3., 3., 3.])
        """
        require_level(level)
        if not callable(functional):
            raise TypeError(
                f"functional must be a function, such as lambda f: f(1), found {functional!r}."
            )
        curve, name = self._curve(term)
        with one_thread():
            return functionals.estimate(self._posterior(), curve.spline(), functional, level, name)

    def __getstate__(self) -> dict[str, Any]:
        return {key: value for key, value in super().__getstate__().items() if key != "_posteriors"}

    def _keep(self, model: Model, data: Data) -> None:
        super()._keep(model, data)
        self.__dict__.pop("_posteriors", None)

    def _core(self) -> Model:
        """The model that has the terms."""
        model = self._fitted()
        return model.inner if isinstance(model, Wrapped) else model

    def _posterior_of(self, model: Model) -> Posterior:
        return Posterior(model)

    def _refit(self, data: Data, settings: Settings) -> Model:
        return fit_model(self.shape, data, settings)

    def _each_posterior(self) -> list[Posterior]:
        if "_posteriors" not in vars(self):
            model = self._core()
            with one_thread():
                models = model.models if isinstance(model, Bundle) else [model]
                self._posteriors = [self._posterior_of(own) for own in models]
        return self._posteriors

    def _posterior(self) -> Posterior:
        return self._each_posterior()[0]

    def _table(self, read: Callable[[Posterior], pd.DataFrame]) -> pd.DataFrame:
        with one_thread():
            tables = [read(posterior) for posterior in self._each_posterior()]
        model = self._core()
        return pd.concat(tables, keys=model.keys) if isinstance(model, Bundle) else tables[0]

    def _single(self, subject: str) -> Model:
        if isinstance(model := self._core(), Bundle):
            raise ShapeError(
                f"{subject} for one fit, and this model has one for each {model.keys.name}; fit a "
                f"single {model.keys.name}{' against the rest' * (model.keys.name == 'label')}."
            )
        return model

    def _term(self, key: Any) -> FittedTerm:
        """By its name, or else by the one column that it is on."""
        model, X = self._core(), self.data_.X
        own = (model.models[0] if isinstance(model, Bundle) else model).leading
        if own.alone:
            raise ValueError("term= is for an additive model, and this one has a single function.")
        found = [term for term in own.terms if isinstance(key, str) and term.name == key]
        with suppress(DataError):
            found = found or [t for t in own.terms if t.placed.used == (X.position(key),)]
        if not found:
            names = [term.name for term in own.terms]
            raise DataError(f"The model has no term for {key!r}; its terms are {names}.")
        return found[0]

    def _curve(self, key: Any) -> tuple[Fitted, str | None]:
        model = self._single("A curve is")
        if model.curve is not None and key in (None, 0, *self.data_.X.names):
            return model.curve, None
        if key is None and model.leading.alone:
            raise ShapeError("The model is not a curve of one column; use predict.")
        if key is None and len(terms := model.leading.terms) > 1:
            names = [term.name for term in terms]
            raise ValueError(f"The model is a sum; choose a curve with term=, from {names}.")
        term = model.leading.terms[0] if key is None else self._term(key)
        if not isinstance(term.f, Fitted):
            raise ShapeError(
                f"{term.name!r} is not a curve of one column; use components, or coefficients."
            )
        if key is None and not term.placed.by:
            return term.f.raised(model.leading.intercept), None
        return term.f, term.name

    def _read_for(self, term: FittedTerm, X: Any) -> Table:
        """A component depends on its own column alone, so X may be just that."""
        known = self.data_.X
        if isinstance(X, dict) or np.shape(X)[1:] not in ((), (1,)) or term.placed.used[1:]:
            return self._read(X)
        own = Table((known.columns[term.position],), (), known.named).like(X)
        if not term.placed.lenient:
            own.require_known()
        return Table(known.columns, own.values * len(known.columns), known.named)

    def _interval(self, new: Data, level: float, kind: str, name: str | None) -> Array:
        model = self._core()
        if not len(new):
            return np.empty((0, len(model.keys), 2) if isinstance(model, Bundle) else (0, 2))
        if kind == "prediction":
            return self._prediction_interval(new, level)
        whole, X = kind == "simultaneous", new.X
        with one_thread():
            each = [own.interval(X, level, name, whole) for own in self._each_posterior()]
        ends = np.stack(each, axis=1) if isinstance(model, Bundle) else each[0]
        if name is not None:
            return ends
        if whole and (sure := guaranteed_band(self.model_, X.values[0], level)) is not None:
            ends = np.column_stack([np.minimum(ends, sure)[:, 0], np.maximum(ends, sure)[:, 1]])
        return self._on_response((ends.T + (0.0 if new.offset is None else new.offset)).T)

    def _on_response(self, ends: Array) -> Array:
        """Quantiles are put in order when they cross, so their ends are too."""
        return self.loss_.inverse_link(ends) if ends.ndim == 2 else np.sort(ends, axis=1)

    def _prediction_interval(self, new: Data, level: float) -> Array:
        self._single("A prediction interval is")
        model = self.model_
        f = self.loss_.inverse_link(
            model.predict(new.X) + (0 if new.offset is None else new.offset)
        )
        with fitting({**vars(self), "loss": self.loss_}) as settings:
            # A splitter is for all the rows, and a fold's range is narrower than the model's.
            inner = replace(
                settings,
                cv=settings.cv if isinstance(settings.cv, Integral | str) else 5,
                extrapolate=settings.extrapolate.replace("raise", "auto"),
                n_jobs=None,
            )
            rows = model.leading.rows if model.sums else Rows.of(self.data_, settings)
            order = np.argsort(new.X.values[0])
            ends = np.empty((len(new), 2))
            ends[order] = conformal_interval(
                lambda data: self._refit(data, inner),
                replace(rows, settings=settings),
                new.take(order),
                level,
                model.categorical,
            )
        # Held-out rows show the error of the fit only where rows are. Elsewhere it may be larger.
        with suppress(DataError, ShapeError):
            seen = rows.data.take(slice(None, None, len(rows) // 1000 + 1))
            usual = np.ptp(self._interval(seen, level, "confidence", None), axis=1).max() / 2
            excess = self._interval(new, level, "confidence", None) - f[:, None]
            ends += np.sign(excess) * np.maximum(np.abs(excess) - usual, 0)
        if isinstance(self.loss_, Logistic):
            return ends.clip(0, 1)
        return ends.clip(min=0) if isinstance(self.loss_, Tweedie) else ends

    def _require_served(self, level: float, kind: str) -> None:
        self._fitted()
        require_level(level)
        if kind not in KINDS:
            raise ValueError(f"kind must be one of {list(KINDS)}, found {kind!r}.")


def require_level(level: Any) -> None:
    if not isinstance(level, Real) or not 0 < float(level) < 1:
        raise ValueError(f"level must lie between 0 and 1, such as 0.95, found {level!r}.")


def require_counts(loss: Loss) -> None:
    if not loss.takes_exposure:
        raise ValueError(
            "exposure is for the Poisson, binomial, gamma and Tweedie losses; to weight rows, use "
            "sample_weight."
        )


@contextmanager
def one_thread() -> Iterator[None]:
    """NumPy and SciPy each bring a pool of threads, and taking turns makes the two fight."""
    with _thread_pools().limit(limits=1, user_api="blas"):
        yield


def _jump_table(posterior: Posterior, level: float) -> pd.DataFrame:
    (member, jumps), rows, found = posterior.jumping, posterior.rows, []
    # A size is the gap between two ends of a curve, where the bias of smoothing is largest.
    for jump in jumps and jumps_of(member.gaussian.undersmoothed(ROUGHER)):
        term = member.gaussian.terms[jump.j]
        assert term.curve is not None
        if abs(jump.size) < _CLEAR * jump.error:
            continue  # it served the fit as a bend
        u = np.array([jump.place(share) for share in (0.5, (1 - level) / 2, (1 + level) / 2)])
        if any(low < u[0] < high for low, high in term.curve.scale.gaps):
            continue  # the curve is free to differ across a wide gap, which is no jump
        x = rows.given.X.columns[term.placed.positions[0]].decode(term.curve.scale.user(u))
        sizes = jump.size + jump.error * posterior.quantile(level) * np.array([0, -1, 1])
        found.append([term.placed.name, *x, *(sizes * rows.scale.unit / term.size)])
    table = pd.DataFrame(found, columns=["term", *JUMP_COLUMNS])
    table = table if found else table.astype(dict.fromkeys(JUMP_COLUMNS, float))
    return table.drop(columns="term") if member.own.alone else table
