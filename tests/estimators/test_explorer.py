import pytest

from decomp import C, F, ShapeError, ShapeRegressor, explore
from tests.support import wave


def test_the_slider_starts_at_the_chosen_L_and_redraws():
    x, y, _ = wave(100)
    slider, picture = explore(x, y, F(2)).children
    assert slider.value == ShapeRegressor(F(2)).fit(x, y).L_
    before = picture.value
    slider.value = 0.0
    assert picture.value != before


@pytest.mark.parametrize("shape", [C(1), F(1, L=2.0), F(1) & F(2)], ids=repr)
def test_a_class_without_one_free_L_is_refused(shape):
    with pytest.raises(ShapeError, match="one L"):
        explore(*wave(30)[:2], shape)
