"""The test of a shape."""

from collections.abc import Callable, Iterator
from dataclasses import dataclass, field
from numbers import Integral
from typing import TYPE_CHECKING, Any

import numpy as np
import pandas as pd

from decomp.data.exposure import per_exposure, read_exposure
from decomp.data.labels import read_labels
from decomp.data.tables import read_data, require_same_order
from decomp.errors import DataError, ShapeError
from decomp.estimators.intervals import require_counts, require_level
from decomp.inference.splitting import p_value
from decomp.inference.verdict import Stretch, Verdict
from decomp.losses import Logistic, read_loss, settle
from decomp.settings import fitting

if TYPE_CHECKING:
    from matplotlib.figure import Figure


@dataclass(frozen=True)
class ShapeTestResult:
    """What `shape_test` found. It unpacks as ``statistic, pvalue``.

    Attributes
    ----------
    statistic : float
        The mean z-score of the splits. It is about 0 or below if the truth is in the class.
    pvalue : float
        The normal tail beyond the statistic.

    Examples
    --------
    >>> from decomp import C, shape_test
    >>> statistic, pvalue = shape_test(C(1), range(40), range(40))
    >>> pvalue
    1.0
    """

    statistic: float
    pvalue: float
    _verdict: Verdict = field(repr=False, compare=False)

    def __iter__(self) -> Iterator[float]:
        return iter((self.statistic, self.pvalue))

    @property
    def violations(self) -> pd.DataFrame:
        """The stretches of x where a free smooth leaves the class, the strongest first.

        The columns are `start`, `end`, the largest `gap` in units of y, and the `share` of the
        statistic that their rows supply. There are none if `pvalue` is above 0.05. They describe
        the departure; each is not a test of its own.
        """
        start, end, gap, share = np.reshape(self._stretches(), (-1, 4)).T
        decode = self._verdict.axis.units.column.decode
        return pd.DataFrame(
            {"start": decode(start), "end": decode(end), "gap": gap, "share": share}
        )

    def lower_bound(self, level: float = 0.95, by: Callable[..., Any] | None = None) -> float:
        """A lower confidence bound on the L that the truth needs, in the data's units.

        For ``C(1)``, the truth falls at least this steeply somewhere. The bound is the first L at
        which the test accepts the relaxed class, and 0 if it accepts L = 0.

        Parameters
        ----------
        level : float
            The confidence.
        by : callable, optional
            As in `Shape.relax`; built-in cones have a default. A class with an L varies its own.
        """
        require_level(level)
        verdict = self._verdict
        if len(verdict.L) + (by is not None) > 1:
            raise ShapeError(
                f"lower_bound varies one L, and {verdict.shape!r} has {len(verdict.L)} already."
            )
        return verdict.lower_bound(
            verdict.shape if len(verdict.L) else verdict.shape.relax(by), level
        )

    def plot(self) -> "Figure":
        """Draw the data with a free smooth and its nearest member, and the gap between the two."""
        from decomp.plotting.significance import plot_departure  # matplotlib is slow to import

        title = f"Is the truth in {self._verdict.shape!r}?  p = {self.pvalue:.2g}"
        return plot_departure(self._verdict.departure, self._stretches(), title)

    def _stretches(self) -> list[Stretch]:
        return self._verdict.departure.stretches if self.pvalue <= 0.05 else []


def shape_test(
    shape: Any,
    x: Any,
    y: Any,
    sample_weight: Any = None,
    *,
    groups: Any = None,
    correlation: Any = "auto",
    loss: Any = "squared",
    exposure: Any = None,
    n_splits: int = 2,
    random_state: Any = 0,
) -> ShapeTestResult:
    """Test the null hypothesis that the mean of y, as a function of x, lies in a class.

    The noise may have any size at each x, and may be shared within groups or along a series.

    Parameters
    ----------
    shape : Shape, or a term
        Any convex class of one column, built in or your own, with each L fixed. On a table,
        ``C(1).on("dose")`` tests that term of an additive model of all the columns. To choose what
        to adjust for, add those terms: ``C(1).on("dose") + Linear().on("age")``.
    x : array, Series or DataFrame of shape (n,) or (n, d)
        At least 20 rows. It may hold ties, dates or durations.
    y : array of shape (n,)
    sample_weight : array of shape (n,), optional
        Weights near the inverse variances add power; the level holds for any that ignore y.
    groups, correlation, exposure
        As in `ShapeRegressor` and its `fit`.
    loss : str or Loss
        As in `ShapeRegressor`, or "logistic" for two labels. The class is then that of the link,
        such as the log-odds.
    n_splits : int
        How often the rows are dealt into four folds. Each deal gives four z-scores. More make the
        p-value depend less on the seed.
    random_state : int, RandomState or None
        Seeds the deals.

    Returns
    -------
    ShapeTestResult

    Examples
    --------
    >>> import numpy as np
    >>> from decomp import C, shape_test
    >>> rng = np.random.default_rng(0)
    >>> x = rng.uniform(0, 1, 1000)
    >>> y = np.abs(x - 0.5) + rng.normal(0, 0.05, 1000)
    >>> shape_test(C(2), x, y).pvalue > 0.05
    True
    >>> result = shape_test(C(1), x, y)
    >>> result.pvalue < 1e-10, round(result.lower_bound(), 1)
    (True, 1.0)
    """
    if not isinstance(n_splits, Integral) or n_splits < 1:
        raise ValueError(f"n_splits must be a whole number of 1 or more, found {n_splits!r}.")
    if isinstance(loss, str) and loss == "logistic":
        require_same_order(x, y)
        labels, y = read_labels(y)
        if len(labels) != 2:
            raise DataError(f"The logistic loss takes two labels, and y has {len(labels)}.")
        loss = Logistic()
    loss, data = read_loss(loss), read_data(x, y, sample_weight, groups)
    if np.ndim(getattr(loss, "q", 0)):
        raise ValueError("shape_test takes one quantile at a time.")
    if exposure is not None:
        require_counts(loss)
        data = per_exposure(data, read_exposure(exposure, x, len(data)))
    options = {"loss": settle(loss, data), "correlation": correlation, "random_state": random_state}
    with fitting(options | {"progress": False}) as settings:
        verdict = Verdict(shape, data, int(n_splits), settings)
    return ShapeTestResult(verdict.z, p_value(verdict.z), verdict)
