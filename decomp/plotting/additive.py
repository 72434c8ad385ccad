"""The figure of an additive model: a panel for each term."""

import numpy as np
from matplotlib.axes import Axes
from matplotlib.figure import Figure

from decomp.arrays import Array
from decomp.data.columns import Column
from decomp.data.tables import Data
from decomp.models.additive.model import AdditiveModel, Levels, Term
from decomp.plotting.canvas import FIT, along, draw_points, fine_grid, panels, plain

_MOST_PANELS = 24
_MOST_LABELS = 25


def plot_additive(model: AdditiveModel, data: Data) -> Figure:
    """Each term on one vertical scale, over its partial residuals if f is on the scale of y."""
    data = data if data.w is None else data.take(data.w > 0)
    terms = shown_terms(model)
    figure, axes = panels(len(terms), 3 if len(terms) in (3, 5, 6, 9) else 4)
    residual = None if model.linked else data.y - model.predict(data.X)
    for ax, term in zip(axes, terms, strict=True):
        column, x = data.X.columns[term.position], data.X.values[term.position]
        partial = None if residual is None else term.f(x) + residual
        if isinstance(term.f, Levels):
            _draw_levels(ax, term.f, column, x, partial)
        else:
            if partial is not None:
                draw_points(ax, column, x, partial)
            grid = fine_grid(x)
            ax.plot(along(ax, column, grid), term.f(grid), color=FIT, lw=2)
        ax.set_title(plain(_title(term)), wrap=True, fontsize="medium")
        if ax is not axes[0]:
            ax.sharey(axes[0])
    axes[0].autoscale(axis="y")
    label = "effect on the link of\n" if model.linked else "effect on "
    figure.supylabel(label + plain(data.response), fontsize="medium", multialignment="center")
    if len(terms) < len(model.terms):
        figure.suptitle(f"The {len(terms)} largest of {len(model.terms)} terms")
    return figure


def shown_terms(model: AdditiveModel) -> list[Term]:
    """The terms that get a panel, in order."""
    largest = sorted(model.terms, key=lambda term: -term.spread)[:_MOST_PANELS]
    return [term for term in model.terms if any(term is other for other in largest)]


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


def _title(term: Term) -> str:
    L = ", ".join(f"{L:.3g}" for L in term.L)
    return f"{term.name}: {term.label}" + f", L = {L}" * (term.search is not None)
