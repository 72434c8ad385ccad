import numpy as np
import pytest
from hypothesis import given
from numpy.testing import assert_allclose, assert_array_equal

from decomp import DataError
from decomp.kernels import dominance
from decomp.kernels.envelope import Envelope, tree_order
from decomp.kernels.monotone import MonotoneProjection
from tests.joint_support import cloud, clouds


@given(clouds(200))
def test_cover_edges_are_the_comparisons_that_no_two_others_imply(data):
    x = np.unique(data[0], axis=0)
    below = (x[:, None] <= x).all(axis=2) & ~np.eye(len(x), dtype=bool)
    assert_array_equal(dominance.cover_edges(x), np.nonzero(below & ~(below @ below)))


def test_a_graph_too_large_to_hold_is_refused(monkeypatch):
    monkeypatch.setattr(dominance, "MOST_EDGES", 50)
    with pytest.raises(DataError, match="additive"):
        dominance.cover_edges(np.unique(cloud(100, 3)[0], axis=0))


def test_the_sweep_and_the_graph_agree_on_many_points_and_from_any_start():
    X, y, w = cloud(6000)
    order = np.lexsort(X.T[::-1])
    X, y, w = X[order], y[order], w[order]
    sweep, graph = MonotoneProjection(X), MonotoneProjection(X[:, [0, 1, 1]])
    for L in (0, 5, 1):
        z = y + L * X.sum(axis=1)
        assert_allclose(graph(z, w), sweep(z, w), atol=1e-11)


@given(clouds(300))
def test_the_envelope_matches_a_search_of_every_point(data):
    X, g, _ = data
    X = X / (X.max() or 1)
    order, rng = tree_order(X), np.random.default_rng(0)
    queries, prices = rng.random((50, X.shape[1])), rng.exponential(3, X.shape[1])
    expected = (g - np.maximum(X - queries[:, None], 0) @ prices).max(axis=1)
    found = Envelope(X[order], g[order])(queries, prices, np.zeros(50))
    assert_allclose(found, np.maximum(expected, 0), atol=1e-12)
