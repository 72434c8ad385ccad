import signal

import numpy as np
import pytest

from decomp import Convex, F, ShapeRegressor

pytestmark = pytest.mark.skipif(not hasattr(signal, "setitimer"), reason="needs Unix timers")


@pytest.fixture
def ctrl_c_after():
    previous = signal.signal(signal.SIGALRM, signal.default_int_handler)
    yield lambda seconds: signal.setitimer(signal.ITIMER_REAL, seconds)
    signal.setitimer(signal.ITIMER_REAL, 0)
    signal.signal(signal.SIGALRM, previous)


@pytest.mark.parametrize(
    ("model", "shape"),
    [
        (ShapeRegressor(Convex()), (2000, 2)),
        (ShapeRegressor(F(3), n_jobs=2), (3_000_000, 1)),
        (ShapeRegressor(F(2), solver="clarabel"), (10_000, 1)),
    ],
    ids=["kernel", "threads", "Clarabel"],
)
def test_an_interrupt_stops_a_fit_and_leaves_the_last_one(model, shape, ctrl_c_after):
    rng = np.random.default_rng(0)
    X = rng.random(shape)
    y = rng.normal(np.square(X).sum(axis=1), 0.1)
    before = model.fit(X[:50], y[:50]).predict(X[:50])
    for seconds in (0.03, 0.06, 0.09, 0.12):
        with pytest.raises(KeyboardInterrupt):
            ctrl_c_after(seconds)
            model.fit(X, y)
        np.testing.assert_array_equal(model.predict(X[:50]), before)
    np.testing.assert_array_equal(model.fit(X[:50], y[:50]).predict(X[:50]), before)
