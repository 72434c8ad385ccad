"""Tools for a seeded simulation: problems, repeated trials, summaries and figures.

Examples
--------
>>> import numpy as np
>>> from decomp import C, ShapeRegressor
>>> root = Problem("root", np.sqrt, design=designs.skewed, noise=noises.student_t(5))
>>> estimators = {"C(1)": ShapeRegressor(C(1))}
>>> table = summarise(replicate(risk, 5, problem=[root], estimator=estimators, n=[100, 1000]))
>>> exponent(table, "n")["exponent"] < -0.4
True
>>> figure = lines(table, "n", "risk", by="estimator", panel="problem")
"""

from decomp.studies import designs, noises
from decomp.studies.figures import lines, panels
from decomp.studies.problem import Problem
from decomp.studies.summaries import exponent, geometric_means, ratio, relative_to, summarise
from decomp.studies.trials import replicate, risk, squared_error

__all__ = [
    "Problem",
    "designs",
    "exponent",
    "geometric_means",
    "lines",
    "noises",
    "panels",
    "ratio",
    "relative_to",
    "replicate",
    "risk",
    "squared_error",
    "summarise",
]
