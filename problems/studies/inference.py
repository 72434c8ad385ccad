"""The coverage and width of 95% intervals, and the size of tests at 0.05, under six conditions."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace
from importlib import import_module
from typing import Any

import numpy as np
import pandas as pd
from matplotlib.figure import Figure
from scipy.special import expit, logit, ndtr, ndtri
from scipy.stats import rankdata

import decomp
from decomp import C, Linear, ShapeClassifier, ShapeRegressor, shape_test
from decomp.studies.noises import Noise
from problems import Problem, noises, peers, responses
from problems.cache import cached
from problems.coverage import JUMPS, covered, points, pointwise
from problems.figures import dots
from problems.parts import Part, run_parts
from problems.studies.shape_tests import DIP
from problems.summaries import against, pooled, summarise, with_means
from problems.trials import replicate

SIZES = (200, 2000)
SD = 0.2
CLUSTER = 5  # rows
PEER_RUNS = 20  # a width varies far less from run to run than coverage does


def clusters(x: np.ndarray) -> np.ndarray:
    """Groups of five rows that are alike in the first column of x, but not next to each other."""
    first = x.reshape(len(x), -1)[:, 0]
    likeness = ndtri(first) + np.random.default_rng(len(x)).standard_normal(len(x)) / 2
    return (rankdata(likeness, "ordinal").astype(int) - 1) // CLUSTER


def _clustered(rng: np.random.Generator, x: np.ndarray, f: np.ndarray) -> np.ndarray:
    """Half of the variance is shared within a cluster."""
    shared, own = rng.normal(0, SD / np.sqrt(2), (2, len(f)))
    return f + shared[clusters(x)] + own


@dataclass(frozen=True)
class Condition:
    """A kind of y. The truth, times `gain`, is on the scale of the loss's link."""

    name: str
    noise: Noise
    loss: str = "squared"
    gain: float = 1.0

    def of(self, problem: Problem) -> Problem:
        """The problem under this condition, with seeds of its own."""
        return replace(
            problem,
            name=f"{problem.name}, {self.name}",
            truth=lambda x: self.gain * problem.truth(x),
            noise=self.noise,
        )

    def mean(self, link: np.ndarray) -> np.ndarray:
        return {"squared": np.asarray, "logistic": expit, "poisson": np.exp}[self.loss](link)

    def groups(self, x: Any) -> dict[str, np.ndarray]:
        return {"groups": clusters(np.asarray(x))} if self.noise is _clustered else {}

    def fit(self, shape: Any, x: Any, y: np.ndarray) -> Any:
        if self.loss == "logistic":
            return ShapeClassifier(shape, progress=False).fit(x, y)
        return ShapeRegressor(shape, loss=self.loss, progress=False).fit(x, y, **self.groups(x))


CONDITIONS = [
    Condition("normal", noises.normal(SD)),
    Condition("unequal", noises.unequal(SD)),
    Condition("heavy", noises.student_t(3, SD / np.sqrt(3))),
    Condition("clustered", _clustered),
    Condition("labels", responses.bernoulli, "logistic", gain=3),
    Condition("counts", responses.overdispersed, "poisson", gain=2),
]

RISING = Problem("saturating", lambda x: 0.7 - 1.4 * np.exp(-4 * x))
LINE = Problem("line", lambda x: x - 0.5)
WAVE = Problem("wave", lambda x: 0.7 * np.sin(5 * x))
SMOOTH = [WAVE, RISING, LINE]
PEAK, CROSSING, SLOPE_AT = np.pi / 10, np.pi / 5, 0.5  # of the wave
JUMPING = [
    Problem("cliff", lambda x: np.sin(5 * x) / 2 + (x > 0.6) - 0.4),
    Problem("saw", lambda x: 0.75 * np.ceil(4 * x) - 3 * x - 0.375),
]
COEFFICIENT = 0.5


def _correlated(u: np.ndarray) -> np.ndarray:
    """Uniform columns; each of the others has a correlation of about 0.5 with the first."""
    z = ndtri(u)
    z[:, 1:] = 0.5 * z[:, :1] + np.sqrt(0.75) * z[:, 1:]
    return ndtr(z)


TABLE = Problem(
    "wave, line and nothing",
    lambda x: WAVE.truth(x[:, 0]) + COEFFICIENT * (x[:, 1] - 0.5),
    design=_correlated,
    d=3,
)
NULLS = [
    Problem("flat", np.zeros_like, C(1)),
    Problem("step", lambda x: (x > 0.5) - 0.5, C(1)),
    Problem("straight", LINE.truth, C(2)),
]


def _frame(x: np.ndarray) -> pd.DataFrame:
    return pd.DataFrame(x, columns=["wave", "line", "nothing"])


def _holds(low: float, high: float, value: float) -> float:
    return float(low <= value <= high)


