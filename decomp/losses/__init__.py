"""What a fit minimises, and what held-out rows are scored by."""

from decomp.losses.base import Loss, Squared
from decomp.losses.choose import read_loss
from decomp.losses.likelihoods import Logistic, Poisson
from decomp.losses.robust import Absolute, Huber, Quantile

__all__ = ["Absolute", "Huber", "Logistic", "Loss", "Poisson", "Quantile", "Squared", "read_loss"]
