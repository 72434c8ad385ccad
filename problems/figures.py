"""The figures of `decomp.studies`, and one for studies that have parts."""

from collections.abc import Mapping, Sequence
from typing import Any

import pandas as pd
from matplotlib.figure import Figure

from decomp.studies import lines, panels

__all__ = ["dots", "lines", "panels"]


def dots(
    table: pd.DataFrame, cells: Sequence[str], by: str, guides: Mapping[str, Sequence[float]]
) -> Figure:
    """A panel for each part and measurement, with a row of dots for each value of `cells`.

    `guides` names the measurements, and the values at which to draw a dotted line. A measurement
    whose name starts with "ratio" has a logarithmic axis. The colours follow the column `by`.
    """
    shown = pd.concat(
        table[table[name].notna()].assign(name=name, value=table[name], error=table[f"{name}_se"])
        for name in guides
        if name in table
    ).dropna(subset="value")
    shown["panel"] = shown.get("part", "") + " " + shown["name"]
    labels = shown.reindex(columns=[*cells, by]).astype(object).fillna("")
    labels = labels.map(lambda label: f"{label:g}" if isinstance(label, float) else str(label))
    shown["row"] = [", ".join(filter(None, row)) for row in labels[list(cells)].to_numpy()]
    shown["colour"] = labels[by].to_numpy()
    if shown.empty:
        return Figure()
    figure, axes = panels(shown, "panel")
    grid = figure.axes[0].get_gridspec()
    assert grid is not None
    height = 1.5 + 0.18 * shown.groupby("panel")["row"].nunique().max()
    figure.set_size_inches(2 + 6 * grid.ncols, height * grid.nrows)
    colours = {label: f"C{i}" for i, label in enumerate(shown["colour"].unique())}
    handles: dict[str, Any] = {}
    for (panel, name, label), rows in shown.groupby(["panel", "name", "colour"], sort=False):
        ax = axes[panel]
        handles[label] = ax.errorbar(
            rows["value"], rows["row"], xerr=rows["error"], fmt="o", ms=4, c=colours[label]
        )
        for guide in guides[name]:
            ax.axvline(guide, c="k", ls=":")
        ax.set_xscale("log" if name.startswith("ratio") else "linear")
        ax.yaxis.set_inverted(True)
        ax.grid(alpha=0.3)
    figure.legend(handles.values(), handles.keys(), title=by, loc="outside right upper")
    return figure
