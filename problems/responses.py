"""Problems whose y is a label or a count. The truth is the log-odds, or the log of the mean."""

from dataclasses import replace
from typing import Any

import numpy as np
from scipy.special import expit, kl_div
from sklearn.base import is_classifier

from problems import Problem


def bernoulli(rng: np.random.Generator, x: np.ndarray, f: np.ndarray) -> np.ndarray:
    return (rng.random(len(f)) < expit(f)).astype(float)


def poisson(rng: np.random.Generator, x: np.ndarray, f: np.ndarray) -> np.ndarray:
    return rng.poisson(np.exp(f)).astype(float)


def overdispersed(rng: np.random.Generator, x: np.ndarray, f: np.ndarray) -> np.ndarray:
    """Negative binomial counts, of variance m + m^2 / 2 at the mean m."""
    return rng.poisson(np.exp(f) * rng.gamma(2, 1 / 2, len(f))).astype(float)


def _rescaled(problem: Problem, sd: float) -> Problem:
    values = problem.truth(problem.grid(1))
    centre, gain = values.mean(), sd / values.std()
    return replace(problem, truth=lambda x: gain * (problem.truth(x) - centre))


def labels(problem: Problem) -> Problem:
    """Labels whose log-odds follow a problem's truth, with mean 0 and standard deviation 1.5."""
    return replace(_rescaled(problem, 1.5), noise=bernoulli)


def counts(problem: Problem) -> Problem:
    """Counts whose log mean follows a problem's truth, with mean 0 and standard deviation 0.75."""
    return replace(_rescaled(problem, 0.75), noise=poisson)


def mean(model: Any, x: Any) -> np.ndarray:
    """The mean response by a fitted model, which for labels is the probability of 1."""
    return model.predict_proba(x)[:, 1] if is_classifier(model) else model.predict(x)


def label_divergence(log_odds: np.ndarray, fit: np.ndarray) -> float:
    """The expected log loss of fitted probabilities, less that of the truth."""
    p, fit = expit(log_odds), fit.clip(1e-13, 1 - 1e-13)
    return float(np.mean(kl_div(p, fit) + kl_div(1 - p, 1 - fit)))


def count_divergence(log_mean: np.ndarray, fit: np.ndarray) -> float:
    """The expected Poisson loss of fitted means, less that of the truth."""
    return float(np.mean(kl_div(np.exp(log_mean), fit.clip(1e-13))))


def excess_log_loss(estimator: Any, x: Any, y: Any, grid: Any, log_odds: np.ndarray) -> float:
    return label_divergence(log_odds, mean(estimator.fit(x, y), grid))


def excess_poisson_loss(estimator: Any, x: Any, y: Any, grid: Any, log_mean: np.ndarray) -> float:
    return count_divergence(log_mean, estimator.fit(x, y).predict(grid))
