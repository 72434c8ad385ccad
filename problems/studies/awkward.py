"""Every default on awkward but ordinary data, beside a constant and a (generalised) linear fit."""

import zlib
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from functools import partial
from typing import Any

import numpy as np
import pandas as pd
from matplotlib.figure import Figure
from scipy import stats
from sklearn import linear_model, metrics
from sklearn.base import clone
from sklearn.dummy import DummyClassifier, DummyRegressor
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import StandardScaler

import decomp
from decomp import (
    DecompError,
    Quantile,
    ShapeClassifier,
    ShapeDensity,
    ShapeIVRegressor,
    ShapeRegressor,
    SingleIndexRegressor,
)
from problems import responses
from problems.figures import dots
from problems.summaries import ratio, summarise
from problems.trials import replicate

NEW_ROWS = 1000
Draw = Callable[[np.random.Generator, Any], Any]


def _normal(rng: np.random.Generator, size: Any) -> np.ndarray:
    return rng.standard_normal(size)


def _plain(rng: np.random.Generator, signal: np.ndarray) -> np.ndarray:
    return np.abs(rng.normal(5 + signal))


def _skewed(rng: np.random.Generator, signal: np.ndarray) -> np.ndarray:
    return rng.lognormal(1 + signal / 2, 1.2)


@dataclass(frozen=True)
class Kind:
    """A kind of data: `x` draws the covariates, and `y` an amount of 0 or more from a signal."""

    name: str
    x: Draw = _normal
    y: Draw = _plain
    n: int = 300
    d: int = 4

    def sample(self, d: int, run: int) -> tuple[np.ndarray, np.ndarray]:
        """`n` rows to fit and then new ones. The signal is linear in even runs, else it levels."""
        rng = np.random.default_rng([zlib.crc32(self.name.encode()), d, run])
        X = self.x(rng, (self.n + NEW_ROWS, d))
        z = stats.zscore(X[:, :3])
        signal = stats.zscore((np.tanh(2 * z) if run % 2 else z) @ rng.normal(size=z.shape[1]))
        return X, self.y(rng, signal)


KINDS = [
    Kind("skewed x", x=lambda rng, size: rng.lognormal(0, 1.5, size)),
    Kind("skewed y", y=_skewed),
    Kind("tied", lambda rng, size: 1.0 * rng.poisson(1.5, size), lambda r, s: _plain(r, s).round()),
    Kind("zero-heavy x", x=lambda rng, size: rng.lognormal(size=size) * (rng.random(size) < 0.15)),
    Kind("zero-heavy y", y=lambda rng, s: _skewed(rng, s) * (rng.normal(s / 2) > 1.43)),
    Kind("tiny", n=20, d=3),
    Kind("wide", n=50, d=60),
]


@dataclass(frozen=True)
class Job:
    """A default, its two baselines, and its loss. `response` makes its y from the amounts."""

    name: str
    model: Callable[[], Any]
    linear: Any
    loss: Callable[[np.ndarray, np.ndarray], float] = metrics.mean_squared_error
    response: Callable[[np.ndarray], np.ndarray] = np.asarray
    constant: Any = DummyRegressor()  # noqa: RUF009

    def held_out(self, estimator: str, X: np.ndarray, amounts: np.ndarray, n: int) -> float:
        y, extra = self.response(amounts), {}
        baselines = {
            "constant": self.constant,
            "linear": make_pipeline(StandardScaler(), self.linear),
        }
        model = clone(baselines[estimator]) if estimator in baselines else self.model()
        if isinstance(model, ShapeIVRegressor):  # x is exogenous, and the instrument a noisy rank
            noise = np.random.default_rng(0).normal(0, n / 8, n)
            extra["instruments"] = stats.rankdata(X[:n, 0]) + noise
        return self.loss(y[n:], responses.mean(model.fit(X[:n], y[:n], **extra), X[n:]))


@dataclass(frozen=True)
class DensityJob:
    """The amounts' density, by the ranked probability score, which ties leave finite.

    The "constant" is uniform over the data, and the "linear" fit is a normal distribution.
    """

    name: str = "density"

    def held_out(self, estimator: str, X: np.ndarray, amounts: np.ndarray, n: int) -> float:
        seen, new = amounts[:n], amounts[n:]
        if estimator == "default":
            fit = ShapeDensity(progress=False).fit(seen)
        else:
            family = stats.uniform if estimator == "constant" else stats.norm
            fit = family(*family.fit(seen))
        grid = np.linspace(amounts.min(), amounts.max(), 2000)
        below, cdf = stats.ecdf(new).cdf.evaluate(grid), fit.cdf(grid)
        return float(np.trapezoid(below * (1 - cdf) ** 2 + (1 - below) * cdf**2, grid))


