"""The rows of a fit: independent draws where that can be arranged, in an order of their own."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from functools import cached_property

import numpy as np

from decomp.arrays import Array, Index
from decomp.data.ordering import lexical_order
from decomp.data.repeats import resolve_repeats
from decomp.data.samples import Sample, Scale, sort_rows
from decomp.data.tables import Data
from decomp.losses import Loss
from decomp.noise.dependence import Dependence, ties_share_noise
from decomp.selection.splits import Split, make_splits
from decomp.settings import Settings
from decomp.smoothing.serial import find_serial


@dataclass(frozen=True)
class Rows:
    """The rows of positive weight. Row i is row ``order[i]`` of `given`, or stands for its copies.

    A model uses the columns at `positions`. If that is one ordered column, the rows are sorted by
    it, and `along` holds its scale and its standard values. Otherwise they are shuffled. `y` is in
    the standard units of `scale`, and `w` has mean 1. Correlation is looked for in `series`, which
    is y less what other columns explain.
    """

    given: Data
    settings: Settings
    positions: tuple[int, ...]
    order: Index
    y: Array
    w: Array
    scale: Scale
    along: tuple[Scale, Array] | None = None
    series: Array | None = None

    def __len__(self) -> int:
        return len(self.y)

    @staticmethod
    def of(given: Data, settings: Settings, positions: Sequence[int] | None = None) -> "Rows":
        positions = tuple(range(len(given.X.columns)) if positions is None else positions)
        columns, rng = [given.X.values[j] for j in positions], settings.rng()
        first, counted = given.X.columns[positions[0]], given.exposure is None
        if len(columns) == 1 and first.has_order and not np.isnan(columns[0].sum()):
            x = columns[0]
            scale = Scale.of_range(x if given.w is None else x[given.w > 0])
            sample, order = sort_rows(scale.standard(x), given.y, given.w, rng)
            w = sample.w if given.w is None else given.w[order]
            if sample.tied and (kept := resolve_repeats([sample.x], sample.y, w, counted)):
                rows, w = kept
                sample, again = sort_rows(sample.x[rows], sample.y[rows], w, rng)
                order = order[rows[again]]
            along, y, w = (scale, sample.x), sample.y, sample.w
        else:
            w = np.ones(len(given)) if given.w is None else given.w
            order = lexical_order([w, given.y, *columns[::-1]])
            order = order[w[order] > 0]
            w = w[order]
            ties = not np.diff(columns[0][order]).all() or np.isnan(columns[0].sum())
            keys = [x[order] for x in columns] if ties else []
            if keys and (kept := resolve_repeats(keys, given.y[order], w, counted)):
                order, w = order[kept[0]], kept[1]
            shuffle = rng.permutation(len(order))  # no one column can order the folds
            along, order, w = None, order[shuffle], w[shuffle] / w.max()
            w /= w.mean()
            y = given.y[order]
        units = settings.loss.scale(y, w)
        return Rows(given, settings, positions, order, units.standard(y), w, units, along)

    @property
    def loss(self) -> Loss:
        return self.settings.loss

    @cached_property
    def data(self) -> Data:
        """These rows, in the user's units."""
        return replace(self.given.take(self.order), w=self.w)

    def column(self, position: int) -> Array:
        return self.given.X.values[position][self.order]

    @cached_property
    def offset(self) -> Array | None:
        offset = self.given.offset
        return None if offset is None else offset[self.order] / self.scale.unit

    def moments(self, values: Array) -> tuple[float, float]:
        """The weighted mean and standard deviation of a value for each row."""
        scale = Scale.of_spread(values, self.w)
        return scale.origin, scale.unit * bool(np.ptp(values))

    @cached_property
    def splits(self) -> list[Split]:
        return make_splits(
            self.settings.cv, self.given, self.order, self.settings.rng(), self.dependence
        )

    @cached_property
    def time_position(self) -> int | None:
        """The column along which noise may be correlated."""
        wanted, X = self.settings.correlation, self.given.X
        if wanted is None:
            return None
        if wanted != "auto":
            X.columns[position := X.position(wanted)].require_order()
            X.require_known([position])
            return position
        dates = [j for j, column in enumerate(X.columns) if column.kind == "dates"]
        usable = [j for j in dates if not np.isnan(X.values[j].sum())]
        usable += self.positions[: self.along is not None]
        return usable[0] if usable and self.given.groups is None else None

    @cached_property
    def dependence(self) -> Dependence:
        """Which rows share their noise: by the user's groups, by their x, or by their time."""
        groups, position = self.given.groups, self.time_position
        groups = self._repeated_units() if groups is None else groups[self.order]
        if position is None:
            return Dependence(groups)
        y = self.y if self.series is None else self.series
        y = y if self.loss.shifts else Scale.of_spread(y, self.w).standard(y)
        if self.along and self.positions == (position,):
            sample, at = Sample(self.along[1], y, self.w), np.arange(len(y))
        else:
            x = self.column(position)
            sample, at = sort_rows(Scale.of_range(x).standard(x), y, self.w, self.settings.rng())
        dated = self.given.X.columns[position].kind in ("dates", "durations")
        serial = find_serial(sample.pooled(), dated or self.settings.correlation != "auto")
        if serial is None and (groups is not None or not ties_share_noise(sample)):
            return Dependence(groups)
        time = np.empty(len(self), np.intp)
        time[at] = np.arange(len(sample.tie_ends)).repeat(np.diff(sample.tie_ends, prepend=0))
        return Dependence(groups, serial, time, position) if serial else Dependence(time)

    def _repeated_units(self) -> Index | None:
        """Codes for rows that agree in columns which all but identify a unit, if many rows do."""
        X = self.given.X
        if len(self.positions) < 2:
            return None
        numeric = [j for j in self.positions if X.columns[j].kind != "categories"]
        if not numeric or len(np.unique(self.column(numeric[0]))) > 0.9 * len(self):
            return None
        # A unit's rows may differ in columns of few values, such as the visit or the dose.
        many = [j for j in numeric if len(np.unique(self.column(j))) > 20]
        columns = [self.column(j) for j in (many if len(many) > 1 else self.positions)]
        order = lexical_order(columns)
        codes = np.empty(len(self), np.intp)
        codes[order] = np.cumsum(np.append(0, np.any([np.diff(x[order]) != 0 for x in columns], 0)))
        count = codes.max() + 1
        fine = sum(len(np.unique(self.column(j))) > count / 2 for j in numeric) > 0
        return codes if fine and 20 < count < 0.9 * len(self) else None
