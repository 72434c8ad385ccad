"""What a fit minimises, and what held-out rows are scored by."""

from decomp.losses.base import Loss, Squared
from decomp.losses.choose import read_loss, settle
from decomp.losses.likelihoods import Likelihood, Logistic, Tweedie
from decomp.losses.robust import Absolute, Huber, Quantile

__all__ = [
    "Absolute",
    "Huber",
    "Likelihood",
    "Logistic",
    "Loss",
    "Quantile",
    "Squared",
    "Tweedie",
    "read_loss",
    "settle",
]
