"""A table made ready for backfitting, in an order that ignores the given one."""

from dataclasses import dataclass, replace
from functools import cached_property

import numpy as np

from decomp.arrays import Array, Index
from decomp.data.ordering import lexical_order
from decomp.data.samples import Scale
from decomp.data.splits import Split, make_splits
from decomp.data.tables import Data
from decomp.settings import Settings


@dataclass(frozen=True)
class Rows:
    """The rows of positive weight. Row i of `data` is row ``order[i]`` of `given`.

    `y` is in the standard units of `scale`, and `w` has mean 1.
    """

    given: Data
    order: Index
    data: Data
    y: Array
    w: Array
    scale: Scale
    settings: Settings

    def __len__(self) -> int:
        return len(self.y)

    @staticmethod
    def of(given: Data, settings: Settings) -> "Rows":
        w = np.ones(len(given)) if given.w is None else given.w / given.w.max()
        order = np.flatnonzero(w)
        order = order[lexical_order([key[order] for key in (w, *given.X.values, given.y)])]
        # No one column can order the folds, so they are random.
        order = order[settings.rng().permutation(len(order))]
        w = w[order] / w[order].mean()
        data = replace(given.take(order), w=None if given.w is None else w)
        scale = settings.loss.scale(data.y, w)
        return Rows(given, order, data, scale.standard(data.y), w, scale, settings)

    @property
    def linked(self) -> bool:
        """Whether the loss puts a link between f and y."""
        return not self.settings.loss.shifts

    def moments(self, values: Array) -> tuple[float, float]:
        """The weighted mean and standard deviation of a value for each row."""
        scale = Scale.of_spread(values, self.w)
        return scale.origin, scale.unit * bool(np.ptp(values))

    @cached_property
    def splits(self) -> list[Split]:
        return make_splits(self.settings.cv, self.given, self.order, self.settings.rng())
