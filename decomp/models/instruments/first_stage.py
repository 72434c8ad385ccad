"""How many functions of the instruments to use, and how well they predict what is endogenous."""

from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property

import numpy as np
import pandas as pd

from decomp.arrays import Array, Index
from decomp.data.samples import Scale
from decomp.errors import DataError
from decomp.models.additive.slots import Slot
from decomp.models.instruments.space import Functions, Space, functions, small_basis, undropped
from decomp.models.rows import Rows
from decomp.smoothing.expansions import LevelBasis, TensorBasis

WEAK = 10.0  # Staiger and Stock's rule of thumb for F
MOST_FUNCTIONS = 500
_SIZES = (1, 2, 3, 5, 8, 12, 18)


@dataclass(frozen=True)
class Strength:
    """What the first stage showed of the endogenous column at `position`, which is the weakest.

    `F` is Montiel Olea and Pflueger's effective F for the excluded instruments, which give so many
    `functions`. They explain a share of the variance that the exogenous terms leave.
    """

    position: int
    functions: int
    F: float
    explained: float
    predicted: Array  # the column, at each row

    @property
    def weak(self) -> bool:
        return self.F < WEAK


@dataclass(frozen=True)
class FirstStage:
    """Some terms, with the positions of `endogenous` columns and `excluded` instruments."""

    rows: Rows
    slots: Sequence[Slot]
    endogenous: Sequence[int]
    excluded: Sequence[int]

    def choose(self, df: int | None, lines: bool) -> tuple[Space, Strength]:
        """With `df` functions of each numeric instrument, or as many as the data support.

        Idle functions dilute F and pull the fit towards the plain one. So curves get the most that
        keep F well clear of weak. `lines` need one, and get more only if they predict better.
        """
        if not self.endogenous:
            return self._space(1), Strength(0, 0, np.inf, 1.0, self.rows.column(0))
        self._require_enough()
        n, numeric = self._units, sum(not self._is_factor(j) for j in self.excluded)
        most = min(1.5 * n ** (1 / 4), n / 10 / numeric) if numeric else 1
        sizes = [df] if df else [size for size in _SIZES if size <= max(most, 1)]
        limit = min(MOST_FUNCTIONS, len(self.rows) - 2)
        if (count := self._count(sizes[0])) > limit:
            raise DataError(
                f"The instruments give {count} functions for {len(self.rows)} rows; the limit is "
                f"{MOST_FUNCTIONS}, and 2 fewer than the rows. Merge rare categories, drop "
                "instruments, or lower instrument_df."
            )
        spaces = (self._space(size) for size in sizes[::-1] if self._count(size) <= limit)
        stages = ((space, self._strength(space)) for space in spaces)
        if lines:  # by the Bayesian information criterion, with its penalty doubled
            cost = 2 * np.log(n) / n
            return min(
                stages, key=lambda s: np.log(1 + 1e-12 - s[1].explained) + cost * s[1].functions
            )
        weaker = []
        for stage in stages:
            if stage[1].F >= 2 * WEAK:
                return stage
            weaker.append(stage)
        best = max(weaker, key=lambda stage: round(stage[1].F, 6))
        # The largest of several small F is luck, so then the information criterion decides.
        return (
            max(weaker, key=lambda s: s[1].functions * (s[1].F - np.log(n)))
            if best[1].weak
            else best
        )

    def is_exogenous(self, slot: Slot) -> bool:
        return not set(slot.placed.used) & set(self.endogenous)

    def _is_factor(self, position: int) -> bool:
        return self.rows.given.X.columns[position].kind == "categories"

    @cached_property
    def _clusters(self) -> Index | None:
        clusters = self.rows.dependence.clusters()
        if clusters is None:
            return None
        labels, codes = np.unique(clusters, return_inverse=True)
        if len(labels) < 2:
            raise DataError("Judging the instruments needs at least 2 groups, found 1.")
        return codes

    @cached_property
    def _units(self) -> float:
        """The effective number of draws. A cluster gives one for each value of the instruments."""
        w = self.rows.w
        n = float(w.sum() ** 2 / (w @ w))
        if self._clusters is None:
            return n
        columns = [self._clusters, *map(self.rows.column, self.excluded)]
        return min(n, len(pd.DataFrame(dict(enumerate(columns))).drop_duplicates()))

    @cached_property
    def _values(self) -> dict[int, tuple[Array, Array]]:
        """Each column that may serve as an instrument, and its sorted distinct values."""
        used = {j for slot in self.slots for j in slot.placed.used} - set(self.endogenous)
        columns = {j: self.rows.column(j) for j in (*used, *self.excluded)}
        return {j: (z, np.unique(z)) for j, z in columns.items()}

    @cached_property
    def _targets(self) -> tuple[list[int], Array]:
        """What must be predicted: each endogenous number, and the indicators of each factor."""
        found = []
        for j in self.endogenous:
            x = self.rows.column(j)
            if self._is_factor(j):
                found += [(j, 1.0 * (x == code)) for code in np.unique(x)[1:]]
            else:
                found.append((j, Scale.of_spread(x, self.rows.w).standard(x)))
        return [j for j, _ in found], np.array([x for _, x in found])

    def _count(self, df: int) -> int:
        return sum(len(self._values[j][1]) - 1 if self._is_factor(j) else df for j in self.excluded)

    def _require_enough(self) -> None:
        names, found = self.rows.given.X.names, self._linear.excluded
        if self.excluded and not found:
            raise DataError(
                "The instruments are constant, or functions of the exogenous columns, so they say "
                "nothing about x."
            )
        if found < len(self._targets[0]):
            raise DataError(
                f"The endogenous columns {[names[j] for j in self.endogenous]} need "
                f"{len(self._targets[0])} instruments besides the exogenous columns, found "
                f"{found}. Add some; an exogenous column goes in both X and the instruments."
            )

    def _own(self, position: int, df: int) -> Functions:
        z, levels = self._values[position]
        return functions(small_basis(levels, None if self._is_factor(position) else df), z)

    @cached_property
    def _included(self) -> list[Functions]:
        """The constant, the exogenous terms, and the exogenous columns of any other term."""
        found = [functions(LevelBasis(np.zeros(1)), np.zeros(len(self.rows)))]
        for slot in self.slots:
            if not self.is_exogenous(slot):
                found += [self._own(j, 3) for j in slot.placed.used if j in self._values]
            elif not slot.note:
                found.append((undropped(slot.features), slot.planes()))
        return found

    @cached_property
    def _linear(self) -> Space:
        own = [self._own(j, 1) for j in self.excluded]
        return Space.of(self._included, own, self.rows.w, self._clusters)

    @cached_property
    def _indices(self) -> list[tuple[Array, Array]]:
        """Each target's linear prediction from the excluded instruments alone, and its values."""
        space, w, found = self._linear, self.rows.w, []
        own = space.design.term >= len(self._included)
        for x in self._targets[1]:
            index = space.design.times(own * (space.W @ space.moments(w * x / w.sum()))).round(10)
            found.append((index, np.unique(index)))
        return found

    def _space(self, df: int) -> Space:
        mixed = {
            s.placed.used for s in self.slots if s.placed.used[1:] and not self.is_exogenous(s)
        }
        if df == 1 and not mixed:
            return self._linear
        own = [self._own(j, df) for j in self.excluded]
        if len(own) > 1 and df > 1:  # curves of the joint prediction bring in interactions
            own += [functions(small_basis(levels, df), index) for index, levels in self._indices]
        known = (
            self._values | dict(zip(self._targets[0], self._indices, strict=True)) if mixed else {}
        )
        for used in sorted(mixed):  # a term of several columns needs products to identify it
            size = max(round(df ** (1 / len(used))), 1)
            sizes = [None if j in self._values and self._is_factor(j) else size for j in used]
            margins = tuple(small_basis(known[j][1], k) for j, k in zip(used, sizes, strict=True))
            own.append(functions(TensorBasis(margins), *(known[j][0] for j in used)))
        return Space.of(self._included, own, self.rows.w, self._clusters)

    def _strength(self, space: Space) -> Strength:
        """Each target is judged given the others, as by Sanderson and Windmeijer."""
        (positions, X), p, n = self._targets, self.rows.w / self.rows.w.sum(), len(self.rows)
        M, excluded = np.array([space.moments(p * x) for x in X]), slice(space.included, None)
        fitted = np.array([space.values(moments) for moments in M])
        groups = n if space.clusters is None else space.clusters.max() + 1
        correction = groups / (groups - 1) * (n - 1) / max(n - M.shape[1], 1)
        found = []
        for i in range(len(X)):
            others = np.delete(M[:, excluded], i, axis=0)
            mix = np.insert(-np.linalg.lstsq(others.T, M[i, excluded])[0], i, 1.0)
            rest, signal = mix @ (X - fitted), np.sum((mix @ M[:, excluded]) ** 2)
            noise = (
                correction
                * space.noise(p * rest)[excluded].sum()
                * (1 - len(others) / space.excluded)
            )
            F = signal / noise if noise > 1e-20 * signal else np.inf
            found.append((float(F), float(signal / (signal + p @ rest**2)), i))
        F, explained, i = min(found)
        x, predicted = self.rows.column(positions[i]), fitted[i]
        if not self._is_factor(positions[i]):
            predicted = Scale.of_spread(x, self.rows.w).user(predicted)
        return Strength(positions[i], space.excluded, F, explained, predicted)
