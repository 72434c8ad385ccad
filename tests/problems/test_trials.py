import cvxpy as cp
import numpy as np
import pandas as pd
import pytest
from distributed import Client
from joblib import parallel_config
from sklearn.dummy import DummyRegressor

from decomp import Shape, ShapeRegressor
from problems import Problem
from problems.catalogue.curves import LINE, SINE
from problems.peers import Peer, RGam
from problems.risk import risk
from problems.summaries import exponent, ratio, relative_to
from problems.trials import replicate


class Counted(Peer):
    fits = 0

    def train(self, x, y):
        Counted.fits += 1
        return DummyRegressor().fit(x, y)


def test_risk_is_the_integrated_squared_error():
    zero = DummyRegressor(strategy="constant", constant=0)
    assert risk(LINE, zero, n=10, run=0)["risk"] == pytest.approx(1 / 3)


def test_a_peer_is_refitted_only_on_new_data():
    before = Counted.fits
    first, again, other = (risk(LINE, Counted(), n=10, run=run) for run in (0, 0, 1))
    assert first == again != other
    assert Counted.fits == before + 2


def test_rows_carry_their_own_labels_and_missing_peers_are_left_out():
    trials = replicate(
        lambda problem, estimator, run: {"risk": len(problem.name) * estimator * (run + 1)},
        3,
        problem=[SINE, Problem("ab", np.sin)],
        estimator={"worse": 10, "absent": RGam("absent::fit"), "base": 2},
    )
    table = relative_to(trials, "base")
    assert list(table["problem"]) == ["sine", "sine", "ab", "ab"]
    assert list(table["estimator"]) == ["worse", "base"] * 2
    assert list(table["risk"]) == [80, 16, 40, 8]
    assert list(table["ratio"]) == [5, 1, 5, 1]


def test_levels_with_one_name_are_refused():
    with pytest.raises(ValueError, match="share a name"):
        replicate(dict, 2, problem=[LINE, LINE])


def test_standard_errors_match_the_spread_over_repeated_studies():
    rng = np.random.default_rng(0)
    n = np.array([10, 100, 1000])
    studies = []
    for _ in range(300):
        risks = pd.DataFrame(rng.gamma(4, size=(50, 3)) / n)
        table = pd.DataFrame({"n": n, "risk": risks.mean(), "risk_se": risks.sem()})
        studies.append(exponent(table, "n") | ratio(risks[0] + risks[1], risks[1]))
    results = pd.DataFrame(studies)
    for name, truth in {"exponent": -1, "ratio": 11}.items():
        assert results[name].mean() == pytest.approx(truth, rel=0.02)
        assert results[f"{name}_se"].mean() == pytest.approx(results[name].std(), rel=0.15)


def test_a_declared_class_gives_the_same_study_on_a_dask_cluster():
    class StarShaped(Shape):
        def constraints(self, f):
            return [cp.diff(f.values / f.x) >= 0]

    def study():
        problem = Problem("square", np.square, design=lambda u: 1 + u)
        estimators = {"star": ShapeRegressor(StarShaped())}
        return replicate(risk, 3, problem=[problem], estimator=estimators, n=[50])

    cluster = {"n_workers": 1, "threads_per_worker": 2, "host": "127.0.0.1"}
    quiet = {"dashboard_address": None, "scheduler_kwargs": {"dashboard_address": "127.0.0.1:0"}}
    with Client(**cluster, **quiet) as client, parallel_config(backend="dask"):
        remote = study()
        assert client.run(lambda dask_worker: dask_worker.state.executed_count).popitem()[1] > 0
    pd.testing.assert_frame_equal(remote, study())
    assert remote["risk"].max() < 0.01
