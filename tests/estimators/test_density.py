import pickle
from itertools import pairwise

import cvxpy as cp
import numpy as np
import pandas as pd
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from scipy import stats
from scipy.integrate import quad
from scipy.spatial import ConvexHull
from sklearn.base import clone
from sklearn.exceptions import NotFittedError
from sklearn.model_selection import GroupKFold, cross_val_score

from decomp import (
    Auto,
    Bounded,
    C,
    DataError,
    EmptyClassError,
    F,
    Periodic,
    Shape,
    ShapeDensity,
    ShapeError,
    Sigma,
    Smooth,
    SolverError,
    Through,
)

X = np.random.default_rng(0).gamma(3, size=300)


class Falling(Shape):
    def constraints(self, f):
        return [cp.diff(f.values) <= 0]


def integral(f, points):
    t, w = np.polynomial.legendre.leggauss(12)
    half = np.diff(points) / 2
    values = f((points[:-1, None] + np.outer(half, t + 1)).ravel())
    return half @ values.reshape(-1, 12) @ w


def mass(model):
    """By a quadrature of its own, split where the density may jump."""
    distribution = model.model_.distribution
    breaks = np.unique(np.concatenate([part.curve.breaks for part in distribution.parts]))
    points = np.interp(np.arange(8 * len(breaks) - 7) / 8, np.arange(len(breaks)), breaks)
    return integral(model.pdf, distribution.scale.user(points))


def grenander(x, w, at):
    """The left slope of the least concave majorant of the distribution function, from 0."""
    values, index = np.unique(x, return_inverse=True)
    t, p = np.append(0, values), np.append(0, np.cumsum(np.bincount(index, w)) / w.sum())
    corners = np.sort(ConvexHull(np.column_stack([[*t, t[-1]], [*p, -1]])).vertices)[:-1]
    return (np.diff(p[corners]) / np.diff(t[corners]))[np.searchsorted(t[corners], at) - 1]


@settings(max_examples=15)
@given(st.integers(0, 10**6), st.integers(5, 200), st.booleans(), st.booleans())
def test_falling_densities_are_grenanders_estimator(seed, n, tied, log):
    rng = np.random.default_rng(seed)
    x, w = np.append(rng.exponential(size=n) % 9, 9), rng.uniform(0.1, 3, n + 1)
    x = np.ceil(8 * x) / 8 if tied else x
    at = np.append(x, rng.uniform(0, 9, 50))
    model = ShapeDensity(-C(1), log, support=(0, 12)).fit(x, sample_weight=w)
    assert model.pdf(at) == pytest.approx(grenander(x, w, at), rel=1e-6)
    assert model.pdf([-0.1, 9.1, 13]).tolist() == [0, 0, 0]
    mirrored = ShapeDensity(C(1), log, support=(-12, 0)).fit(-x, sample_weight=w)
    assert mirrored.pdf(-at) == pytest.approx(model.pdf(at), rel=1e-6)


@pytest.mark.parametrize("draw", ["normal", "exponential", "standard_cauchy", "poisson"])
def test_the_log_concave_fit_meets_the_conditions_for_the_mle(draw):
    """Duembgen and Rufibach: the integrated cdf is at most the data's, and equal at each kink."""
    x = np.sort(getattr(np.random.default_rng(1), draw)(size=150)).astype(float)
    model, t = ShapeDensity(-C(2), log=True).fit(x), np.unique(x)
    fitted = np.cumsum([0] + [integral(model.cdf, np.linspace(*ab, 9)) for ab in pairwise(t)])
    gap = (fitted - np.maximum(t[:, None] - x, 0).mean(axis=1)) / x.std()
    bends = np.diff(np.diff(model.score_samples(t)) / np.diff(t)) * x.std()
    assert model.support_ == pytest.approx((x[0], x[-1]))
    assert bends.max() < 1e-7
    assert gap.max() < 1e-7
    assert np.abs(gap[np.r_[True, bends < -1e-5, True]]).max() < 1e-7
    mean = sum(
        quad(lambda v: v * model.pdf([v])[0], *ab)[0]
        for ab in pairwise(t[np.r_[True, bends < -1e-5, True]])
    )
    assert mean == pytest.approx(x.mean(), abs=1e-7 * x.std())


