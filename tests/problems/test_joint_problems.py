from numpy.testing import assert_allclose

from decomp import Monotone, ShapeRegressor
from problems.catalogue.joint import PRODUCT_3, TERRACE
from problems.peers.joint import clarabel_on_reduced_graph
from problems.studies import joint


def test_the_benchmark_s_peer_solves_the_same_problem():
    x, y = PRODUCT_3.sample(200)
    f = ShapeRegressor(Monotone()).fit(x, y).predict(x)
    assert_allclose(clarabel_on_reduced_graph(x, y)(), f @ f - 2 * y @ f, rtol=1e-6)


def test_the_study_sets_the_class_beside_its_peers():
    table = joint.run(2, [TERRACE], sizes=(50, 100))
    assert {"ours", "boosting", "monotone boosting"} <= set(table["estimator"])
    assert table["risk"].between(0, 0.5).all()
    assert len(joint.plot(table).axes) == 1
