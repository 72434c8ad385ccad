"""What the estimators that minimise a loss share."""

from dataclasses import replace
from typing import TYPE_CHECKING, Any

from decomp.data.tables import Data
from decomp.estimators.base import ShapeEstimator
from decomp.losses import Likelihood, Loss, Squared, settle
from decomp.shapes.base import Shape
from decomp.shapes.sums import Additive
from decomp.summary import Summary

if TYPE_CHECKING:
    from matplotlib.figure import Figure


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

    def plot(self) -> "Figure":
        """Draw the data and the fit, its parts, and the held-out loss against L."""
        from decomp.plotting.losses import plot_under_loss  # matplotlib is slow to import

        return plot_under_loss(self._fitted(), self.data_, self.loss_)

    def _settle(self, loss: Loss, data: Data) -> Loss:
        loss = settle(loss, data)
        if isinstance(loss, Likelihood) and not isinstance(self.shape, Shape | Additive):
            return replace(loss, cautious=True)  # one infinite candidate would swamp an average
        return loss