def _deviance(power: float, y: np.ndarray, fit: np.ndarray) -> float:
    return metrics.mean_tweedie_deviance(y, fit.clip(1e-13), power=power)


def _glm(name: str, loss: Callable[[], Any], power: float, response: Any = np.asarray) -> Job:
    linear = linear_model.TweedieRegressor(power=power, alpha=0.1, max_iter=1000)
    return Job(name, lambda: _regressor(loss=loss()), linear, partial(_deviance, power), response)


_regressor, _ridge = partial(ShapeRegressor, progress=False), linear_model.RidgeCV()
EITHER: list[Any] = [
    Job("squared", _regressor, _ridge),
    Job(
        "Huber",
        partial(_regressor, loss="huber"),
        linear_model.HuberRegressor(alpha=1, max_iter=1000),
        metrics.mean_absolute_error,
        constant=DummyRegressor(strategy="median"),
    ),
    Job(
        "quantile",
        partial(_regressor, loss=Quantile(0.9)),
        linear_model.QuantileRegressor(quantile=0.9, alpha=0.01),
        partial(metrics.mean_pinball_loss, alpha=0.9),
        constant=DummyRegressor(strategy="quantile", quantile=0.9),
    ),
    _glm("Poisson", lambda: "poisson", 1, np.round),
    _glm("gamma", lambda: "gamma", 2, lambda amounts: amounts + 0.1),
    _glm("Tweedie", lambda: decomp.Tweedie(1.5), 1.5),
    Job(
        "classifier",
        partial(ShapeClassifier, progress=False),
        linear_model.LogisticRegression(),
        metrics.log_loss,
        lambda amounts: 1 * (amounts > np.median(amounts)),
        DummyClassifier(),
    ),
]
ONE_COLUMN: list[Any] = [
    Job("instruments", partial(ShapeIVRegressor, progress=False), _ridge),
    DensityJob(),
]
SEVERAL = [Job("single index", partial(SingleIndexRegressor, progress=False), _ridge)]
JOBS: dict[str, tuple[Any, bool]] = {
    f"{job.name}, {'table' if several else 'one column'}": (job, several)
    for several, jobs in {False: EITHER + ONE_COLUMN, True: EITHER + SEVERAL}.items()
    for job in jobs
}


def trial(job: tuple[Any, bool], kind: Kind, run: int) -> dict[str, float]:
    """The three losses on new rows. If the default raises, it has `failed`, and its loss is inf."""
    task, several = job
    data = (*kind.sample(kind.d if several else 1, run), kind.n)
    found = {name: task.held_out(name, *data) for name in ("constant", "linear")}
    try:
        loss = task.held_out("default", *data)
    except (DecompError, ValueError):  # scikit-learn's metrics refuse NaN with the latter
        loss = np.inf
    return found | {"default": loss, "failed": float(not np.isfinite(loss))}


def run(runs: int = 4, jobs: Sequence[str] = tuple(JOBS)) -> pd.DataFrame:
    """Mean losses, and the default's `ratio` to the worse baseline's, and to the better's.

    A `ratio` above 2 is over twice as bad as both.
    """
    trials = replicate(trial, runs, job={name: JOBS[name] for name in jobs}, kind=KINDS)
    rows = []
    for _, cell in trials.groupby(["job", "kind"], sort=False):
        better, worse = cell[["constant", "linear"]].mean().sort_values().index
        to_better = ratio(cell["default"], cell[better]).items()
        rows.append(
            ratio(cell["default"], cell[worse])
            | {name.replace("ratio", "ratio_to_better"): value for name, value in to_better}
        )
    return summarise(trials).join(pd.DataFrame(rows))


def quick() -> pd.DataFrame:
    """Two runs of each kind of data, for one job of each estimator, and for counts."""
    tables = [f"{name}, table" for name in ("squared", "Poisson", "classifier", "single index")]
    return run(
        2, tables + [f"{name}, one column" for name in ("squared", "instruments", "density")]
    )


def plot(table: pd.DataFrame) -> Figure:
    return dots(table, ["job"], "kind", {"ratio": [1, 2], "ratio_to_better": [1]})
