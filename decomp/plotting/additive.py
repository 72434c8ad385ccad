"""The figure of an additive model: a panel for each term."""

import numpy as np
from matplotlib.axes import Axes
from matplotlib.figure import Figure

from decomp.arrays import Array
from decomp.data.columns import Column
from decomp.data.tables import Data
from decomp.models.functions import Levels
from decomp.models.sum import FittedTerm, Sum
from decomp.plotting.canvas import FIT, along, draw_points, fine_grid, panels, plain

_MOST_PANELS = 24
_MOST_LABELS = 25


def plot_additive(model: Sum, data: Data, linked: bool) -> Figure:
    """Each term on one vertical scale, over its partial residuals if f is on the scale of y."""
    data = data if data.w is None else data.take(data.w > 0)
    terms = shown_terms(model)
    figure, axes = panels(len(terms), 3 if len(terms) in (3, 5, 6, 9) else 4)
    residual = None if linked else data.y - model.predict(data.X)
    for ax, term in zip(axes, terms, strict=True):
        column, x = data.X.columns[term.position], data.X.values[term.position]
        partial = None if residual is None or term.placed.by else term(data.X) + residual
        if term.placed.positions[1:]:
            _draw_surface(ax, term, data)
            continue
        if isinstance(term.f, Levels):
            _draw_levels(ax, term.f, column, x, partial)
        else:
            if partial is not None:
                draw_points(ax, column, x, partial)
            grid = fine_grid(x[~np.isnan(x)])
            ax.plot(along(ax, column, grid), term.f(grid), color=FIT, lw=2)
        ax.set_title(plain(_title(term)), wrap=True, fontsize="medium")
        if ax is not axes[0]:
            ax.sharey(axes[0])
    axes[0].autoscale(axis="y")
    label = "effect on the link of\n" if linked else "effect on "
    figure.supylabel(label + plain(data.response), fontsize="medium", multialignment="center")
    if len(terms) < len(model.terms):
        figure.suptitle(f"The {len(terms)} largest of {len(model.terms)} terms")
    return figure


def shown_terms(model: Sum) -> list[FittedTerm]:
    """The terms that get a panel, in order."""
    largest = sorted(model.terms, key=lambda term: -term.spread)[:_MOST_PANELS]
    return [term for term in model.terms if any(term is other for other in largest)]


def _draw_surface(ax: Axes, term: FittedTerm, data: Data) -> None:
    """Along its first column, at three quantiles of the others."""
    first, *others = term.placed.positions
    grid = fine_grid(data.X.values[first][~np.isnan(data.X.values[first])])
    for q in (0.1, 0.5, 0.9):
        at = [np.nanquantile(data.X.values[j], q, method="nearest") for j in others]
        f = term.f(grid, *(np.full(len(grid), value) for value in at))
        ax.plot(along(ax, data.X.columns[first], grid), f, label=f"{q:.0%}")
    names = ", ".join(data.X.columns[j].name for j in others)
    ax.legend(title=plain(f"quantile of {names}"), fontsize="small", title_fontsize="small")
    ax.set_title(plain(_title(term)), wrap=True, fontsize="medium")


def _draw_levels(ax: Axes, f: Levels, column: Column, x: Array, partial: Array | None) -> None:
    at = np.arange(len(f.codes))
    if partial is not None:
        jitter = np.random.default_rng(0).uniform(-0.25, 0.25, len(x))
        draw_points(ax, Column(column.name), np.searchsorted(f.codes, x) + jitter, partial)
    ax.hlines(f.effects, at - 0.35, at + 0.35, color=FIT, lw=2)
    shown = at[:: -(-len(at) // _MOST_LABELS)]
    levels = column.decode(f.codes[shown])
    labels = [plain(f"{level:g}" if isinstance(level, float) else level) for level in levels]
    ax.set_xticks(shown, labels, rotation=90 * (sum(map(len, labels)) > 30))
    ax.set_xlabel(plain(column.name))


def _title(term: FittedTerm) -> str:
    L = ", ".join(f"{L:.3g}" for L in term.L)
    return f"{term.name}: {term.label}" + f", L = {L}" * bool(len(term.search.loss))
