"""Anderson acceleration of a fixed-point iteration."""

import numpy as np

from decomp.arrays import Array

_MEMORY = 12


class Anderson:
    """Mixes the last few outputs so that the steps which led to them would cancel."""

    def __init__(self) -> None:
        self._outputs: list[Array] = []
        self._steps: list[Array] = []
        self._products = np.zeros((_MEMORY, _MEMORY))
        self._count = 0

    def next(self, output: Array, step: Array) -> Array:
        """The next input, given the last output and its weighted difference from its input."""
        slot, size = self._count % _MEMORY, min(self._count + 1, _MEMORY)
        self._count += 1
        self._outputs[slot : slot + 1], self._steps[slot : slot + 1] = [output], [step]
        products = self._products[:size, :size]
        products[slot] = products[:, slot] = [np.vdot(step, other) for other in self._steps]
        mix = np.linalg.solve(products + np.diag(1e-10 * np.diag(products)), np.ones(size))
        mixed = np.zeros_like(output)
        for share, past in zip(mix / mix.sum(), self._outputs, strict=True):
            mixed += share * past
        return mixed
