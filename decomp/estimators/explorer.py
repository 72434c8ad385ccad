"""A slider over L, for notebooks."""

from dataclasses import replace
from io import BytesIO
from typing import Any

import numpy as np

from decomp.data.tables import read_data
from decomp.errors import DataError, ShapeError
from decomp.models.axis import Axis
from decomp.models.terms import place
from decomp.models.univariate import UnivariateTask, curve_model
from decomp.settings import Settings
from decomp.shapes.base import Shape
from decomp.shapes.orders import F
from decomp.two_stage import Result, cross_validate


def explore(x: Any, y: Any, shape: Shape | None = None, sample_weight: Any = None) -> Any:
    """A slider over L that moves f, g and the mark on the validation curve together.

    It needs ipywidgets, which the ``notebooks`` extra installs.

    Parameters
    ----------
    x, y : array of shape (n,)
    shape : Shape, optional
        A class with one L to choose. By default, ``F(1)``.
    sample_weight : array of shape (n,), optional

    Returns
    -------
    ipywidgets.VBox
        The slider and the picture. The slider stops at each L of the search, and starts at the
        chosen one.

    Examples
    --------
    >>> import numpy as np
    >>> from decomp import explore
    >>> x = np.linspace(0, 6, 100)
    >>> slider, picture = explore(x, np.sin(x)).children
    >>> slider.value = 0.0
    """
    import ipywidgets
    import matplotlib.pyplot as plt

    from decomp.plotting.univariate import plot_univariate

    data, settings = read_data(x, y, sample_weight), Settings()
    data.X.require_known()
    if len(data.X.columns) > 1:
        raise DataError(f"explore takes one column of x, found {len(data.X.columns)}.")
    axis, stage = Axis.of(data, settings).stage(F(1) if shape is None else shape)
    task = UnivariateTask(axis, stage)
    if len(task.grids) != 1 or task.grids[0].fixed:
        raise ShapeError(
            f"explore needs a class with one L to choose, such as F(2), not {shape!r}."
        )
    path = cross_validate(task, task.splits(), settings)

    def picture_at(L: float) -> bytes:
        moved = Result(replace(path, best=np.array([L])), [task.fit(np.array([L]), None)])
        figure, image = (
            plot_univariate(
                curve_model(place(stage.trace.shape, data.X)[0], stage, settings, moved, axis.rows),
                data,
            ),
            BytesIO(),
        )
        plt.close(figure)
        figure.savefig(image, format="png", dpi=80)
        return image.getvalue()

    stops = {f"{L:.4g}": L for L in [*path.Ls[np.isfinite(path.loss), 0].tolist(), path.chosen]}
    slider = ipywidgets.SelectionSlider(
        options=list(stops.items()), value=path.chosen, description="L", continuous_update=False
    )
    slider.layout.width = "90%"
    picture = ipywidgets.Image(value=picture_at(slider.value), format="png")
    slider.observe(lambda change: setattr(picture, "value", picture_at(change.new)), "value")
    return ipywidgets.VBox([slider, picture])
