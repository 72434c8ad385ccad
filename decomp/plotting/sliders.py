"""The widget of `explore`."""

from base64 import b64encode
from collections.abc import Callable, Sequence
from io import BytesIO
from textwrap import fill
from typing import Any

import ipywidgets
import matplotlib.pyplot as plt
import numpy as np
from matplotlib.axes import Axes
from matplotlib.figure import Figure

from decomp.arrays import Array
from decomp.errors import EmptyClassError, SolverError
from decomp.models.sweep import Sweep, Track
from decomp.plotting.canvas import DATA, FIT, SECOND, along, panels, plain
from decomp.plotting.univariate import draw_decomposition, draw_fit, grid_table

Truth = Callable[[Any], Array]


class Sliders(ipywidgets.VBox):
    """A slider for each track of a sweep, above the picture that they move."""

    def __init__(self, sweep: Sweep, truth: Truth | None) -> None:
        sliders = [
            ipywidgets.SelectionSlider(
                options=[(f"{value:.4g}", value) for value in track.values.tolist()],
                index=int(np.abs(track.values - sweep.chosen[track.position]).argmin()),
                description=track.name,
                continuous_update=False,
                layout={"width": "90%"},
            )
            for track in sweep.tracks
        ]
        picture = ipywidgets.Image(format="png", layout={"align_self": "flex-start"})

        def redraw(_: Any = None) -> None:
            figure = plot_sweep(sweep, [slider.value for slider in sliders], truth)
            plt.close(figure)
            figure.savefig(image := BytesIO(), format="png", dpi=80)
            picture.value = image.getvalue()

        redraw()
        for slider in sliders:
            slider.observe(redraw, "value")
        super().__init__([*sliders, picture])

    def _repr_mimebundle_(self, **options: Any) -> dict[str, Any]:
        """With a still picture, for viewers that cannot show a widget."""
        still = b64encode(self.children[-1].value).decode()
        return {**super()._repr_mimebundle_(**options), "image/png": still}


def plot_sweep(sweep: Sweep, values: Sequence[float], truth: Truth | None) -> Figure:
    data, relaxed = sweep.data, bool(sweep.task.stage.trace.relaxations)
    figure, axes = panels(1 + relaxed + len(values), per_row=4)
    for ax, track, value in zip(axes[1 + relaxed :], sweep.tracks, values, strict=True):
        _draw_track(ax, track, sweep.chosen[track.position], value)
    try:
        model = sweep.at(values)
    except (EmptyClassError, SolverError) as error:
        # A notebook hides what a slider's callback raises, and the last fit would stay on show.
        axes[0].text(0.5, 0.5, plain(fill(str(error), 40)), ha="center", va="center")
        return figure
    draw_fit(axes[0], model, data, repr(sweep.term.shape))
    if truth is not None:
        x = along(axes[0], data.X.columns[0], grid_table(data).values[0])
        axes[0].plot(x, truth(x), "k--", lw=1, label="truth")
        axes[0].legend(frameon=False)
    if relaxed:
        draw_decomposition(axes[1], model, data)
    return figure


def _draw_track(ax: Axes, track: Track, chosen: float, value: float) -> None:
    values, loss, name = track.values, track.loss, plain(track.name)
    ax.plot(values, loss, color=FIT, lw=1.5)
    ax.axvline(chosen, color=DATA, ls=":", label=f"chosen: {chosen:.4g}")
    ax.plot(value, loss[values == value], "o", color=SECOND, clip_on=False, label=f"{value:.4g}")
    if values.min() > 0:
        ax.set_xscale("log")
    elif values.any():
        ax.set_xscale("symlog", linthresh=10 ** np.ceil(np.log10(abs(values[values != 0]).min())))
    ax.xaxis.get_major_locator().set_params(numticks=5)  # type: ignore[call-arg]
    ax.margins(x=0)
    if loss.min() > 0 and loss.max() > 10 * loss.min():
        ax.set_yscale("log")
    ax.set(xlabel=name, ylabel="held-out loss", title="Validation curve")
    ax.legend(frameon=False)