# Each class with the derivative that it bounds, and the bounds in units of L.
CLASSES = [
    (C(1), 1, 0, np.inf),
    (F(1), 1, -1, np.inf),
    (-F(1), 1, -np.inf, 1),
    (Sigma(1), 1, -1, 1),
    (F(1, signed=True), 1, -1, np.inf),
    (C(2), 2, 0, np.inf),
    (-C(2), 2, -np.inf, 0),
    (C(2) & -C(1), 2, 0, np.inf),
    (F(2), 2, -1, np.inf),
    (-F(2), 2, -np.inf, 1),
    (Sigma(2), 2, -1, 1),
    (F(3), 3, -1, np.inf),
    (Sigma(4), 4, -1, 1),
    (Falling(), 1, -np.inf, 0),
    (Falling().relax(by=np.negative, L=[0.1, 1]), 1, -np.inf, 1),
]


@pytest.mark.parametrize("log", [False, True])
@pytest.mark.parametrize(("shape", "k", "low", "high"), CLASSES, ids=repr)
def test_every_class_gives_a_density_in_the_class(shape, k, low, high, log):
    model = ShapeDensity(shape, log, cv=2).fit(X)
    grid = np.linspace(*model.support_, 82)[1:-1]
    f = model.score_samples(grid) if log else model.pdf(grid)
    derivative = np.diff(f, k) / (grid[1] - grid[0]) ** k
    assert mass(model) == pytest.approx(1, abs=1e-10)
    assert model.pdf(grid).min() >= 0
    assert low == -np.inf or derivative.min() >= low * model.L_ - 1e-5
    assert high == np.inf or derivative.max() <= high * model.L_ + 1e-5
    assert np.isfinite(model.path_["loss"]).any() or model.path_.empty


@pytest.mark.parametrize("log", [False, True])
def test_bounds_points_and_peaks_hold_in_the_users_units(log):
    link, grid = np.log if log else float, np.linspace(0, 12, 500)
    peak = C(1).between(None, 2.5) & -C(1).between(2.5, None)
    shape = peak & Bounded(None, link(0.2)) & Through(0, link(0.01))
    model = ShapeDensity(shape, log).fit(X)
    assert model.pdf(grid).max() == pytest.approx(0.2)
    assert model.pdf([0, 2.5]) == pytest.approx([0.01, 0.2], rel=1e-6)
    assert mass(model) == pytest.approx(1, abs=1e-10)
    with pytest.raises(EmptyClassError):
        ShapeDensity(-C(1) & Bounded(None, link(0.01)), log).fit(X)


@pytest.mark.parametrize("log", [False, True])
def test_the_kernels_agree_with_cvxpy(log):
    for shape in (-C(1), F(1, L=0.2), Sigma(1, L=0.3), -C(2), F(2, L=0.3), Sigma(3, L=0.5)):
        quick, plain = (ShapeDensity(shape, log, solver=s).fit(X) for s in ("auto", "clarabel"))
        assert quick.pdf(X) == pytest.approx(plain.pdf(X), abs=1e-4)


def test_no_third_derivative_of_the_logarithm_gives_a_normal_on_any_support():
    x = np.random.default_rng(0).normal(3, 2, 3000)
    model = ShapeDensity(Sigma(3, L=0), log=True, support=(-100, 100)).fit(x)
    assert model.pdf(x) == pytest.approx(stats.norm(x.mean(), x.std()).pdf(x), abs=3e-3)


def test_a_periodic_density_wraps():
    hours = np.random.default_rng(0).normal(23, 2, 400)
    model = ShapeDensity(Sigma(2, L=0.3) & Periodic(24, start=0), log=True).fit(hours)
    assert model.support_ == (0, 24)
    assert model.pdf([25, 23.9999]) == pytest.approx(model.pdf([1, 0]), rel=1e-3)
    assert model.pdf([1])[0] == pytest.approx(stats.norm(23, 2).pdf(25), rel=0.25)
    assert mass(model) == pytest.approx(1)


@pytest.mark.parametrize(("shape", "log"), [(F(1), False), (-F(2), True), (Sigma(2), True)])
def test_a_stray_row_does_not_decide_L(shape, log):
    x = np.random.default_rng(0).normal(size=1000)
    model, grid = ShapeDensity(shape, log).fit(np.append(x, 40)), np.linspace(-3, 3, 200)
    assert np.isfinite(model.path_["loss"]).all()
    assert np.abs(model.pdf(grid) - stats.norm.pdf(grid)).mean() < 0.025


