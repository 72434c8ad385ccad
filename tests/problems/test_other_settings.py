import numpy as np
import pytest
from scipy import stats

from problems.densities import BIMODAL, DENSITIES, FRESH, STAIRS
from problems.endogenous import ENDOGENOUS
from problems.peers.kernel_density import BinnedKDE
from problems.studies import densities, instruments


def test_each_density_integrates_to_one_on_its_grid():
    for density in (*DENSITIES, *FRESH):
        grid = density.grid()
        assert np.trapezoid(density.pdf(grid), grid) == pytest.approx(1, abs=1e-3)


def test_the_kernel_peer_is_scipys_at_the_bandwidth_of_least_held_out_error():
    x = BIMODAL.sample(300)
    peer, gaps = BinnedKDE().fit(x), x[:, None] - x

    def error(h):
        others = stats.norm.pdf(gaps[~np.eye(300, dtype=bool)], scale=h).mean()
        return stats.norm.pdf(gaps, scale=h * 2**0.5).mean() - 2 * others

    h = peer.bandwidth_
    assert peer.pdf(x) == pytest.approx(stats.gaussian_kde(x, h / x.std(ddof=1))(x), abs=1e-3)
    assert error(h) < min(error(0.8 * h), error(1.25 * h))


def test_the_default_density_halves_the_kernels_error_on_jumps():
    table = densities.run(2, [STAIRS, BIMODAL], [2000])
    ratios = table.query("estimator == 'default'").set_index("kind")["ratio"]
    assert ratios["jumps"] < 0.5
    assert ratios["smooth"] < 1.5
    assert len(densities.plot(table).axes) == 2


def test_instruments_remove_the_plain_fits_bias():
    table = instruments.run(2, ENDOGENOUS[1:2], [5000])
    risk = table.set_index("estimator")["risk"]
    assert risk["instrumented"] < min(risk["plain"] / 10, risk["linear 2SLS"])
    assert len(instruments.plot(table).axes) == 1
