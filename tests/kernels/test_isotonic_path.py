import numpy as np
from hypothesis import given
from hypothesis import strategies as st

from decomp.kernels.isotonic import blocks_of, corners, merged
from decomp.kernels.isotonic_path import held_out_losses
from tests.support import waves


@given(waves(most=400), st.sampled_from([1, 30]), st.sampled_from([1e2, 1e15]))
def test_running_sums_give_the_loss_of_each_fit(data, power, top):
    x, first = np.unique(((data[0] - data[0].min()) / np.ptp(data[0])) ** power, return_index=True)
    y, w = data[1][first], data[2][first] ** 4
    train = np.random.default_rng(len(x)).random(len(x)) < 0.7
    train[len(x) // 2] = True
    Ls = np.append(np.geomspace(top, 0.01, 40), [0.0, -3.0])
    blocks = blocks_of(x, y, w, train, 1.0, top)
    fits = np.array([np.interp(x, *corners(merged(blocks, L), L)) for L in Ls])
    losses = held_out_losses(blocks, Ls, x, y, w)
    np.testing.assert_allclose(losses, fits * (fits - 2 * y) @ w, atol=1e-11 * w.sum())
