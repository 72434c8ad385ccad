"""Weighted least squares on a sum of terms, by fitting each in turn to what the others leave."""

import numpy as np

from decomp.arrays import Array
from decomp.models.additive.anderson import Anderson
from decomp.models.additive.blocks import Block, make_block
from decomp.models.additive.ridge import Ridge
from decomp.models.additive.slots import Slot
from decomp.models.rows import Rows
from decomp.smoothing.design import Design

_CYCLE = 20  # sweeps between strides


class Backfit:
    """A fit of a sum to y at the rows where `w` is positive, and its values `f` at all rows.

    A term belongs to the `ridge` until a block is adopted for it. `values` holds the ridge's
    values, then each block's.
    """

    def __init__(self, rows: Rows, y: Array, w: Array, design: Design, penalty: Array) -> None:
        self.rows, self.y, self.w, self.ridge = rows, y, w, Ridge(design, penalty)
        self.blocks: dict[int, Block] = {}
        self.offset = 0.0 if rows.offset is None else rows.offset
        self.ridge.beta[-1] = rows.loss.start(y[w > 0], w[w > 0]) - np.mean(self.offset)
        self.values = np.full((1, len(w)), self.ridge.beta[-1])

    @property
    def f(self) -> Array:
        return self.values.sum(axis=0) + self.offset

    @property
    def loss(self) -> float:
        return float(self.w @ self.rows.loss.score(self.y, self.f))

    def redesign(self, design: Design) -> None:
        """Go on from the present values with other features, whose penalties are still to tune."""
        self.ridge = Ridge(design, design.stacked("penalty"))

    def term(self, j: int) -> Array:
        """The values of term j."""
        if j in self.blocks:
            return self.values[1 + list(self.blocks).index(j)]
        return self.ridge.design.times(self.ridge.beta * (self.ridge.design.term == j))

    def penalise(self, penalty: Array) -> None:
        """Change the ridge's penalties. Terms that have blocks stay out of it."""
        ridge = self.ridge
        penalty = np.where(np.isin(ridge.design.term, list(self.blocks)), np.inf, penalty)
        self.values[0] -= ridge.design.times(ridge.beta * np.isinf(penalty))
        ridge.penalise(penalty)

    def adopt(self, j: int, slot: Slot, exact: bool, z: Array, h: Array) -> None:
        """Let a block fit term j from now on, starting with what the other terms leave of z."""
        assert slot.search is not None
        block = make_block(slot, slot.search.best, exact, self.w.sum())
        values = block.fit(z - self.f + self.term(j), h)
        if j not in self.blocks:
            self.blocks[j], self.values = block, np.vstack([self.values, values])
            self.penalise(self.ridge.penalty)
        self.blocks[j], self.term(j)[:] = block, values

    def sweep(self, values: Array, z: Array, h: Array) -> tuple[Array, float]:
        """Refit each part once, starting from `values`. Give the new values and their loss."""
        values, r = values.copy(), z - self.offset - values.sum(axis=0)
        parts: list[Ridge | Block] = [self.ridge, *self.blocks.values()]
        for part, fitted in zip(parts, values, strict=True):
            r += fitted
            fitted[:] = part.fit(r, h)
            r -= fitted
        self.rows.settings.tick(len(parts))
        return values, np.einsum("i,i,i", h, r, r) + sum(part.cost for part in parts)

    def solve(self, z: Array, h: Array, tolerance: float, sweeps: int) -> bool:
        """Minimise the sum of h (z - f)^2; True if done within so many sweeps.

        It is done when no part moves by `tolerance` times the residuals' size. Each part is then
        optimal given the others, which for this problem makes the sum optimal. Plain sweeps crawl
        on correlated columns, so each starts from an extrapolation.
        """
        root = np.sqrt(h / self.w.sum())
        start = past = self.values
        if not self.blocks:
            self.values = self.sweep(self.values, z, h)[0]
            return True
        best, mixer, due, record = np.inf, Anderson(), _CYCLE, [np.inf] * 10
        for count in range(1, sweeps + 1):
            values, loss = self.sweep(start, z, h)
            step, noise = (values - start) * root, np.sqrt(loss / self.w.sum())
            moved = np.sqrt(np.einsum("ij,ij->i", step, step).max())
            # A plain sweep cannot raise the loss, unless only the solvers' own error is left.
            spent = start is self.values and loss >= best and moved <= 1e-5 * noise + 1e-7
            if spent or moved <= tolerance * noise + 1e-11:
                self.values = values
                return True
            if start is not self.values and loss > best * (1 + 1e-13):
                start, mixer = self.values, Anderson()
                continue
            self.values, best = values, loss
            start = mixer.next(values, step)
            if count >= due:
                record.append(best)
                still = np.linalg.norm(step.sum(axis=0)) <= 1e-4 * noise
                if record[-11] <= best * (1 + 1e-13) and still:
                    return True  # terms that cancel may drift on, but ten cycles gained nothing
                due = count + _CYCLE
                best, past = self._stride(past, best, z, h), values
                if self.values is not values:
                    start, mixer = self.values, Anderson()
        self.values = self.sweep(self.values, z, h)[0]  # so that the curves match the values
        return False

    def _stride(self, past: Array, best: float, z: Array, h: Array) -> float:
        """Go on from `past` through the present values, ever further while the loss falls.

        Terms that cancel each other can drift at a steady pace, which mixing cannot speed up.
        """
        direction = self.values - past
        for doubling in range(30):
            values = self.sweep(self.values + 2**doubling * direction, z, h)[0]
            values, loss = self.sweep(values, z, h)
            if loss >= best * (1 - 1e-14):
                break
            self.values, best = values, loss
        return best
