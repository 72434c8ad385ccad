"""The engines of unions of one column."""

from collections.abc import Callable, Sequence

import numpy as np
from scipy.optimize import isotonic_regression

from decomp.arrays import Array
from decomp.bases.curve import Curve
from decomp.data.samples import Sample
from decomp.kernels.prefixes import explained_by_prefixes
from decomp.shapes.bounds import DerivativeBound
from decomp.shapes.trace import Trace
from decomp.solvers.base import Engine, Stage
from decomp.solvers.branching import Branches, Found

_MOST_KEPT = 1_000_000  # rows, over all the engines that are kept for the next L


class UnionEngine(Engine):
    """Fits each convex branch by its own engine, and keeps the fit with the least training loss."""

    name = "branch and bound"

    def __init__(self, branches: Branches, sample: Sample, make: Callable[[Stage], Engine]) -> None:
        super().__init__(branches.stage)
        self.branches, self.make, self.sample = branches, make, sample
        self._engines: dict[Trace, tuple[Engine, Sample]] = {}
        self._first = sample

    def update(self, sample: Sample) -> None:
        self.sample = sample

    def fit(self, L: Array, rough: bool = False) -> Curve:
        def solve(stage: Stage) -> Found:
            engine, seen = self._engines.get(stage.trace) or (self.make(stage), self._first)
            if seen is not self.sample:
                engine.update(self.sample)
            if len(self._engines) * len(self.sample) < _MOST_KEPT or stage.trace in self._engines:
                self._engines[stage.trace] = engine, self.sample
            curve = engine.fit(L)
            return engine.scores(curve, [self.sample])[0], (curve, engine.name)

        curve, name = self.branches.best(solve, rough)
        self.name = f"{name}, in the best branch{'' if self.branches.exact else ' that was tried'}"
        return curve

    def losses(self, Ls: Array, tests: Sequence[Sample]) -> Array:
        return self.losses_of(lambda L: self.fit(L, rough=True), Ls, tests)


class UnimodalEngine(Engine):
    """Least squares among functions that rise and then fall, or their mirrors, at distinct x."""

    name = "prefix isotonic regression"

    def __init__(self, stage: Stage, sample: Sample, sign: int) -> None:
        super().__init__(stage)
        self.sign = sign
        self.update(sample)

    def update(self, sample: Sample) -> None:
        self.sample = sample

    def fit(self, L: Array) -> Curve:
        y, w = self.sign * self.sample.y, self.sample.w
        falling = explained_by_prefixes(y[::-1].copy(), w[::-1].copy())[::-1]
        j = int(np.argmax(explained_by_prefixes(y, w) + falling))
        sides = ((y[:j], w[:j], True), (y[j:], w[j:], False))
        f = [isotonic_regression(v, weights=u, increasing=up).x for v, u, up in sides if len(v)]
        return Curve.through(self.sample.x, self.sign * np.concatenate(f))


def unimodal_sign(branches: Branches) -> int:
    """1 if the union is that of the functions with one peak, -1 if with one valley, or else 0."""
    top = branches.stage.trace
    found = None if top.choices[0].count else branches.template()
    if not found or found.choices or found.budgeted or not found.only_bounds:
        return 0
    left, right = (-np.inf, branches.probe.low), (branches.probe.high, np.inf)
    for sign in (1, -1):
        sides = {DerivativeBound(1, sign, interval=left), DerivativeBound(1, -sign, interval=right)}
        if set(found.recognised) == sides:
            return sign
    return 0
