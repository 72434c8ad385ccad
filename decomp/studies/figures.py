"""The figure that most studies need."""

from collections.abc import Hashable
from typing import Any

import pandas as pd
from matplotlib.axes import Axes
from matplotlib.figure import Figure


def panels(table: pd.DataFrame, by: str, columns: int = 3) -> tuple[Figure, dict[Hashable, Axes]]:
    """A figure with one titled panel for each value in the column `by`.

    Parameters
    ----------
    table : DataFrame
    by : str
        The column whose values title the panels.
    columns : int
        The most panels in a row.

    Returns
    -------
    figure : Figure
    axes : dict
        The panel of each value.

    Examples
    --------
    >>> figure, axes = panels(pd.DataFrame({"n": [10, 10, 100]}), "n")
    >>> axes[100].get_title()
    'n = 100'
    """
    values = table[by].unique()
    columns = min(columns, len(values))
    rows = -(-len(values) // columns)
    figure = Figure(figsize=(max(4 * columns, 6), 3.3 * rows), dpi=80, layout="constrained")
    axes = {}
    for position, value in enumerate(values, start=1):
        title = value if isinstance(value, str) else f"{by} = {value}"
        axes[value] = figure.add_subplot(rows, columns, position, title=title)
    return figure, axes


def lines(
    table: pd.DataFrame, x: str, y: str, *, by: str, panel: str, log: str = "xy", columns: int = 3
) -> Figure:
    """Plot a summarised study, with bars of one standard error.

    Parameters
    ----------
    table : DataFrame
        Holds the named columns, and `y`'s standard error with the suffix `_se`.
    x, y : str
        The axes. Text values of `x` are drawn as unjoined points.
    by, panel : str
        There is a line for each value of `by`, and a panel for each value of `panel`.
    log : str
        The axes that are logarithmic: "xy", "x", "y" or "".
    columns : int
        The most panels in a row.

    Returns
    -------
    Figure

    Examples
    --------
    >>> table = pd.DataFrame({"n": [10, 100], "risk": [1, 0.1], "risk_se": 0.01, "name": "a"})
    >>> len(lines(table, "n", "risk", by="name", panel="name").axes)
    1
    """
    figure, axes = panels(table, panel, columns)
    colours = {label: f"C{i}" for i, label in enumerate(table[by].unique())}
    numeric = pd.api.types.is_numeric_dtype(table[x])
    handles: dict[str, Any] = {}
    for (value, label), rows in table.groupby([panel, by], sort=False):
        handles[str(label)] = axes[value].errorbar(
            rows[x], rows[y], rows[f"{y}_se"], fmt="o-" if numeric else "o", ms=4, c=colours[label]
        )
    for ax in axes.values():
        ax.set(xlabel=x, ylabel=y, **{f"{axis}scale": "log" for axis in log})
        ax.tick_params("x", rotation=0 if numeric else 60)
        ax.grid(alpha=0.3)
    figure.legend(handles.values(), handles.keys(), title=by, loc="outside right upper")
    return figure
