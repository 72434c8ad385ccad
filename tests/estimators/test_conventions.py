"""The library behaves as scikit-learn's users expect, and leaves their process as it was."""

import copy
import os
import shutil
import subprocess
import sys
from dataclasses import dataclass
from pathlib import Path
from textwrap import dedent

import cvxpy as cp
import numpy as np
import pandas as pd
import pytest
from joblib import parallel_config
from scipy import sparse
from sklearn import metrics
from sklearn.model_selection import KFold

import decomp
from decomp import (
    C,
    F,
    Huber,
    Loss,
    Quantile,
    Shape,
    ShapeClassifier,
    ShapeDensity,
    ShapeRegressor,
    SingleIndexRegressor,
)
from tests.support import fitted, wave

X, Y, W = wave(120)
COUNTS = np.random.default_rng(0).poisson(W * np.exp(2 * X))


def run(code, folder=None, **environment):
    inherited = {name: value for name, value in os.environ.items() if "NUMBA_CACHE" not in name}
    done = subprocess.run(
        [sys.executable, "-c", dedent(code)],
        cwd=folder,
        env=inherited | environment,
        capture_output=True,
        text=True,
    )
    assert done.returncode == 0, done.stderr
    return done


@pytest.fixture
def kernels(tmp_path):
    """The kernels' folder in a fresh installation, which Python finds from `tmp_path`."""
    ignore = shutil.ignore_patterns("__pycache__")
    return (
        shutil.copytree(Path(decomp.__file__).parent, tmp_path / "decomp", ignore=ignore)
        / "kernels"
    )


def test_a_change_to_any_kernel_renews_the_cache(kernels, tmp_path):
    head = "from decomp.kernels.jit import kernel\n"
    (kernels / "caller.py").write_text(
        f"{head}from decomp.kernels.callee import value\n@kernel\ndef call(): return value()"
    )
    code = "from decomp.kernels.caller import call; print(call(), len(call.stats.cache_hits))"
    for value, hits in ((1, 0), (1, 1), (22, 0)):
        (kernels / "callee.py").write_text(f"{head}@kernel\ndef value(): return {value}")
        assert run(code, tmp_path).stdout == f"{value} {hits}\n"


def test_with_no_folder_for_the_cache_a_fit_compiles_and_says_so(kernels, tmp_path):
    blocked = kernels / "__pycache__"
    blocked.touch()  # unlike permissions, a file in the way stops root too
    code = """
        from tqdm import tqdm
        start = tqdm.__init__
        tqdm.__init__ = lambda bar, **given: start(bar, **given | {"delay": 0})
        from decomp import C, ShapeRegressor
        print(ShapeRegressor(C(1)).fit([1, 2], [3, 1]).predict([1]))
    """
    done = run(code, tmp_path, HOME=str(blocked), XDG_CACHE_HOME=str(blocked))
    assert done.stdout == "[2.]\n"
    assert "Compiling" in done.stderr


def test_fits_leave_the_process_as_it_was():
    run("""
        import multiprocessing, signal
        import numpy as np
        from decomp import F, ShapeRegressor
        x, y = np.random.default_rng(0).random((2, 100))
        ShapeRegressor(F(1), progress=False).fit(x, y)
        signal.signal(signal.SIGINT, signal.default_int_handler)
        ShapeRegressor(F(2), solver="osqp", n_jobs=2).fit(x, y)
        multiprocessing.set_start_method("spawn")
        try:
            signal.raise_signal(signal.SIGINT)
        except KeyboardInterrupt:
            pass
        else:
            raise SystemExit("Ctrl-C is dead")
    """)


def test_the_default_density_is_real():
    density = ShapeDensity().fit(Y).pdf(Y)
    assert density.dtype == float and (density > 0).all()


