"""A sum of terms under the projected criterion, as a task for the two-stage solver."""

from collections.abc import Sequence
from copy import copy
from dataclasses import replace
from functools import cached_property

import numpy as np
from scipy.linalg import block_diag

from decomp.arrays import Array, Index, Mask
from decomp.errors import EmptyClassError
from decomp.models.additive.backfit import Backfit
from decomp.models.additive.blocks import PenalisedBlock
from decomp.models.additive.slots import Slot
from decomp.models.instruments.space import Space, functions
from decomp.models.rows import Rows
from decomp.selection.grids import grids
from decomp.selection.search import Grid
from decomp.selection.splits import Split
from decomp.smoothing.design import Design
from decomp.smoothing.evidence import tuned_penalty
from decomp.smoothing.expansions import LevelBasis
from decomp.smoothing.features import DROPPED, Part
from decomp.solvers.program import Program
from decomp.two_stage import HeldOut

_BENDS = 0.2  # the sd of a term about a line, as a share of that of y, before any moment is seen
_TIE_BREAK = 1e-4  # of the penalty, which is left however little the user wants


class Moments:
    """Minimises ``size |t - A beta|^2``, the projected sum of squares of y - f, plus penalties.

    The last coefficient is the intercept. L holds the constants of all the terms' classes in turn.
    """

    def __init__(self, slots: Sequence[Slot], rows: Rows, space: Space, alone: bool) -> None:
        self.slots, self.rows, self.space, self.alone, self.w = slots, rows, space, alone, rows.w
        self.size = float(rows.w.sum() ** 2 / (rows.w @ rows.w))
        constant = functions(LevelBasis(np.zeros(1)), np.zeros(len(rows)))
        terms = [*((slot.features, slot.planes()) for slot in slots), constant]
        self.design = Design(*zip(*terms, strict=True))
        self.penalty = self.design.stacked("penalty")
        self.stages = {j: slot.stage for j, slot in enumerate(slots) if slot.stage}
        self._both = Design(
            self.design.features + space.design.features, self.design.planes + space.design.planes
        )
        self._whole = self._equations(rows.w)
        self._folds: dict[int, tuple[Array, Array]] = {}

    def tune(self, endogenous: Sequence[bool], smoothing: float) -> None:
        """Set the penalties by the restricted likelihood of the moments.

        Many functions meet a few moments about equally well, and most of those are wild. Held-out
        moments cannot tell them apart either. Nor can a few moments show that bends are absent, so
        each endogenous term has one pseudo-observation of their size.
        """
        design, space, (A, t) = self.design, self.space, self._whole
        tuned, bends = design.stacked("tuned"), design.stacked("part") == Part.BENDS
        group = design.term * (design.stacked("group").max() + 1) + design.stacked("group")
        instrumented = np.append(endogenous, False)[design.term]
        # A pseudo-observation is one more coefficient in its group, which is known to be _BENDS.
        vague = np.flatnonzero(tuned & bends & instrumented)
        vague = vague[np.unique(group[vague], return_index=True)[1]]
        like, sure = np.append(vague, np.arange(len(group))), np.full(len(vague), 1e3 * self.size)
        G, b = self.size * A.T @ A, self.size * t @ A
        problem = block_diag(np.diag(sure), G), np.append(sure * _BENDS, b), 0.0, len(self.rows)
        penalty, residuals = np.where(tuned, 1.0, self.penalty), self.rows.y
        for _ in range(3):
            noise = self.size * space.noise(self.w * residuals / self.w.sum())
            included, excluded = np.split(noise, [space.included])
            noise = np.where(instrumented, excluded.sum() / max(len(excluded), 1), included.mean())
            noise = np.maximum(noise, max(np.average(residuals**2, weights=self.w), 1e-4))
            start = np.where(tuned & np.isinf(penalty), 1.0, penalty)
            kinds = group[like], bends[like], start[like], tuned[like]
            found = tuned_penalty(*problem, *kinds, 1.0, noise[like])
            penalty, used = (part[len(vague) :] for part in found)
            residuals = self.rows.y - design.times(self._ridge(G, b, penalty))
        for j, slot in enumerate(self.slots):
            at, stage = design.columns(j), slot.stage
            declared = (
                stage and stage.trace.penalised and all(c.fixed for c in stage.trace.constants)
            )
            if declared:  # the user's own penalty does the work
                penalty[at][bends[at] & tuned[at]] = _TIE_BREAK**2
            elif endogenous[j]:
                penalty[at][bends[at]] *= max(smoothing, _TIE_BREAK)
            slot.features = replace(slot.features, penalty=penalty[at].copy())
            slot.edf = float(used[at].sum())
        self.penalty = penalty

    @cached_property
    def grids(self) -> list[Grid]:
        """Coarse, since held-out moments are noisy and the penalty does the fine work."""
        found = []
        for j, stage in self.stages.items():
            slot, ratio = self.slots[j], 2.0 + stage.trace.order
            x = slot.axis.sample.x if slot.axis else slot.cloud.x  # type: ignore[union-attr]
            coarse = {"first": 1.0, "ratio": ratio, "length": 3, "growth": 1, "refine": 1}
            found += [replace(grid, **coarse, rounds=2) for grid in grids(stage, x)]  # type: ignore[arg-type]
        return found

    def constants(self, L: Array) -> dict[int, Array]:
        """The part of L, or of each row of several, that belongs to each term with a class."""
        ends = np.cumsum([len(stage.trace.constants) for stage in self.stages.values()], dtype=int)
        return dict(zip(self.stages, np.split(L, ends, axis=-1), strict=False))

    def splits(self) -> list[Split]:
        return self.rows.splits

    def held_out(self, split: Split) -> HeldOut:
        def losses(L: Array, blocks: int) -> list[float]:
            try:
                residuals = self.residuals(L, split)
            except EmptyClassError:
                return [np.inf] * blocks  # another L may leave room
            found = []
            for at in split.blocks(blocks):
                # The 1 is y's variance. The search judges a change against the size of the loss.
                moments, noise = self.projected(residuals, at)
                found.append(self.w[at].sum() * (1 + moments @ moments - noise))
            return found

        return lambda Ls, blocks: np.array([losses(L, blocks) for L in Ls])

    def residuals(self, L: Array, split: Split) -> Array:
        """At every row, those of the fit to a split's training rows."""
        if id(split) not in self._folds:
            self._folds[id(split)] = self._equations(self.w * split.train)
        return self.rows.y - self.design.times(self._solve(self._folds[id(split)], L, True)[0])

    def projected(self, residuals: Array, at: Index) -> tuple[Array, float]:
        """The moments on some rows, and the noise in their sum of squares.

        Left in, that noise would favour small residuals, and so the fit that ignores instruments.
        """
        r = np.zeros(len(residuals))
        r[at] = residuals[at] * self.w[at] / (self.w[at].sum() or 1.0)
        return self.space.moments(r), float(self.space.noise(r).sum())

    def fit(self, L: Array, rows: Mask | None) -> Backfit:
        w = self.w if rows is None else self.w * rows
        beta, name = self._solve(self._whole if rows is None else self._equations(w), L, False)
        fit = Backfit(self.rows, self.rows.y, w, self.design, self.penalty)
        fit.ridge.beta, fit.values = beta, self.design.times(beta)[None]
        for j, own in self.constants(L).items():
            fit.blocks[j] = block = copy(self._blocks[j])
            block.L, block.beta, block.name = own, beta[self.design.columns(j)], name
        return fit

    @cached_property
    def _blocks(self) -> dict[int, PenalisedBlock]:
        return {j: PenalisedBlock(self.slots[j], np.empty(0), True, self.size) for j in self.stages}

    def _equations(self, w: Array) -> tuple[Array, Array]:
        """A and t, for rows of these weights."""
        count = len(self.design.term)
        A = self.space.W.T @ self._both.gram(w)[count:, :count]
        return A / w.sum(), self.space.moments(w * self.rows.y) / w.sum()

    def _ridge(self, G: Array, b: Array, penalty: Array) -> Array:
        kept, beta = np.flatnonzero(np.isfinite(penalty)), np.zeros(len(b))
        H = G[np.ix_(kept, kept)] + np.diag(penalty[kept] + 1e-10 * self.size)
        beta[kept] = np.linalg.solve(H, b[kept])
        return beta

    def _solve(self, equations: tuple[Array, Array], L: Array, rough: bool) -> tuple[Array, str]:
        """The coefficients, and the name of the solver that found them."""
        (A, t), penalty, blocks = equations, self.penalty.copy(), self._blocks
        if not blocks:
            return self._ridge(self.size * A.T @ A, self.size * t @ A, penalty), ""
        for j, block in blocks.items():
            penalty[self.design.columns(j)] = block.penalty
        penalty[-1] = DROPPED if self.alone else 0.0
        kept, beta = np.flatnonzero(np.isfinite(penalty)), np.zeros(len(penalty))
        A, picks = A[:, kept], np.eye(len(penalty))[:, kept]
        maps = [
            block.features.coefficients(picks[self.design.columns(j)])
            for j, block in blocks.items()
        ]
        H = self.size * A.T @ A + np.diag(penalty[kept] + 1e-10 * self.size)
        program = Program([(b.stage, b.basis) for b in blocks.values()], self.rows.settings.solver)
        Ls = list(self.constants(L).values())
        beta[kept] = program.solve_quadratic(
            H, self.size * t @ A, Ls, maps, n=self.size, rough=rough
        )
        return beta, program.name
