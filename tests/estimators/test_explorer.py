from dataclasses import dataclass

import numpy as np
import pytest
from sklearn.isotonic import IsotonicRegression

from decomp import Auto, C, F, Monotone, Shape, ShapeError, ShapeRegressor, Smooth, Through, explore
from decomp.data.tables import read_data
from decomp.models.sweep import Sweep
from tests.support import wave


@dataclass(frozen=True)
class TotalVariation(Shape):
    def constraints(self, f):
        return [f.variation(0) <= f.tuned("budget")]


@pytest.mark.parametrize(
    "shape", [F(2), Smooth(2), Smooth(2) & C(1), TotalVariation(), F(1, signed=True)], ids=repr
)
def test_the_slider_starts_at_the_chosen_value_is_even_in_its_log_and_redraws(shape):
    x, y, _ = wave(60)
    slider, picture = explore(x, y, shape).children
    tuned = ShapeRegressor(shape).fit(x, y).tuned_
    assert {slider.description: slider.value} == tuned.to_dict()

    stops = np.array([value for _, value in slider.options])
    steps = np.diff(np.log(stops[stops > 0]))
    assert len(steps) > 40 and steps == pytest.approx(steps[0])

    before = picture.value
    slider.index = 0
    assert picture.value != before


@pytest.mark.parametrize("slope", [1.0, -0.001])
def test_the_slider_reaches_rough_fits_when_the_chosen_L_is_zero_or_tiny(slope):
    x = np.linspace(0, 1, 60)
    y = slope * x + (x > 0.5)
    slider, _ = explore(x, y).children
    assert slider.value == ShapeRegressor(F(1)).fit(x, y).L_ < 0.01
    assert slider.options[0][1] == 0 and slider.options[-1][1] > 10


def test_each_free_constant_has_a_slider():
    x, y, _ = wave(40)
    shape = F(1, L=[0, 5, 50]) & -F(1, L=20.0) & F(2, L=[10, 100])
    first, second, picture = explore(x, y, shape).children
    assert [value for _, value in first.options] == [0, 5, 50]
    before = picture.value
    second.index = 1 - second.index
    assert picture.value != before


def test_a_strength_and_an_L_each_start_at_their_own_value():
    x, y, _ = wave(40)
    shape = Smooth(2) & F(1, L=[5, 50])
    starts = {slider.description: slider.value for slider in explore(x, y, shape).children[:-1]}
    assert starts == ShapeRegressor(shape).fit(x, y).tuned_.to_dict()


def test_the_fit_at_a_stop_is_isotonic_regression_less_the_line():
    x, y, _ = wave(80)
    data = read_data(x, y, None)
    sweep = Sweep.of(F(1), data)
    (track,) = sweep.tracks
    L = track.values[15]
    expected = IsotonicRegression().fit_transform(x, y + L * x) - L * x
    assert sweep.at([L]).predict(data.X) == pytest.approx(expected)
    path = ShapeRegressor(F(1, L=track.values)).fit(x, y).path_
    assert track.loss == pytest.approx(path["loss"].to_numpy())


def test_the_fit_at_the_start_is_that_of_the_estimator_for_a_penalty():
    x, y, _ = wave(200)
    data = read_data(1000 * x, 50 * y, None)
    sweep = Sweep.of(Smooth(2), data)
    expected = ShapeRegressor(Smooth(2)).fit(1000 * x, 50 * y).predict(1000 * x)
    assert np.abs(sweep.at(sweep.chosen).predict(data.X) - expected).max() < 0.03 * expected.std()


def test_the_slider_leaves_out_values_at_which_the_class_is_empty():
    x, y, _ = wave(40)
    slider, _ = explore(x, y, F(1) & Through(0.4, 1.0) & Through(0.6, 0.0)).children
    assert slider.options[0][1] >= 5 - 1e-6


def test_the_truth_is_drawn_and_a_viewer_without_widgets_gets_a_picture():
    x, y, _ = wave(40)
    plain, marked = (explore(x, y, truth=truth)._repr_mimebundle_() for truth in (None, np.sin))
    assert plain["image/png"] != marked["image/png"]
    with pytest.raises(TypeError, match="function of x"):
        explore(x, y, truth=y)


@pytest.mark.parametrize(
    ("shape", "message"),
    [
        (C(1), "no constant to tune"),
        (F(1, L=2.0), "no constant to tune"),
        (Auto(), "plain Smooth"),
        (Smooth(2, jumps=True), "plain Smooth"),
        (Monotone(), "one class of one column"),
        ([F(1), F(2)], "one class of one column"),
    ],
    ids=repr,
)
def test_a_shape_that_no_slider_can_show_is_refused(shape, message):
    with pytest.raises(ShapeError, match=message):
        explore(*wave(30)[:2], shape)