@pytest.mark.parametrize(("shape", "log"), [(None, False), (F(1), False), (-F(2), True)])
def test_row_order_units_and_the_scale_of_weights_do_not_matter(shape, log):
    rng = np.random.default_rng(0)
    x, w, rows = X.round(2), rng.integers(0, 4, len(X)), rng.permutation(len(X))
    at = np.linspace(0.51, 7.03, 40)
    expected = ShapeDensity(shape, log).fit(x, sample_weight=w).pdf(at)
    for unit, origin in ((1e-9, 0), (1e9, -3e9), (3600, 1.7e9)):
        model = ShapeDensity(shape, log).fit(origin + unit * x[rows], sample_weight=w[rows] / unit)
        assert unit * model.pdf(origin + unit * at) == pytest.approx(expected, rel=1e-4)


@pytest.mark.parametrize("log", [False, True])
def test_whole_weights_are_repeated_rows_at_a_fixed_L(log):
    w, model = np.arange(len(X)) % 3, ShapeDensity(F(2, L=0.3), log)
    repeated = clone(model).fit(np.repeat(X, w))
    assert model.fit(X, sample_weight=w).pdf(X) == pytest.approx(repeated.pdf(X), abs=1e-6)


def test_rounded_data_grow_no_spikes():
    x, grid = np.random.default_rng(0).normal(0, 3, 5000).round(), np.linspace(-8, 8, 321)
    for model in (ShapeDensity(), ShapeDensity(F(1)), ShapeDensity(F(3), log=True)):
        assert model.fit(x).pdf(grid) == pytest.approx(stats.norm(0, 3).pdf(grid), abs=0.015)


@pytest.mark.parametrize("draw", ["standard_cauchy", "lognormal", "uniform"])
@pytest.mark.parametrize("n", [2, 9, 500])
def test_the_default_is_a_density_that_is_positive_everywhere(draw, n):
    x, new = getattr(np.random.default_rng(2), draw)(size=(2, 500))
    model = ShapeDensity().fit(x[:n])
    assert mass(model) == pytest.approx(1, abs=1e-9)
    assert np.isfinite(model.score_samples([*new, -1e9, 1e9])).all()


def test_pdf_cdf_quantiles_samples_and_scores_agree():
    model, q = ShapeDensity(support=(0, np.inf)).fit(X), np.array([0.9999, 0.02, 0.5])
    assert model.support_ == (0, np.inf)
    assert model.cdf([-1, 1e6]).tolist() == [0, 1]
    assert np.diff(model.cdf([1, 4])) == pytest.approx(
        integral(model.pdf, np.linspace(1, 4, 3000)), abs=1e-4
    )
    assert model.cdf(model.ppf(q)) == pytest.approx(q, abs=1e-9)
    assert stats.kstest(model.sample(5000, random_state=0), model.cdf).pvalue > 0.01
    assert model.sample(3, 1).tolist() == model.sample(3, 1).tolist() != model.sample(3).tolist()
    assert model.score(X) == pytest.approx(np.log(model.pdf(X)).sum())
    assert model.score([-1, 2], sample_weight=[0, 3]) == pytest.approx(3 * model.score([2]))
    parts = model.components(X)
    assert parts.drop(columns="f").sum(axis=1).to_numpy() == pytest.approx(parts["f"], abs=1e-3)


def test_dates_count_days():
    start = pd.Timestamp("2020-03-01", tz="UTC")
    when = pd.DataFrame({"<when> $": start + pd.to_timedelta(X, "D")})
    model = ShapeDensity(F(1), support=("2020-03-01", None)).fit(when)
    assert model.pdf(when) == pytest.approx(ShapeDensity(F(1), support=(0, None)).fit(X).pdf(X))
    assert model.support_[0] == start
    assert (model.sample(20, 0) >= start).all()
    assert len(model.plot().axes) == 3


def test_it_is_a_scikit_learn_estimator():
    model = ShapeDensity([Falling(), F(1), -C(2)], log=True, cv=2)
    with pytest.raises(NotFittedError):
        model.pdf(X)
    copy = pickle.loads(pickle.dumps(clone(model).fit(X)))
    assert copy.pdf(X).tolist() == model.set_params(n_jobs=2).fit(X).pdf(X).tolist()
    assert copy.summary().parts["weight"].sum() == pytest.approx(1)
    assert len(copy.plot().axes) == 3
    assert np.isfinite(cross_val_score(ShapeDensity(), X[:, None], cv=2)).all()


