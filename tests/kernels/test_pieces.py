import numpy as np
from hypothesis import given
from hypothesis import strategies as st
from scipy.interpolate import PPoly

from decomp.bases.curve import Curve
from tests.support import DESIGNS

SIZES = st.sampled_from([1, 2, 30, 3000])


@given(SIZES, SIZES, st.sampled_from(list(DESIGNS)), st.integers(0, 3))
def test_values_agree_with_scipy_at_breaks_between_and_beyond(count, n, design, degree):
    rng = np.random.default_rng(count + n)
    breaks = np.unique(DESIGNS[design](rng, count))
    pieces = rng.normal(size=(len(breaks) + 1, degree + 1))
    x = np.append(rng.choice(breaks, n), DESIGNS[design](rng, n) * rng.choice([-1, 1, 3], n))
    inside = PPoly(pieces[1:, ::-1].T, np.append(breaks, breaks[-1] + 1))(x)
    expected = np.where(x < breaks[0], np.polyval(pieces[0, ::-1], x - breaks[0]), inside)
    curve = Curve(breaks, pieces)
    np.testing.assert_allclose(curve(x), expected, rtol=1e-9)
    np.testing.assert_allclose(curve(x, room=x), expected, rtol=1e-9)
