"""Nonparametric regression by shape decomposition."""

from decomp.checking import check_shape
from decomp.errors import (
    DataError,
    DecompError,
    EmptyClassError,
    SearchWarning,
    ShapeError,
    SolverError,
)
from decomp.estimators.classifier import ShapeClassifier
from decomp.estimators.density import ShapeDensity
from decomp.estimators.explorer import explore
from decomp.estimators.instruments import ShapeIVRegressor, WeakInstrumentWarning
from decomp.estimators.regressor import ShapeRegressor
from decomp.estimators.significance import ShapeTestResult, shape_test
from decomp.estimators.single_index import SingleIndexRegressor
from decomp.losses import Huber, Loss, Quantile, Tweedie
from decomp.problem import StageOne, stage_one
from decomp.shapes.base import Shape
from decomp.shapes.declarations import Bounded, Periodic, Positive, Through
from decomp.shapes.function import Function, JointFunction
from decomp.shapes.joint import Convex, EntirelyMonotone, JointShape, Lipschitz, Monotone
from decomp.shapes.orders import C, F, Sigma
from decomp.shapes.smooth import Auto, Smooth
from decomp.shapes.terms import Categorical, Linear
from decomp.shapes.unions import SShaped, Unimodal, Union

__all__ = [
    "Auto",
    "Bounded",
    "C",
    "Categorical",
    "Convex",
    "DataError",
    "DecompError",
    "EmptyClassError",
    "EntirelyMonotone",
    "F",
    "Function",
    "Huber",
    "JointFunction",
    "JointShape",
    "Linear",
    "Lipschitz",
    "Loss",
    "Monotone",
    "Periodic",
    "Positive",
    "Quantile",
    "SShaped",
    "SearchWarning",
    "Shape",
    "ShapeClassifier",
    "ShapeDensity",
    "ShapeError",
    "ShapeIVRegressor",
    "ShapeRegressor",
    "ShapeTestResult",
    "Sigma",
    "SingleIndexRegressor",
    "Smooth",
    "SolverError",
    "StageOne",
    "Through",
    "Tweedie",
    "Unimodal",
    "Union",
    "WeakInstrumentWarning",
    "check_shape",
    "explore",
    "shape_test",
    "stage_one",
]
