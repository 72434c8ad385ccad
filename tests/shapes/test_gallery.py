"""The classes on the manual's gallery page, against independent references."""

import re
import runpy
from pathlib import Path

import numpy as np
import pytest

from decomp import ShapeRegressor
from tests.shapes.gallery_references import REFERENCES

GALLERY = runpy.run_path(str(Path(__file__).parents[2] / "docs" / "gallery_examples.py"))


def fit(name, n, a=1.0, b=1.0):
    shape, x, y = GALLERY["example"](name, n, a, b)
    return ShapeRegressor(shape, cv="half", progress=False).fit(a * x, b * y), x, y


def rms(errors):
    return np.sqrt(np.mean(errors**2))


def test_each_class_takes_five_lines_and_has_a_reference():
    assert max(sum(map(bool, block.splitlines())) for block in GALLERY["BLOCKS"]) <= 5
    assert REFERENCES.keys() == (GALLERY["CURVES"] | GALLERY["SURFACES"]).keys()


@pytest.mark.parametrize(
    ("name", "n"), [(name, n) for name, own in REFERENCES.items() for n in {200, own[2]}]
)
def test_it_agrees_with_its_reference(name, n):
    (model, x, y), (reference, tolerance, _) = fit(name, n), REFERENCES[name]
    knots = re.findall(r"(\d+) lattice", model.summary().facts["engine"])
    tuned = model.tuned_.drop("L", errors="ignore") if name == "option price" else model.tuned_
    assert rms(model.predict(x) - reference(x, y, *tuned, *map(int, knots))) < tolerance


@pytest.mark.parametrize("name", REFERENCES)
def test_it_is_the_same_in_any_units(name):
    model, x, _ = fit(name, 200)
    for a, b in [(1e-4, 1e4), (1e4, 1e-4), (1e4, 1e4)]:
        assert rms(fit(name, 200, a, b)[0].predict(a * x) / b - model.predict(x)) < 1e-4
