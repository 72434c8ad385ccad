"""The features of several terms at the same rows, side by side."""

from collections.abc import Callable, Sequence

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

    def rebuilt(self, features: Sequence[Features], planes: Callable[[int], Planes]) -> "Design":
        """With other terms. Those that it has already keep their planes and their products."""
        had = self.places(features)
        design = Design(
            features, [planes(j) if k < 0 else self.planes[k] for j, k in enumerate(had)]
        )
        if self._known:
            h, before = self._known
            G = design._products(h, np.flatnonzero(had < 0))
            old, now = self.carried(design)
            G[np.ix_(now, now)] = before[np.ix_(old, old)]
            design._known = h, G
        return design

    def places(self, features: Sequence[Features]) -> Index:
        """For each of some terms, its place here, or -1."""
        place = {id(own): j for j, own in enumerate(self.features)}
        return np.array([place.get(id(own), -1) for own in features])

    def carried(self, other: "Design") -> tuple[Index, Index]:
        """The columns here and in another design of the terms that both have."""
        had = self.places(other.features)[other.term]
        now = np.flatnonzero(had >= 0)
        return now + self.starts[had[now]] - other.starts[other.term[now]], now

    def gram(self, h: Array) -> Array:
        """X'HX."""
        terms = np.arange(len(self.features))
        if self._known and 2 * np.count_nonzero(changed := h - self._known[0]) < len(h):
            # A fold leaves out few rows.
            return (
                self._known[1] + self._products(changed, terms) if changed.any() else self._known[1]
            )
        known = h, self._products(h, terms)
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

    def _products(self, h: Array, new: Index) -> Array:
        """The rows and columns of X'HX for the `new` terms; the rest is 0."""
        G, rows = np.zeros((len(self.term),) * 2), np.flatnonzero(h)
        terms = [*np.setdiff1d(np.arange(len(self.features)), new), *new]
        features, first = [self.features[j] for j in terms], len(terms) - len(new)
        starts = np.cumsum([0, *(len(own.basis) for own in features)])
        ends = np.cumsum([0, *(len(self.planes[j][0]) for j in terms)])
        shifts = starts[:-1].repeat(np.diff(ends)).astype(np.int32)[:, None]
        # Each new term has a strip, of its basis against those up to it.
        strips = {
            k: np.zeros((starts[k + 1], len(features[k].basis))) for k in range(first, len(terms))
        }
        step = min(_WORK // ends[-1] ** 2 + 1, 2048)
        for at in range(0, len(rows) if strips else 0, step):
            picked = slice(at, at + step) if len(rows) == len(h) else rows[at : at + step]
            index, values = (
                np.ascontiguousarray(np.concatenate([self.planes[j][k][:, picked] for j in terms]))
                for k in (0, 1)
            )
            index += shifts
            for k, strip in strips.items():
                add_products(index, values, h[picked], ends[k], ends[k + 1], strip)
        half = np.zeros((starts[-1], len(self.term)))
        for k, strip in strips.items():
            T = features[k].T
            strip[starts[k] :] /= 2  # the transpose adds it again
            half[: len(strip), self.columns(terms[k])] = strip if T is None else strip @ T
        for j, own, block in zip(terms, features, np.split(half, starts[1:-1]), strict=True):
            G[self.columns(j)] = block if own.T is None else own.T.T @ block
        return G + G.T
