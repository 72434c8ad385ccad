"""The figure of a fit's residuals."""

import numpy as np
from matplotlib.axes import Axes
from matplotlib.figure import Figure
from scipy.special import ndtri

from decomp.arrays import Array
from decomp.data.columns import Column
from decomp.losses import Likelihood, Loss
from decomp.models.base import Model
from decomp.plotting.canvas import DATA, FIT, SECOND, draw_points, panels, plain

_MOST_LAGS = 30


def plot_diagnostics(model: Model, loss: Loss) -> Figure:
    """Residuals against the fit, against normal quantiles, and against their neighbours."""
    rows = model.leading.rows
    data, position = rows.data, rows.time_position
    mean = loss.inverse_link(model.predict(data.X) + (0.0 if data.offset is None else data.offset))
    r, label = data.y - mean, "residual"
    if isinstance(loss, Likelihood):
        exposure = 1.0 if data.exposure is None else data.exposure
        r, label = r * np.sqrt(exposure / (loss.variance(mean) + 1e-300)), "Pearson residual"
    figure, (fitted, quantiles, lags) = panels(3)

    draw_points(fitted, Column(f"fitted {data.response}"), mean, r)
    bins = np.array_split(np.argsort(mean), int(np.clip(len(r) ** (1 / 3), 1, 30)))
    local = np.array([[mean[at].mean(), r[at].mean()] for at in bins])
    fitted.axhline(0, color=DATA, lw=1)
    fitted.plot(*local.T, "o-", color=SECOND, ms=3, label="local mean")
    fitted.set(ylabel=label, title="Residuals against the fit")
    fitted.legend(frameon=False)

    normal, ordered = ndtri((np.arange(len(r)) + 0.5) / len(r)), np.sort(r)
    at = np.unique(np.searchsorted(normal, np.linspace(normal[0], normal[-1], 4000)))
    low, middle, high = np.quantile(r, [0.25, 0.5, 0.75])
    quantiles.plot(normal[at], ordered[at], ".", color=FIT, ms=4)
    ends = normal[[0, -1]]
    quantiles.plot(ends, middle + ends * (high - low) / (2 * ndtri(0.75)), color=DATA, lw=1)
    quantiles.set(xlabel="normal quantile", ylabel=label, title="QQ plot")

    position = rows.positions[0] if position is None and rows.along else position
    key = rows.order if position is None else rows.column(position)
    along = "in the order of the rows" if position is None else f"along {data.X.names[position]}"
    _draw_autocorrelation(lags, r[np.argsort(key, kind="stable")], plain(along))
    return figure


def _draw_autocorrelation(ax: Axes, r: Array, along: str) -> None:
    r, lags = r - r.mean(), np.arange(1, min(_MOST_LAGS, len(r) // 3) + 1)
    ax.vlines(lags, 0, [r[lag:] @ r[:-lag] / (r @ r or 1.0) for lag in lags], color=FIT, lw=2)
    reach = ndtri(0.975) / np.sqrt(len(r))
    ax.axhspan(-reach, reach, color=DATA, alpha=0.2, lw=0, label="95% if independent")
    ax.axhline(0, color=DATA, lw=1)
    ax.set(xlabel=f"lag, {along}", title="Autocorrelation")
    ax.legend(frameon=False)
