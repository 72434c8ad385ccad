"""What the estimators that minimise a loss share."""

from dataclasses import replace
from typing import Any

from decomp.arrays import Array
from decomp.data.columns import read_numbers
from decomp.data.tables import Data, require_same_order
from decomp.estimators.base import ShapeEstimator
from decomp.losses import Likelihood, Loss, Squared, settle
from decomp.shapes.base import Shape
from decomp.shapes.smooth import Auto
from decomp.shapes.sums import Additive
from decomp.summary import Summary


class Predictor(ShapeEstimator):
    """Holds `loss_`, the loss as it was settled on the data."""

    shape: Any
    loss_: Loss

    def summary(self) -> Summary:
        """What was fitted and how it does. It prints as text, and as a table in a notebook."""
        summary = super().summary()
        if type(self.loss_) is Squared:
            return summary
        return replace(summary, facts={"rows": None, "loss": self.loss_, **summary.facts})

    def __sklearn_tags__(self) -> Any:
        tags = super().__sklearn_tags__()
        tags.input_tags.allow_nan = self.shape is None or isinstance(self.shape, Auto)
        return tags

    def _link(self, X: Any, offset: Any = None) -> Array:
        """f at each row of X, plus any offset."""
        f = self._fitted().predict(self._read(X))
        if offset is None:
            return f
        require_same_order(X, offset)
        return (f.T + read_numbers(offset, "offset", len(f))).T

    def _settle(self, loss: Loss, data: Data) -> Loss:
        loss = settle(loss, data)
        if isinstance(loss, Likelihood) and not isinstance(self.shape, Shape | Additive):
            return replace(loss, cautious=True)  # one infinite candidate would swamp an average
        return loss
