import numpy as np
from hypothesis import given
from hypothesis import strategies as st

from decomp.kernels.sorting import sorted_by
from tests.support import DESIGNS


@given(st.integers(1, 20_000), st.sampled_from(list(DESIGNS)), st.sampled_from([1, 30]))
def test_it_is_a_stable_argsort(n, design, power):
    x = DESIGNS[design](np.random.default_rng(n), n) ** power
    order, sorted_x, sorted_y = sorted_by(x, -x)
    np.testing.assert_array_equal(order, np.argsort(x, kind="stable"))
    np.testing.assert_array_equal([sorted_x, sorted_y], [x[order], -x[order]])
