"""Nonparametric regression by shape decomposition."""

from decomp.errors import (
    DataError,
    DecompError,
    EmptyClassError,
    SearchWarning,
    ShapeError,
    SolverError,
)
from decomp.estimators.regressor import ShapeRegressor
from decomp.shapes.base import Shape
from decomp.shapes.declarations import Bounded, Periodic, Positive, Through
from decomp.shapes.function import Function
from decomp.shapes.orders import C, F, Sigma

__all__ = [
    "Bounded",
    "C",
    "DataError",
    "DecompError",
    "EmptyClassError",
    "F",
    "Function",
    "Periodic",
    "Positive",
    "SearchWarning",
    "Shape",
    "ShapeError",
    "ShapeRegressor",
    "Sigma",
    "SolverError",
    "Through",
]
