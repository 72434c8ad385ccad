"""The features of several terms at the same rows, side by side."""

from collections.abc import Mapping, Sequence

import numpy as np
from scipy import sparse

from decomp.arrays import Array, Index
from decomp.kernels.design import add_products, times, transposed_times
from decomp.smoothing.expansions import Planes
from decomp.smoothing.features import Features

_WORK = 20_000_000  # rows times pairs of planes between returns to Python, where Ctrl-C is seen


class Design:
    """The matrix X whose columns are the terms' features. `term` says whose each column is."""

    def __init__(self, features: Sequence[Features], planes: Sequence[Planes]) -> None:
        self.features, self.planes = list(features), list(planes)
        sizes = [len(own) for own in features]
        self.starts = np.cumsum([0, *sizes])
        self.term = np.repeat(np.arange(len(sizes)), sizes)
        self._known: tuple[Array, Array] | None = None  # some weights, and X'HX for them

    def columns(self, j: int) -> slice:
        return slice(self.starts[j], self.starts[j + 1])

    def stacked(self, name: str) -> np.ndarray:
        """An attribute of each column: its `penalty`, `part`, `group`, or whether it is `tuned`."""
        return np.concatenate([getattr(own, name) for own in self.features])

    def replaced(self, new: Mapping[int, tuple[Features, Planes]]) -> "Design":
        """With some terms changed, or added at the end. Products of the others are kept."""
        both = dict(enumerate(zip(self.features, self.planes, strict=True))) | dict(new)
        design = Design(*zip(*(both[j] for j in sorted(both)), strict=True))
        if self._known:
            (h, before), same = self._known, [j for j in both if j not in new]
            G = design._products(h, same, list(new))
            old, now = (np.flatnonzero(np.isin(d.term, same)) for d in (self, design))
            G[np.ix_(now, now)] = before[np.ix_(old, old)]
            design._known = h, G
        return design

    def gram(self, h: Array) -> Array:
        """X'HX."""
        terms = list(range(len(self.features)))
        if self._known and 2 * np.count_nonzero(changed := h - self._known[0]) < len(h):
            # A fold leaves out few rows.
            return (
                self._known[1] + self._products(changed, [], terms)
                if changed.any()
                else self._known[1]
            )
        known = h, self._products(h, [], terms)
        self._known = known if h.all() else self._known
        return known[1]

    def times(self, beta: Array) -> Array:
        """X beta."""
        f = np.zeros(self.planes[0][0].shape[1])
        for j in np.unique(self.term[beta != 0]):
            times(*self.planes[j], self.features[j].coefficients(beta[self.columns(j)]), f)
        return f

    def transposed_times(self, r: Array, wanted: Index | slice = slice(None)) -> Array:
        """Some entries of X'r."""
        b = np.zeros(len(self.term))
        for j in np.unique(self.term[wanted]):
            own = self.features[j]
            index, values = self.planes[j]
            sums = transposed_times(index, values, r, len(own.basis))
            b[self.columns(j)] = sums if own.T is None else sums @ own.T
        return b[wanted]

    def matrix(self) -> sparse.csr_array:
        """X itself."""
        blocks = []
        for own, (index, values) in zip(self.features, self.planes, strict=True):
            rows = np.broadcast_to(np.arange(index.shape[1]), index.shape)
            entries = values.ravel(), (rows.ravel(), index.ravel())
            B = sparse.csr_array(entries, (index.shape[1], len(own.basis)))
            blocks.append(B if own.T is None else sparse.csr_array(B @ own.T))
        return sparse.hstack(blocks, format="csr")

    def _products(self, h: Array, same: list[int], new: list[int]) -> Array:
        """The rows and columns of X'HX for the `new` terms; the rest is 0."""
        starts = np.cumsum([0, *(len(own.basis) for own in self.features)])
        terms, rows = same + new, np.flatnonzero(h)
        counts = [len(self.planes[j][0]) for j in terms]
        first, shifts = sum(counts[: len(same)]), starts[terms].repeat(counts).astype(np.int32)
        G, step = np.zeros((starts[-1], starts[-1])), min(_WORK // sum(counts) ** 2 + 1, 2048)
        for at in range(0, len(rows), step):
            picked = slice(at, at + step) if len(rows) == len(h) else rows[at : at + step]
            index, values = (
                np.ascontiguousarray(np.concatenate([self.planes[j][k][:, picked] for j in terms]))
                for k in (0, 1)
            )
            add_products(index + shifts[:, None], values, h[picked], first, G)
        G += G.T
        for _ in range(2):
            blocks = np.split(G, starts[1:-1])
            pairs = zip(self.features, blocks, strict=True)
            G = np.concatenate([rows if own.T is None else own.T.T @ rows for own, rows in pairs]).T
        return G
