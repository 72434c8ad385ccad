import pickle
from itertools import pairwise

import cvxpy as cp
import numpy as np
import pandas as pd
import pytest

from decomp import C, Categorical, F, Quantile, ShapeRegressor, Sigma
from tests.losses.cases import pinball
from tests.support import fitted, wave

QS = [0.3, 0.4, 0.5, 0.6]


def test_quantiles_that_would_cross_are_the_joint_optimum():
    _, y, w = wave(40)
    x = np.arange(40.0)
    alone = np.column_stack([fitted(C(2), x, y, w, loss=Quantile(q)) for q in QS])
    assert np.diff(alone).min() < -0.01

    def total(f):
        return sum(w @ pinball(q)(y, f[:, j]) for j, q in enumerate(QS))

    f = cp.Variable((40, len(QS)))
    constraints = [cp.diff(f, 2, axis=0) >= 0, cp.diff(f, axis=1) >= 0]
    best = cp.Problem(cp.Minimize(total(f)), constraints).solve("CLARABEL")
    assert total(cp.Constant(fitted(C(2), x, y, w, loss=Quantile(QS)))).value == pytest.approx(best)


@pytest.mark.parametrize(
    ("shape", "k", "sign", "reach"),
    [
        (C(1), 1, 1, 1),
        (F(1), 1, 1, 1),
        (Sigma(1), 1, -1, 1),
        (C(2), 2, 1, 1),
        (-C(2) & -C(1), 2, -1, 1),
        (-F(2), 2, -1, 0),
        (Sigma(2, L=30.0), 2, 1, 0),
        (C(3), 3, 1, 0),
    ],
    ids=repr,
)
def test_quantiles_never_cross_and_keep_their_shape(shape, k, sign, reach):
    x, y, _ = wave(70, seed=3, noise=0.6)
    model = ShapeRegressor(shape, loss=Quantile(QS)).fit(x, y)
    assert (np.diff(model.predict(np.linspace(-3, 4, 2000))) >= 0).all()
    assert model.L_.nunique() == 1
    ends = [x.min() - reach, x.max() + reach]
    # A tail does not follow a spike, so curvature holds on each side of an end.
    for low, high in pairwise(np.union1d(ends, [x.min(), x.max()]) if k > 1 else ends):
        grid, step = np.linspace(low, high, 101, retstep=True)
        found = sign * np.diff(model.predict(grid), k, axis=0) / step**k
        assert (found > -model.L_.max() - 1e-3).all()


def test_additive_quantiles_never_cross_and_keep_their_shape():
    rng = np.random.default_rng(0)
    X = pd.DataFrame(rng.random((80, 2)), columns=["a", "b"])
    y = X.a - (X.b - 0.5) ** 2 + 0.3 * rng.standard_normal(80)
    model = ShapeRegressor(C(1).on("a") + (-C(2)).on("b"), loss=Quantile(QS)).fit(X, y)
    a, b = np.meshgrid(*[np.linspace(-0.5, 1.5, 30)] * 2, indexing="ij")
    f = model.predict(pd.DataFrame({"a": a.ravel(), "b": b.ravel()})).reshape(30, 30, -1)
    assert np.diff(f, axis=2).min() >= 0
    assert np.diff(f, axis=0).min() > -1e-6
    for side in (b[0] < X.b.min(), (b[0] > X.b.min()) & (b[0] < X.b.max()), b[0] > X.b.max()):
        assert np.diff(f[:, side], 2, axis=1).max() < 1e-6
    assert model.L_.shape == (4, 2)
    assert list(model.summary().parts["quantile"]) == list(np.repeat(QS, 2))


@pytest.mark.parametrize("shape", [F(2), None], ids=repr)
def test_a_fit_of_several_quantiles_reads_like_any_other(shape):
    x, y, _ = wave(150)
    model = ShapeRegressor(shape, loss=Quantile([0.1, 0.9])).fit(x, y)
    new = np.random.default_rng(1).normal(np.sin(6 * x.argsort().argsort() / 150), 0.2, (20, 150))
    f = pickle.loads(pickle.dumps(model)).predict(x)
    assert np.mean((f[:, 0] < new) & (new < f[:, 1])) == pytest.approx(0.8, abs=0.1)
    assert set(model.path_["quantile"]) == {0.1, 0.9}
    assert len(model.components(x)[0.9]) == 150
    assert 0.5 < model.score(x, y) < 1
    assert "q = 0.1, 0.9" in str(model.summary())
    assert len(model.plot().axes[0].lines) == 2


@pytest.mark.parametrize("q", [0.1, 0.9])
def test_a_tuned_quantile_covers_new_rows_at_its_level(q):
    rng = np.random.default_rng(0)
    x = rng.random((8, 2000))
    y = rng.normal(np.sin(8 * x), 0.1)
    fits = [fitted(F(1), x[j], y[j], at=x[j - 1], loss=Quantile(q)) for j in range(8)]
    assert np.mean(np.roll(y, 1, axis=0) < fits) == pytest.approx(q, abs=0.02)


def test_numeric_codes_are_drawn_as_levels():
    X = np.column_stack([np.arange(60.0), np.arange(60) % 3])
    model = ShapeRegressor(C(1).on(0) + Categorical().on(1), loss=Quantile([0.25, 0.75]))
    figure = model.fit(X, X.sum(axis=1) + np.sin(X[:, 0])).plot()
    assert len(figure.axes[1].lines[0].get_xdata()) == 3
