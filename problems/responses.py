"""Problems whose y is a label or a count. The truth is the log-odds, or the log of the mean."""

from dataclasses import replace

import numpy as np
from scipy.special import expit

from problems import Problem


def bernoulli(rng: np.random.Generator, x: np.ndarray, f: np.ndarray) -> np.ndarray:
    return (rng.random(len(f)) < expit(f)).astype(float)


def poisson(rng: np.random.Generator, x: np.ndarray, f: np.ndarray) -> np.ndarray:
    return rng.poisson(np.exp(f)).astype(float)


def _rescaled(problem: Problem, sd: float) -> Problem:
    values = problem.truth(problem.grid(1))
    centre, gain = values.mean(), sd / values.std()
    return Problem(problem.name, lambda x: gain * (problem.truth(x) - centre), d=problem.d)


def labels(problem: Problem) -> Problem:
    """Labels whose log-odds follow a problem's truth, with mean 0 and standard deviation 1.5."""
    return replace(_rescaled(problem, 1.5), noise=bernoulli)


def counts(problem: Problem) -> Problem:
    """Counts whose log mean follows a problem's truth, with mean 0 and standard deviation 0.75."""
    return replace(_rescaled(problem, 0.75), noise=poisson)
