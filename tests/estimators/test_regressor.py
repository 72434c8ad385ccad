import pickle

import numpy as np
import pandas as pd
import pytest
from sklearn.base import clone
from sklearn.exceptions import NotFittedError
from sklearn.model_selection import GridSearchCV, cross_val_score
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import StandardScaler
from sklearn.utils.estimator_checks import parametrize_with_checks
from tqdm import tqdm

from decomp import Bounded, C, F, ShapeError, ShapeRegressor
from tests.support import EXEMPT, derivative, fitted, wave


@parametrize_with_checks([ShapeRegressor()], expected_failed_checks=lambda estimator: EXEMPT)
def test_scikit_learn_checks(estimator, check):
    check(estimator)


@pytest.mark.parametrize("shape", [F(2), F(1, L=[0, 5]) & Bounded(-1, 1), None], ids=repr)
def test_clone_and_pickle(shape):
    x, y, _ = wave(60)
    model = ShapeRegressor(shape)
    before = model.get_params()
    expected = model.fit(x, y).predict(x)
    assert clone(model).get_params() == model.get_params() == before
    np.testing.assert_array_equal(clone(model).fit(x, y).predict(x), expected)
    np.testing.assert_array_equal(pickle.loads(pickle.dumps(model)).predict(x), expected)


def test_pipelines_and_model_selection():
    x, y, _ = wave(200)
    pipeline = make_pipeline(StandardScaler(), ShapeRegressor(F(2)))
    assert cross_val_score(pipeline, x[:, None], y).mean() > 0.85
    search = GridSearchCV(ShapeRegressor(), {"shape": [C(1), F(1)]}).fit(x, y)
    assert search.best_params_ == {"shape": F(1)}


def test_at_a_fixed_L_weights_count_as_repeats():
    x, y, _ = wave(40)
    w = np.arange(40) % 3
    expected = fitted(F(2, L=30.0), x.repeat(w), y.repeat(w), at=x)
    np.testing.assert_allclose(fitted(F(2, L=30.0), x, y, w), expected, atol=1e-9)


@pytest.mark.parametrize(("shape", "k", "sign"), [(F(1), 1, 1), (-F(2), 2, -1), (F(3), 3, 1)])
def test_components_are_a_shape_and_a_power(shape, k, sign):
    x, y, _ = wave(200)
    model = ShapeRegressor(shape).fit(5 * x, y)
    grid = pd.Series(np.linspace(0.1, 4.9, 50), index=range(50, 100))
    parts = model.components(grid)
    assert parts.index.equals(grid.index)
    np.testing.assert_allclose(parts["g"] - parts["polynomial"], model.predict(grid), atol=1e-12)
    np.testing.assert_allclose(parts["polynomial"], sign * model.L_ * grid**k / [1, 2, 6][k - 1])
    assert (sign * np.diff(parts["g"], k)).min() > -1e-9
    assert (sign * derivative(model, k, 0.1, 4.9, 50)).min() == pytest.approx(-model.L_, rel=1e-5)


def test_a_constraint_in_the_wrong_direction_is_pointed_out():
    x = np.arange(20.0)
    assert "wrong way" in str(ShapeRegressor(C(1)).fit(x, -x).summary())
    assert "wrong way" not in str(ShapeRegressor(C(1)).fit(x, x).summary())


@pytest.mark.parametrize("shape", [F(1), None], ids=repr)
def test_names_stay_text(shape):
    x, y, _ = wave(50)
    name = r"_<b>$\oops$"
    model = ShapeRegressor(shape).fit(pd.DataFrame({name: x}), pd.Series(y, name=name))
    assert "<b>" not in model.summary()._repr_html_()
    figure = model.plot()
    figure.canvas.draw()  # would fail on the unknown symbol, if the name were read as maths
    assert "oops" in figure.axes[0].get_xlabel()


@pytest.mark.parametrize("progress", [True, False])
def test_long_fits_show_progress(monkeypatch, capsys, progress):
    start = tqdm.__init__
    monkeypatch.setattr(tqdm, "__init__", lambda bar, **given: start(bar, **given | {"delay": 0}))
    fitted(F(1), *wave(50), progress=progress)
    assert ("Fitting" in capsys.readouterr().err) == progress


@pytest.mark.parametrize(
    "option",
    [{"cv": 1}, {"cv": "third"}, {"solver": "ecos"}, {"selector": "max"}, {"extrapolate": "nan"}],
    ids=str,
)
def test_wrong_options_are_named(option):
    with pytest.raises(ValueError, match=f"{next(iter(option))} must be"):
        fitted(C(1), [1, 2], [1, 2], **option)


def test_misuse_is_explained():
    with pytest.raises(NotFittedError):
        ShapeRegressor().summary()
    with pytest.raises(ShapeError, match=r"\.on\("):
        fitted(F(1), np.eye(3), [1, 2, 3])