def _curve(
    problem: Problem, condition: Condition, n: int, run: int, shape: Any = None
) -> tuple[Any, dict[str, float]]:
    """A fit, and what its pointwise intervals and its band do, on the response's scale."""
    case = condition.of(problem)
    x, y = case.sample(n, run)
    model, grid = condition.fit(shape, x, y), points(case, x)
    means = replace(problem, truth=lambda x: condition.mean(case.truth(x)))
    found = pointwise(means, grid, model.predict_interval(grid))
    band = model.predict_interval(grid, kind="simultaneous")
    return model, found | {
        "band": float(covered(band, means.truth(grid)).all()),
        "band_over_pointwise": np.ptp(band, axis=1).mean() / found["width"],
    }


def fit_and_error(peer: peers.RGam, x: np.ndarray, y: np.ndarray, grid: np.ndarray) -> np.ndarray:
    """mgcv's fit on the response's scale, and its standard error on the link's."""
    model = peer.fit(x, y).model_
    return np.array([model.predict(grid[:, None]), model.standard_errors(grid[:, None])])


def mgcv(problem: Problem, condition: Condition, n: int, run: int) -> dict[str, float]:
    """mgcv's intervals by REML. It is told the family, and the clusters as a random effect."""
    case = condition.of(problem)
    x, y = case.sample(n, run)
    grid, formula = points(case, x), "y ~ s(V1, k=20, bs='cr'), data=rows, method='REML'"
    family = {"squared": "gaussian", "logistic": "binomial", "poisson": "nb"}[condition.loss]
    peer = peers.RCall(f"mgcv::gam({formula}, family={family})")
    if groups := condition.groups(x):
        peer = peers.RCall(f"mgcv::gamm({formula}, random=list(V2=~1))$gam")
        x = np.column_stack([x, groups["groups"]])
    fit, error = cached(fit_and_error, peer, x, y, grid)
    link = {"squared": np.asarray, "logistic": logit, "poisson": np.log}[condition.loss](fit)
    ends = condition.mean(link[:, None] + np.outer(error, [-1.96, 1.96]))
    return pointwise(replace(problem, truth=lambda x: condition.mean(case.truth(x))), grid, ends)


def curve(
    problem: Problem, condition: Condition, n: int, estimator: Any, run: int
) -> dict[str, float]:
    if isinstance(estimator, peers.Peer):
        return mgcv(problem, condition, n, run) if run < PEER_RUNS else {}
    return _curve(problem, condition, n, run, estimator)[1]


def jump(problem: Problem, condition: Condition, n: int, run: int) -> dict[str, float]:
    """The runs take the true jumps in turn. Each is judged by the nearest that was reported.

    `place` and `size` count a jump that was not `found` as a miss; `*_if_found` leave it out.
    """
    model, found = _curve(problem, condition, n, run)
    place = JUMPS[problem.name][run % len(JUMPS[problem.name])]
    size = np.diff(condition.of(problem).truth(place + np.array([-1e-9, 1e-9]))).item()
    reported = model.jumps()
    distance = np.abs(reported["location"].to_numpy(float) - place)
    if not (distance < 0.1).any():
        return found | {"found": 0.0, "place": 0.0, "size": 0.0}
    row = reported.iloc[distance.argmin()]
    hits = {
        "place": _holds(row["location_low"], row["location_high"], place),
        "size": _holds(row["size_low"], row["size_high"], size),
    }
    return found | {"found": 1.0, **hits} | {f"{k}_if_found": hit for k, hit in hits.items()}


def functional(condition: Condition, n: int, run: int) -> dict[str, float]:
    """The wave's slope at a point, the place of its peak, and where it then falls through 0."""
    x, y = condition.of(WAVE).sample(n, run)
    model, grid = condition.fit(None, x, y), np.linspace(x.min(), x.max(), 1001)

    def crossing(f: Callable[[np.ndarray], np.ndarray]) -> float:
        values = f(grid)
        below = (values < 0) & (grid > grid[values.argmax()])
        return grid[below.argmax()] - (grid[1] - grid[0]) / 2 if below.any() else grid[-1]

    slope = condition.gain * 3.5 * np.cos(5 * SLOPE_AT)
    questions = {
        "slope": (lambda f: float(f.derivative()(SLOPE_AT)), slope),
        "peak": (lambda f: grid[f(grid).argmax()], PEAK),
        "crossing": (crossing, CROSSING),
    }
    found = {}
    for name, (question, answer) in questions.items():
        _, low, high = model.estimate(question)
        found[name] = _holds(low, high, answer)
    return found


def term_p_value(model: Any, term: str) -> float:
    """The p-value that ends the term's line in the summary."""
    lines = [line.split() for line in str(model.summary()).splitlines()]
    words = [line for line in lines if line[:1] == [term]]
    if not words:
        raise LookupError(f"The summary has no line that starts with {term!r}.")
    return float(words[0][-1].lstrip("<"))


