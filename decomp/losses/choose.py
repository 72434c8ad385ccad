"""Reading an estimator's `loss`."""

from typing import Any

from decomp.data.tables import Data
from decomp.losses.base import Loss, Squared
from decomp.losses.declared import declare
from decomp.losses.likelihoods import Logistic, Tweedie
from decomp.losses.robust import Absolute, Huber, Quantile

_NAMED = {
    "squared": Squared(),
    "absolute": Absolute(),
    "huber": Huber(),
    "poisson": Tweedie(1),
    "gamma": Tweedie(2),
    "binomial": Logistic(),
}
_BUILT_IN = {Quantile, *map(type, _NAMED.values())}


def read_loss(loss: Any) -> Loss:
    """A loss, from itself or its name."""
    if isinstance(loss, Loss):
        return loss
    if isinstance(loss, str) and loss in _NAMED:
        return _NAMED[loss]
    hint = f" Write {loss.__name__}(...)." if isinstance(loss, type) else ""
    raise ValueError(
        f"loss must be one of {list(_NAMED)}, Quantile(q), Tweedie(power) or a Loss of your "
        f"own, found {loss!r}."
        f"{hint} For labels, use ShapeClassifier."
    )


def settle(loss: Loss, data: Data) -> Loss:
    """The loss as models use it.

    Matching is by exact type, so a subclass that changes the expression inherits no shortcut.
    """
    return loss.settled(data) if type(loss) in _BUILT_IN else declare(loss, data)
