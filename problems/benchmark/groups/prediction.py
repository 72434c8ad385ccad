"""Prediction at a million points, against scikit-learn's isotonic fit."""

from collections.abc import Iterator

from decomp import F, ShapeRegressor
from problems.benchmark import Row, predict, race
from problems.catalogue.curves import LOGISTIC
from problems.peers import Isotonic


def rows() -> Iterator[Row]:
    theirs = predict(Isotonic(), fit_rows=10**5)
    for name, shape in {"F(1)": F(1), "F(2)": F(2), "F(3)": F(3), "default": None}.items():
        ours = predict(ShapeRegressor(shape), fit_rows=10**5)
        # On a rising truth the isotonic fit is a real curve, not a few flat pieces.
        yield race(f"predict {name}", ours, "isotonic", theirs, n=10**6, target=1, problem=LOGISTIC)