@pytest.mark.parametrize(
    ("loss", "metric", "options"),
    [
        ("squared", metrics.r2_score, {}),
        ("absolute", metrics.d2_absolute_error_score, {}),
        (Quantile(0.9), metrics.d2_pinball_score, {"alpha": 0.9}),
        ("poisson", metrics.d2_tweedie_score, {"power": 1}),
        (Huber(sigma=1e3), metrics.r2_score, {}),
    ],
    ids=["squared", "absolute", "quantile", "poisson", "huber"],
)
def test_the_score_is_the_share_of_the_models_own_loss(loss, metric, options):
    model = ShapeRegressor(C(1), loss=loss).fit(X, COUNTS)
    expected = metric(COUNTS, model.predict(X), sample_weight=W, **options)
    assert model.score(X, COUNTS, W) == pytest.approx(expected, abs=1e-6)
    assert model.score(X, np.full(len(X), 3)) == 0


def test_the_score_of_a_declared_loss_ignores_its_constant():
    class Counts(Loss):
        def expression(self, y, f):
            return cp.exp(f) - cp.multiply(y, f) - 100

        def inverse_link(self, f):
            return np.exp(f)

    model = ShapeRegressor(F(2, L=0.0), loss=Counts()).fit(X, COUNTS)
    expected = metrics.d2_tweedie_score(COUNTS, model.predict(X), power=1)
    assert model.score(X, COUNTS) == pytest.approx(expected, abs=1e-6)


def test_the_score_takes_an_exposure():
    model = ShapeRegressor(C(1), loss="poisson").fit(X, COUNTS, exposure=W)
    own, null = (
        metrics.mean_poisson_deviance(COUNTS, mean)
        for mean in (model.predict(X, exposure=W), W * COUNTS.sum() / W.sum())
    )
    assert model.score(X, COUNTS, exposure=W) == pytest.approx(1 - own / null, abs=1e-6)


@pytest.mark.parametrize(
    ("model", "x", "y"),
    [
        (ShapeClassifier(F(1)), X, np.digitize(Y, [-0.5, 0.5])),
        (SingleIndexRegressor(F(1)), np.c_[X, W], Y),
        (ShapeRegressor([F(1), -F(1)], loss=Quantile([0.25, 0.75])), X, Y),
    ],
    ids=["labels", "index", "quantiles"],
)
def test_cv_may_be_a_generator(model, x, y):
    folds = KFold(3, shuffle=True, random_state=0)
    expected = model.set_params(cv=folds).fit(x, y).predict(x)
    found = model.set_params(cv=folds.split(x)).fit(x, y).predict(x)
    np.testing.assert_array_equal(found, expected)


@pytest.mark.parametrize("config", [{"prefer": "processes"}, {"backend": "loky"}], ids=str)
@pytest.mark.parametrize("n_jobs", [2, -1])
def test_threads_ignore_joblibs_configuration(config, n_jobs):
    with parallel_config(**config):
        np.testing.assert_array_equal(fitted(F(2), X, Y, n_jobs=n_jobs), fitted(F(2), X, Y))


def test_a_generator_seeds_a_fit():
    first, same, other = (
        fitted(F(1), X, Y, cv="half", refit=False, random_state=np.random.default_rng(seed))
        for seed in (0, 0, 1)
    )
    assert (first == same).all() and (first != other).any()


class Above(Shape):
    def __init__(self, floor):
        self.floor = floor

    def constraints(self, f):
        return [f.values >= self.floor]


@dataclass(frozen=True)
class FrozenAbove(Shape):
    floor: object

    constraints = Above.constraints


@pytest.mark.parametrize("kind", [Above, FrozenAbove])
@pytest.mark.parametrize(
    "hold", [np.array, list, pd.Series, lambda a: {"a": [a]}, lambda a: sparse.csr_array(a[None])]
)
def test_shapes_are_equal_when_their_arrays_are(kind, hold):
    values = np.arange(2000.0)
    shape, other = kind(hold(values)), kind(hold(values + 1e-9 * (values == 1000)))
    assert shape != other and shape & C(1) != other & C(1)
    assert shape != kind(hold(values[1:]))
    assert len({shape & C(1), copy.deepcopy(shape) & C(1)}) == 1