def term(condition: Condition, n: int, run: int) -> dict[str, float]:
    """A coefficient beside smooth terms, and a smooth and a linear term that have no effect."""
    x, y = condition.of(TABLE).sample(n, run)
    known = Linear().on("line") + decomp.Auto().on("wave")
    smooth, linear = (
        condition.fit(known + shape.on("nothing"), _frame(x), y)
        for shape in (decomp.Auto(), Linear())
    )
    row = smooth.coefficients().loc["line"]
    return {
        "coefficient": _holds(row["low"], row["high"], condition.gain * COEFFICIENT),
        "rejects": term_p_value(smooth, "nothing") <= 0.05,
        "rejects_linear": linear.coefficients().loc["nothing", "p_value"] <= 0.05,
    }


def linear_model(condition: Condition, n: int, run: int) -> dict[str, float]:
    """Our standard errors over statsmodels' robust ones, as a mean over three coefficients."""
    sm = import_module("statsmodels.api")
    x, y = condition.of(TABLE).sample(n, run)
    X = _frame(x)
    shape = Linear().on("wave") + Linear().on("line") + Linear().on("nothing")
    ours = condition.fit(shape, X, y).coefficients().loc[list(X)]
    families = {"logistic": sm.families.Binomial(), "poisson": sm.families.Poisson()}
    if condition.loss in families:
        peer = sm.GLM(y, sm.add_constant(X), families[condition.loss]).fit(cov_type="HC0")
    elif groups := condition.groups(x):
        peer = sm.OLS(y, sm.add_constant(X)).fit(cov_type="cluster", cov_kwds=groups)
    else:
        peer = sm.OLS(y, sm.add_constant(X)).fit(cov_type="HC1")
    errors = peer.bse[list(X)]
    return {
        "ratio_of_errors": (ours["std_error"] / errors).mean(),
        "gap_in_errors": (abs(ours["estimate"] - peer.params[list(X)]) / errors).max(),
    }


def rejection(problem: Problem, condition: Condition, n: int, run: int) -> dict[str, float]:
    """With several columns, the test is of one term given the others."""
    x, y = condition.of(problem).sample(n, run)
    options: dict[str, Any] = condition.groups(x)
    if condition.loss != "squared":
        options["loss"] = condition.loss
    assert problem.shape is not None
    result = shape_test(problem.shape, _frame(x) if problem.d > 1 else x, y, **options)
    return {"rejects": result.pvalue <= 0.05}


def smooth(runs: int) -> pd.DataFrame:
    """`ratio` is of our mean width to mgcv's."""
    estimators = {"default": None, "mgcv": peers.MGCV_DEFAULT}
    trials = replicate(
        curve, runs, problem=SMOOTH, condition=CONDITIONS, n=SIZES, estimator=estimators
    )
    return with_means(against(trials, ["mgcv"], "width"))


def shaped(runs: int) -> pd.DataFrame:
    """`ratio` is of the mean width under a true shape to that without it."""
    estimators = {"Auto() & C(1)": decomp.Auto() & C(1), "default": None}
    trials = replicate(
        curve, runs, problem=[RISING], condition=CONDITIONS, n=SIZES, estimator=estimators
    )
    return against(trials, ["default"], "width")


def jumps(runs: int) -> pd.DataFrame:
    trials = replicate(jump, runs, problem=JUMPING, condition=CONDITIONS, n=(200, 500, 2000))
    return summarise(trials)


def functionals(runs: int) -> pd.DataFrame:
    return summarise(replicate(functional, runs, condition=CONDITIONS, n=SIZES))


def terms(runs: int) -> pd.DataFrame:
    return summarise(replicate(term, runs, condition=CONDITIONS, n=SIZES))


def linear(runs: int) -> pd.DataFrame:
    """It needs statsmodels. The two agree run by run, so it takes a tenth of the runs."""
    return summarise(replicate(linear_model, max(runs // 10, 2), condition=CONDITIONS, n=SIZES))


def size(runs: int) -> pd.DataFrame:
    one_term: Any = C(1).on("nothing")
    nulls = [*NULLS, replace(TABLE, shape=one_term)]
    trials = replicate(rejection, runs, problem=nulls, condition=CONDITIONS, n=SIZES)
    return pd.concat([summarise(trials), pooled(trials, "problem")])


def power(runs: int) -> pd.DataFrame:
    """On the manual's dip, whose noise is normal with sd 0.1."""
    conditions = [Condition("normal", DIP.noise)]
    return summarise(replicate(rejection, runs, problem=[DIP], condition=conditions, n=[100]))


PARTS: dict[str, Part] = {
    part.__name__: part for part in (smooth, shaped, jumps, functionals, terms, linear, size, power)
}


def run(runs: int = 300, parts: Sequence[str] = ()) -> pd.DataFrame:
    return run_parts(PARTS, parts, runs)


def plot(table: pd.DataFrame) -> Figure:
    shares = [
        "pointwise",
        "near_jump",
        "band",
        "place",
        "size",
        "slope",
        "peak",
        "crossing",
        "coefficient",
    ]
    guides = dict.fromkeys(shares, (0.95,)) | {"rejects": (0.05,), "ratio_of_errors": (1,)}
    return dots(table, ["problem", "condition", "estimator"], "n", guides | {"ratio": (1,)})
