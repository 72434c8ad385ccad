"""The figure of a sum: a panel for each term."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np
from matplotlib import colormaps
from matplotlib.axes import Axes
from matplotlib.figure import Figure

from decomp.arrays import Array
from decomp.data.columns import Column
from decomp.data.tables import Data, Table
from decomp.inference.effects import level_label
from decomp.losses import Loss
from decomp.losses.working import Working
from decomp.models.functions import Fitted, Levels
from decomp.models.sum import FittedTerm, Sum
from decomp.plotting.canvas import DATA, FIT, along, draw_points, fine_grid, panels, plain
from decomp.plotting.intervals import Shading, shade
from decomp.plotting.losses import LINKS

_MOST_PANELS = 12
_MOST_LINES = 10  # for the levels of a factor
_MOST_LABELS = 150  # beyond which no panel could show a factor's labels
_MOST_MARKS = 1000  # of a rug


def plot_additive(
    model: Sum, data: Data, loss: Loss, shading: Shading | None, residuals: bool
) -> Figure:
    """Each term on a vertical scale of its own; with `residuals`, over its partial residuals."""
    groups = _panels_of(model)
    shown = sorted(groups, key=lambda terms: -sum(t.spread**2 for t in terms))[:_MOST_PANELS]
    shown = [terms for terms in groups if any(terms is other for other in shown)]
    figure, axes = panels(len(shown), 3 if len(shown) in (3, 5, 6, 9) else 4)
    residual = None
    if residuals:
        f = model.predict(data.X) + (0.0 if data.offset is None else data.offset)
        residual = data.y - f if loss.shifts else Working(loss, data.y, np.ones(len(f)))(f)[0] - f
    for ax, terms in zip(axes, shown, strict=True):
        _Panel(ax, data, shading, residual, model.alone).draw(terms)
    label = "effect on " + (f"the {LINKS.get(type(loss), 'link')} of " * (not loss.shifts))
    figure.supylabel(label + plain(data.response), fontsize="medium")
    if len(shown) < len(groups):
        figure.suptitle(f"The {len(shown)} most important of {len(groups)} terms")
    if shading:
        figure.supxlabel(f"Bands and bars: {shading.label} intervals", fontsize="small", c="0.3")
    return figure


def _panels_of(model: Sum) -> list[list[FittedTerm]]:
    """The curves of one `by` factor share a panel."""
    groups: dict[object, list[FittedTerm]] = {}
    for term in model.terms:
        by, curve = term.placed.by, isinstance(term.f, Fitted)
        shared = curve and by is not None and by.level is not None
        key = (term.placed.used, repr(term.placed.shape)) if shared else term.name
        groups.setdefault(key, []).append(term)
    return list(groups.values())


@dataclass(frozen=True)
class _Panel:
    ax: Axes
    data: Data
    shading: Shading | None
    residual: Array | None
    alone: bool

    def draw(self, terms: Sequence[FittedTerm]) -> None:
        first, title = terms[0], _title(terms[0])
        if first.placed.positions[1:]:
            self._surface(first)
        elif isinstance(first.f, Levels):
            self._levels(first, first.f)
        elif (by := first.placed.by) is None or by.level is None:
            self._curve(first, FIT, None)
        else:
            factor = self.data.X.columns[by.position]
            for term, colour in zip(terms, _colours(len(terms)), strict=True):
                assert term.placed.by is not None
                assert term.placed.by.level is not None
                self._curve(term, colour, plain(level_label(factor, term.placed.by.level)))
            self._legend(factor, len(terms))
            title = f"{self.data.X.names[first.position]}, by {factor.name}"
        self.ax.set_title(plain(title), wrap=True, fontsize="medium")

    def _ends(self, term: FittedTerm, x: Array) -> Array | None:
        """The interval of a term's own function."""
        X, by = self.data.X, term.placed.by
        values = [x] * len(X.columns)
        if by:
            values[by.position] = np.full(len(x), 1.0 if by.level is None else by.level)
        name = None if self.alone else term.name
        return self.shading.ends(Table(X.columns, tuple(values)), name) if self.shading else None

    def _curve(self, term: FittedTerm, colour: object, label: str | None) -> None:
        ax, X, by = self.ax, self.data.X, term.placed.by
        assert isinstance(term.f, Fitted)
        column, x, scale = X.columns[term.position], X.values[term.position], term.f.units.x
        m = np.ones(len(x)) if by is None else by(X.values[by.position])
        rows = np.flatnonzero(~np.isnan(x) & (m != 0))
        if not len(rows):
            return
        x = scale.user(scale.standard(x[rows])) if scale.periodic else x[rows]
        grid = fine_grid(np.append(x, scale.user(np.array([0, 1 - 1e-9]))) if scale.periodic else x)
        if column.kind == "categories":
            grid, column = np.unique(x), self._label_levels(column, np.unique(x), np.unique(x))
        if self.residual is not None:
            draw_points(ax, column, x, term.f(x) + self.residual[rows] / m[rows])
        ax.plot(along(ax, column, grid), term.f(grid), color=colour, lw=2, label=label)
        if (ends := self._ends(term, grid)) is not None:
            shade(ax, along(ax, column, grid), ends, colour)
        marks = np.sort(x)[np.linspace(0, len(x) - 1, min(len(x), _MOST_MARKS)).astype(int)]
        ax.plot(
            along(ax, column, marks), np.zeros(len(marks)), "|", ms=8, alpha=0.3,
            color=DATA if label is None else colour, transform=ax.get_xaxis_transform(),
        )  # fmt: skip
        if scale.periodic:
            ax.set_xlabel(f"{ax.get_xlabel()}, one cycle")

    def _levels(self, term: FittedTerm, f: Levels) -> None:
        ax, x = self.ax, self.data.X.values[term.position]
        codes, effects = f.codes, f.effects
        if np.isnan(x).any():
            codes, effects = np.append(codes, np.nan), np.append(effects, term.missing)
        at = np.arange(len(codes), dtype=float)
        if self.residual is not None and not term.placed.by:
            jitter = np.random.default_rng(0).uniform(-0.25, 0.25, len(x))
            where = np.searchsorted(codes, x) + jitter
            draw_points(ax, Column(f.column.name), where, term(self.data.X) + self.residual)
        ax.hlines(effects, at - 0.35, at + 0.35, color=FIT, lw=2)
        if (ends := self._ends(term, codes)) is not None:
            ax.bar(at, np.ptp(ends, axis=1), 0.7, ends[:, 0], color=FIT, alpha=0.22)
            ax.use_sticky_edges = False
        self._label_levels(f.column, codes, at)

    def _label_levels(self, column: Column, codes: Array, at: Array) -> Column:
        """Label the horizontal axis, and give a column of plain numbers to draw along it."""
        if len(codes) > _MOST_LABELS:
            self.ax.set(xticks=[], xlabel=f"{plain(column.name)}: {len(codes)} levels")
        else:
            labels = [plain(level_label(column, code)) for code in codes]
            turned, size = sum(map(len, labels)) > 30, min(10, 220 / len(codes))
            self.ax.set_xticks(at, labels, rotation=90 * turned, fontsize=size)
            self.ax.set_xlabel(plain(column.name))
        return Column(column.name)

    def _surface(self, term: FittedTerm) -> None:
        """A map of its first two columns, with any others at their medians; or a line by level."""
        X, ax = self.data.X, self.ax
        known = {j: X.values[j][~np.isnan(X.values[j])] for j in term.placed.positions}
        distinct = {j: np.unique(x) for j, x in known.items()}
        factor = {j: X.columns[j].kind == "categories" or len(distinct[j]) <= 2 for j in known}
        a, b = sorted(
            term.placed.positions[:2], key=lambda j: (factor[j], -len(distinct[j]) * factor[j])
        )
        grids = [
            distinct[j] if factor[j] else np.linspace(distinct[j][0], distinct[j][-1], 80)
            for j in (a, b)
        ]
        mesh = dict(zip((a, b), np.meshgrid(*grids), strict=True))
        values = [
            mesh[j].ravel()
            if j in mesh
            else np.full(mesh[a].size, np.quantile(x, 0.5, method="nearest"))
            for j, x in known.items()
        ]
        z, first, second = term.f(*values).reshape(mesh[a].shape), X.columns[a], X.columns[b]
        across = np.arange(len(grids[0]), dtype=float) if factor[a] else along(ax, first, grids[0])
        if factor[a]:
            self._label_levels(first, grids[0], across)
        if factor[b] and len(grids[1]) <= _MOST_LINES:
            for code, f, colour in zip(grids[1], z, _colours(len(z)), strict=True):
                ax.plot(
                    across,
                    f,
                    "o-" if factor[a] else "-",
                    c=colour,
                    label=plain(level_label(second, code)),
                )
            self._legend(second, len(z))
            return
        up = second.decode(grids[1]) if second.kind == "dates" else grids[1]
        if factor[b]:
            up = np.arange(len(z))
            ax.set_yticks(
                up,
                [plain(level_label(second, c)) for c in grids[1]],
                fontsize=min(10, 180 / len(z)),
            )
        reach = np.abs(z).max() or 1.0
        image = ax.pcolormesh(
            across, up, z, cmap="RdBu_r", vmin=-reach, vmax=reach, rasterized=True
        )
        ax.figure.colorbar(image, ax=ax)
        ax.set_ylabel(plain(second.name))
        if not factor[b]:
            rows = np.flatnonzero(~np.isnan(X.values[a] + X.values[b]))
            rows = np.random.default_rng(0).permutation(rows)[:_MOST_MARKS]
            height = (
                second.decode(X.values[b][rows]) if second.kind == "dates" else X.values[b][rows]
            )
            ax.scatter(along(ax, first, X.values[a][rows]), height, s=2, c="k", alpha=0.3, lw=0)

    def _legend(self, factor: Column, count: int) -> None:
        self.ax.legend(
            title=plain(factor.name), frameon=False, ncols=-(-count // _MOST_LINES),
            fontsize="small" if count <= _MOST_LINES else "xx-small", title_fontsize="small",
        )  # fmt: skip


def _colours(count: int) -> list[object]:
    if count <= _MOST_LINES:
        return [f"C{j}" for j in range(count)]
    return list(colormaps["viridis"](np.linspace(0, 0.9, count)))


def _title(term: FittedTerm) -> str:
    L = ", ".join(f"{L:.3g}" for L in term.L)
    return f"{term.name}: {term.label}" + f", L = {L}" * bool(len(term.search.loss))
