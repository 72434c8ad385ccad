"""Reading an estimator's `loss`."""

from typing import Any

from decomp.losses.base import Loss, Squared
from decomp.losses.likelihoods import Poisson
from decomp.losses.robust import Absolute, Huber

_NAMED = {"squared": Squared(), "absolute": Absolute(), "huber": Huber(), "poisson": Poisson()}


def read_loss(loss: Any) -> Loss:
    return loss if isinstance(loss, Loss) else _NAMED[loss]