@pytest.mark.parametrize("log", [False, True])
@pytest.mark.parametrize(
    "options",
    [
        {"cv": "half", "refit": False},
        {"refit": False},
        {"selector": "median_of_means"},
        {"cv": GroupKFold(3)},
    ],
)
def test_the_solvers_options_apply(options, log):
    groups = np.arange(len(X)) // 10 if isinstance(options.get("cv"), GroupKFold) else None
    model = ShapeDensity(Sigma(2), log, **options).fit(X, groups=groups)
    assert mass(model) == pytest.approx(1)
    assert np.abs(model.pdf(X) - stats.gamma(3).pdf(X)).mean() < 0.04


@pytest.mark.parametrize("log", [False, True])
def test_the_path_is_in_the_users_units(log):
    model = ShapeDensity(Sigma(2), log).fit(1000 * X)
    truth = stats.gamma(3, scale=1000)
    assert model.path_["loss"].min() == pytest.approx(
        truth.entropy() if log else -3 / 16e3, rel=0.1
    )


@pytest.mark.parametrize(
    ("options", "x", "error", "message"),
    [
        ({}, [1, 1, 1], DataError, "2 distinct"),
        ({}, [1, np.nan, 2], DataError, "missing"),
        ({}, ["a", "b"], DataError, "text"),
        ({}, np.eye(3), DataError, "one column"),
        ({}, [*X, 1e12], DataError, "too fine"),
        ({"support": (0, 2)}, [1, 2, 3], DataError, "outside the given support"),
        ({"support": (2, 0)}, [1, 2], ValueError, "low < high"),
        ({"support": 3}, [1, 2], ValueError, "pair"),
        ({"log": "yes"}, [1, 2], ValueError, "True or False"),
        ({"shape": F(1).on(0)}, [1, 2], ShapeError, "one column"),
        ({"shape": []}, [1, 2], ShapeError, "empty"),
        ({"shape": Through(5, 0), "support": (0, 3)}, [1, 2], ShapeError, "outside"),
    ],
)
def test_bad_input_is_named_and_leaves_the_fit_alone(options, x, error, message):
    model = ShapeDensity(-C(1)).fit(X)
    before = model.pdf(X)
    with pytest.raises(error, match=message):
        model.set_params(**options).fit(x)
    assert model.pdf(X).tolist() == before.tolist()


def l1_error(model, truth):
    grid = np.linspace(*truth.ppf([1e-5, 1 - 1e-5]), 20_001)
    return np.trapezoid(np.abs(model.pdf(grid) - truth.pdf(grid)), grid)


@pytest.mark.parametrize("log", [False, True])
@pytest.mark.parametrize("concave", [False, True])
def test_a_penalised_density_agrees_with_a_direct_cvxpy_model(log, concave):
    x, strength = 4 * np.random.default_rng(0).beta(2, 4, 400), 0.02 if log else 0.05
    t, h = np.linspace(0, 4, 201, retstep=True)
    f, widths = cp.Variable(len(t)), np.r_[h / 2, np.full(len(t) - 2, h), h / 2]
    seen = np.maximum(1 - np.abs(x[:, None] - t) / h, 0).mean(axis=0)
    penalty = strength * cp.sum_squares(cp.diff(f, 2) / h**2) * h / 4
    loss = widths @ cp.exp(f) - seen @ f if log else widths @ cp.square(f) - 2 * seen @ f
    held = [cp.diff(f, 2) <= 0] * concave + [f >= 0, widths @ f == 1] * (not log)
    cp.Problem(cp.Minimize(loss + penalty), held).solve("CLARABEL")
    shape = Smooth(2, strength=strength)
    model = ShapeDensity(shape & -C(2) if concave else shape, log, support=(0, 4)).fit(x)
    assert model.pdf(t) == pytest.approx(np.exp(f.value) if log else f.value, abs=4e-3)


@pytest.mark.parametrize("k", [1, 2, 3])
def test_a_smooth_log_density_reports_the_strength_that_gives_it(k):
    tuned = ShapeDensity(Smooth(k), log=True).fit(X)
    fixed = ShapeDensity(Smooth(k, strength=tuned.tuned_["strength"]), log=True).fit(X)
    assert np.abs(tuned.pdf(X) - fixed.pdf(X)).mean() < 2e-3  # their knots differ
    assert l1_error(tuned, stats.gamma(3)) < 0.2
    assert mass(tuned) == pytest.approx(1, abs=1e-10)


