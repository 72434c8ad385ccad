"""Sliders over the tuned constants of a class, for notebooks."""

from collections.abc import Callable
from typing import Any

from decomp.arrays import Array
from decomp.data.tables import read_data
from decomp.errors import DataError
from decomp.models.sweep import Sweep
from decomp.shapes.base import Shape
from decomp.shapes.orders import F


def explore(
    x: Any,
    y: Any,
    shape: Shape | None = None,
    sample_weight: Any = None,
    *,
    truth: Callable[[Any], Array] | None = None,
) -> Any:
    """A slider for each tuned constant, which moves the fit and a mark on its validation curve.

    It needs ipywidgets, which the ``notebooks`` extra installs.

    Parameters
    ----------
    x, y : array of shape (n,)
    shape : Shape, optional
        A class of one column with something to tune: an L, the strength of `Smooth`, or any
        constant that it declares by ``f.tuned``. By default, ``F(1)``.
    sample_weight : array of shape (n,), optional
    truth : callable, optional
        A function of x to draw over the fit, for simulated data.

    Returns
    -------
    ipywidgets.VBox
        The sliders, and then the picture. A slider starts at the value that `ShapeRegressor`
        chooses, and each step multiplies it by the same factor. It also stops at 0, unless it
        weighs a penalty. If the class lists its own candidates, the slider stops at those.

    Examples
    --------
    >>> import numpy as np
    >>> from decomp import explore
    >>> x = np.linspace(0, 6, 100)
    >>> slider, picture = explore(x, np.sin(x), truth=np.sin).children
    >>> slider.value = 0.0
    """
    if truth is not None and not callable(truth):
        raise TypeError(f"truth must be a function of x, found {type(truth).__name__}.")
    data = read_data(x, y, sample_weight)
    data.X.require_known()
    if len(data.X.columns) > 1:
        raise DataError(f"explore takes one column of x, found {len(data.X.columns)}.")
    try:
        from decomp.plotting.sliders import Sliders
    except ModuleNotFoundError as error:
        error.add_note("explore needs ipywidgets; install it, or this package's notebooks extra.")
        raise
    return Sliders(Sweep.of(F(1) if shape is None else shape, data), truth)
