import numpy as np
import pandas as pd
import pytest

from decomp import Auto, Categorical, Linear, ShapeClassifier, ShapeRegressor, Smooth


def table(n=300):
    rng = np.random.default_rng(0)
    X = pd.DataFrame(rng.random((n, 3)), columns=["a", "b", r"$\c$"])
    X["sex"], X["site"] = rng.choice(["f", "m"], n), [f"site {j % 40}" for j in range(n)]
    return X, rng.normal(np.sin(5 * X["a"]) * (X["sex"] == "f") + X["b"] / 10, 1)


def test_each_kind_of_term_has_its_panel():
    X, y = table()
    shape = Smooth().on("a", by="sex") + Auto().on("b", r"$\c$") + Categorical().on("site")
    figure = ShapeRegressor(shape).fit(X, y).plot()
    figure.canvas.draw()
    curves, surface, levels = figure.axes[:3]
    assert curves.get_legend_handles_labels()[1] == ["f", "m"]
    assert type(surface.collections[0]).__name__ == "QuadMesh"
    assert len({label.get_text() for label in levels.get_xticklabels()}) == 40


def test_a_panel_is_scaled_to_its_effect_unless_residuals_are_asked_for():
    X, y = table()
    model = ShapeRegressor(Linear().on("b") + Smooth().on("a")).fit(X, y)
    plain, dotted = (np.ptp(model.plot(residuals=own).axes[0].get_ylim()) for own in (False, True))
    assert plain < 1 < 4 < dotted


def test_of_many_terms_the_most_important_are_drawn():
    rng = np.random.default_rng(0)
    X = rng.random((300, 15))
    figure = ShapeRegressor(Auto(interactions=0)).fit(X, rng.normal(X[:, -1], 0.1)).plot(None)
    assert figure.get_suptitle() == "The 12 most important of 15 terms"
    assert figure.axes[-1].get_xlabel() == "x14"


@pytest.mark.parametrize("estimator", [ShapeRegressor, ShapeClassifier])
def test_diagnostics_show_correlated_residuals(estimator):
    noise = np.convolve(np.random.default_rng(0).normal(size=403), np.ones(4), "valid")
    y = noise if estimator is ShapeRegressor else noise > 0
    figure = estimator(Linear()).fit(np.arange(400)[::-1], y).plot("diagnostics")
    lags = figure.axes[2].collections[0].get_segments()
    assert len(figure.axes) == 3
    assert lags[0][1, 1] > 0.4 > 0.2 > abs(lags[5][1, 1])