@pytest.mark.parametrize("shape", [Smooth() & -C(2), Auto() & -C(2), Smooth() & -F(2)], ids=repr)
def test_a_smooth_log_density_keeps_its_class(shape):
    x = np.random.default_rng(0).normal(np.tile([-1.5, 1.5], 200))
    model = ShapeDensity(shape, log=True, cv=2).fit(x)
    grid, step = np.linspace(*model.support_, 82, retstep=True)
    assert np.diff(model.score_samples(grid[1:-1]), 2).max() / step**2 <= model.L_ + 1e-6
    assert mass(model) == pytest.approx(1, abs=1e-10)


@pytest.mark.parametrize("n", [5000, 500_000])
def test_a_table_of_counts_is_as_good_as_its_rows(n):
    x, truth = np.random.default_rng(0).gamma(4, 5, n).round(), stats.gamma(4, scale=5)
    values, counts = np.unique(x, return_counts=True)
    rows, table = ShapeDensity().fit(x), ShapeDensity().fit(values, sample_weight=counts)
    assert l1_error(table, truth) < min(1.2 * l1_error(rows, truth), 0.05)


@pytest.mark.parametrize("shape", [None, F(2)], ids=repr)
@pytest.mark.parametrize("copies", ["doubled", "bootstrap"])
def test_copies_count_as_weights(copies, shape):
    rng = np.random.default_rng(0)
    rows = np.arange(600) % 300 if copies == "doubled" else rng.integers(300, size=300)
    distinct, counts = np.unique(rows, return_counts=True)
    repeated = ShapeDensity(shape).fit(X[rows])
    weighted = ShapeDensity(shape).fit(X[distinct], sample_weight=counts)
    assert repeated.pdf(X) == pytest.approx(weighted.pdf(X), abs=1e-6)
    assert l1_error(repeated, stats.gamma(3)) < 0.25


@pytest.mark.parametrize("steps", [(1, 0.1), (1, 1e-9), (10, 5, 1, 1), (5, 1, 1, 1)], ids=str)
@pytest.mark.parametrize(("n", "most"), [(500, 0.13), (5000, 0.06)])
def test_heaped_values_grow_no_comb(steps, n, most):
    x, step = np.random.default_rng(0).normal(70, 10, n), np.resize(steps, n)
    heaped = step * (x / step).round()
    assert l1_error(ShapeDensity().fit(heaped), stats.norm(70, 10)) < most
    pounds = ShapeDensity().fit(2.2 * heaped[::-1] + 1)
    assert l1_error(pounds, stats.norm(155, 22)) < most


def test_narrow_peaks_in_rounded_data_are_not_taken_for_heaps():
    rng = np.random.default_rng(0)
    x = rng.normal(7 * rng.integers(6, size=20_000), 1.5).round()
    fit = ShapeDensity().fit(x).pdf([14, 17.5])
    assert fit[0] > 5 * fit[1]


def test_groups_that_share_their_draw_count_once():
    rng = np.random.default_rng(0)
    groups = np.arange(100).repeat(20)
    x = rng.normal(size=100)[groups] + rng.normal(0, 0.01, 2000)
    grouped, plain = ShapeDensity().fit(x, groups=groups), ShapeDensity().fit(x)
    assert l1_error(grouped, stats.norm()) < min(0.25, l1_error(plain, stats.norm()) / 2)


def test_many_zeros_keep_their_share():
    x = np.where(np.arange(300) % 3, X, 0.0)
    assert ShapeDensity().fit(x).cdf([0.3]) == pytest.approx(1 / 3, abs=0.03)


def test_heavy_tails_are_followed_or_refused():
    x = np.random.default_rng(0).standard_cauchy(3000)
    for shape in (None, Smooth(2, ranked=True)):
        model = ShapeDensity(shape, log=True).fit(x)
        assert model.pdf([-3, 0, 1]) == pytest.approx(stats.cauchy.pdf([-3, 0, 1]), rel=0.15)
    with pytest.raises(SolverError, match="logarithm"):
        ShapeDensity(Smooth(3), log=True).fit(np.append(X, -1e7))
