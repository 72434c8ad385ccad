import pickle
from dataclasses import replace

import cvxpy as cp
import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose
from sklearn.base import clone
from sklearn.model_selection import KFold

from problems import designs, noises, peers
from problems.catalogue.curves import LINE, ROOT
from problems.peers.r import RGam, _request
from problems.risk import risk

needs_mgcv = pytest.mark.skipif(not peers.MGCV_DEFAULT.available(), reason="needs R's mgcv")


@pytest.mark.parametrize(
    "peer",
    [
        peers.Isotonic(),
        peers.Boosting(),
        peers.Forest(),
        peers.KernelRidge(),
        peers.PyGAM(),
        peers.MGCV_DEFAULT,
        peers.MGCV_ADAPTIVE,
        peers.MGCV_DISCRETE,
        peers.scam("mpi"),
    ],
    ids=repr,
)
def test_each_peer_learns_a_curve(peer):
    if not peer.available():
        pytest.skip("not installed")
    assert risk(ROOT, peer, n=200, run=0)["risk"] < 0.004  # a constant's risk is 0.056


def test_dates_are_days():
    x = pd.DataFrame({"date": pd.to_datetime(["2020-01-01", "2020-01-05", "2020-01-02"])})
    assert_allclose(peers.Isotonic().fit(x[:2], [0, 4]).predict(x), [0, 4, 1])


def test_the_cvxpy_loop_finds_the_slope_and_is_isotonic_there():
    x, y = ROOT.sample(100)
    folds = KFold(3, shuffle=True, random_state=0)
    loop = peers.CvxpyLoop(lambda x, f, L: [cp.diff(f + L * x) >= 0], [0, 5, 500], folds)
    expected = peers.Isotonic().fit(x, y).predict(x) - 5 * x
    assert_allclose(loop.fit(x, y - 5 * x).predict(x), expected, atol=1e-3)


@needs_mgcv
def test_columns_reach_r_in_order_and_a_fit_pickles():
    x = np.asfortranarray(np.column_stack([np.linspace(0, 1, 60), np.arange(60) % 2]))
    y = 2 * x[:, 0] - 3 * x[:, 1]
    model = clone(peers.MGCV_ADDITIVE).fit(x, y + 1e-3 * np.sin(np.arange(60) ** 2))
    assert_allclose(pickle.loads(pickle.dumps(model)).predict(x), y, atol=0.01)


@needs_mgcv
def test_an_r_error_is_raised_and_the_next_fit_works():
    x, y = ROOT.sample(50)
    with pytest.raises(RuntimeError, match=r"R could not fit .*bs='none'"):
        peers.RGam(bs="none").fit(x, y)
    assert peers.RGam().fit(x, y).score(x, y) > 0.7


def test_a_missing_r_package_is_not_available():
    assert not peers.RGam("absent::fit").available()


@pytest.mark.skipif(not peers.BART().available(), reason="needs R's dbarts")
def test_bart_read_by_cell_is_bart_predicted_at_the_points():
    x, y = ROOT.sample(60)
    direct = (
        "dbarts::bart(matrix(rows$V1), rows$y, matrix(seq(0, 1, length=41)), numcut=20, "
        "keeptrainfits=FALSE, verbose=FALSE, seed=0)$yhat.test.mean"
    )
    expected = np.frombuffer(_request("fit", direct, x[:, None], y=y.tobytes())["answer"])[1:]
    assert_allclose(peers.BART(20).fit(x, y).predict(np.linspace(0, 1, 41)), expected)


@needs_mgcv
def test_gamm_is_given_the_rows_in_order_of_x():
    problem = replace(LINE, design=designs.even, noise=noises.arma([0.8], sd=0.2))
    aware, blind = (risk(problem, peer, 400, 0)["risk"] for peer in (peers.GammAR1(), RGam(k=40)))
    assert aware < blind / 2
