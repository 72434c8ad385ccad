"""The terms of a model while it is being fitted."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from decomp.arrays import Array
from decomp.models.additive.blocks import Covariate
from decomp.models.additive.features import Features, level_features, no_features, spline_features
from decomp.models.additive.folds import Choice
from decomp.models.additive.ridge import Design
from decomp.models.additive.rows import Rows


@dataclass
class Slot:
    """A term: of the `codes` of levels, or else of an ordered `covariate`.

    Until it has a `choice` of class it is a spline of so many `cells`; a line has none. A term
    with a `note` is left out, for that reason.
    """

    position: int
    covariate: Covariate | None = None
    codes: Array | None = None
    cells: int = 0
    choice: Choice | None = None
    note: str = ""

    @staticmethod
    def of_levels(rows: Rows, position: int) -> "Slot":
        return Slot(position, codes=np.unique(rows.given.X.values[position]))

    def features(self, rows: Rows) -> Features:
        if self.note:
            return no_features(len(rows))
        if self.codes is not None:
            codes = np.searchsorted(self.codes, rows.data.X.values[self.position])
            return level_features(codes, len(self.codes))
        assert self.covariate is not None
        return spline_features(self.covariate.axis, self.cells)


def design_of(slots: Sequence[Slot], rows: Rows) -> Design:
    return Design([slot.features(rows) for slot in slots], rows.w)


def level_counts(slots: Sequence[Slot], rows: Rows) -> dict[str, int]:
    names = rows.data.X.names
    return {names[slot.position]: len(slot.codes) for slot in slots if slot.codes is not None}
