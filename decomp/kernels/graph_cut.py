"""The heaviest upper set of a partial order, by push-relabel on its cover graph."""

import numpy as np
from numpy.typing import NDArray

from decomp.kernels.dominance import cover_edges
from decomp.kernels.jit import kernel


class GraphCut:
    """Minimum cuts for distinct points in lexicographic order, in any number of columns.

    Gains flow up the edges, without limit, to pay for losses. Any non-negative flow is a valid
    start, so it is kept from one cut to the next and from one fit to the next.
    """

    def __init__(self, x: NDArray) -> None:
        self._lower, self._upper = cover_edges(x)
        self._flow = np.zeros(len(self._lower))
        self._inflow = np.zeros(len(x))
        degree = np.bincount(np.concatenate([self._lower, self._upper]), minlength=len(x))
        self._first = np.concatenate([[0], np.cumsum(degree)])
        self._arcs = np.empty((self._first[-1], 2), np.int32)
        self._last = self._first[:-1].copy()

    def restart(self) -> None:
        """Begin a new fit: restore the arcs that the last one cut."""
        _link(
            self._lower, self._upper, self._flow, self._inflow, self._first, self._last, self._arcs
        )

    def __call__(self, points: NDArray, groups: NDArray, gain: NDArray) -> NDArray:
        """Mark, in each slice `groups` of `points`, an upper set of the greatest total gain."""
        return _cut(
            self._first, self._last, self._arcs, self._flow, self._inflow, points, groups, gain
        )


@kernel
def _link(
    lower: NDArray,
    upper: NDArray,
    flow: NDArray,
    inflow: NDArray,
    first: NDArray,
    last: NDArray,
    arcs: NDArray,
) -> None:
    """List each node's arcs as (neighbour, edge). An arc goes up when the neighbour is larger."""
    for i in range(len(last)):
        last[i], inflow[i] = first[i], 0.0
    for edge in range(len(lower)):
        i, j = lower[edge], upper[edge]
        arcs[last[i], 0], arcs[last[i], 1] = j, edge
        arcs[last[j], 0], arcs[last[j], 1] = i, edge
        last[i] += 1
        last[j] += 1
        inflow[i] -= flow[edge]
        inflow[j] += flow[edge]


@kernel
def _cut(
    first: NDArray,
    last: NDArray,
    arcs: NDArray,
    flow: NDArray,
    inflow: NDArray,
    points: NDArray,
    groups: NDArray,
    gain: NDArray,
) -> NDArray:
    n = len(last)
    upper = np.zeros(n, np.bool_)
    excess = np.empty(n)
    height = np.empty(n, np.int32)
    queue = np.empty(n, np.int32)
    for group in range(len(groups)):
        start, stop = groups[group, 0], groups[group, 1]
        nodes = points[start:stop]
        for k in range(start, stop):
            excess[points[k]] = gain[k] + inflow[points[k]]
        while True:
            reached = _measure(first, last, arcs, flow, nodes, excess, height, queue)
            if not _push(first, last, arcs, flow, queue[:reached], excess, height):
                break
        for k in range(start, stop):
            i = points[k]
            inflow[i] = excess[i] - gain[k]
            upper[k] = height[i] == n
            kept = first[i]
            for arc in range(first[i], last[i]):  # no flow crosses the cut, so drop its arcs
                arcs[kept, 0], arcs[kept, 1] = arcs[arc, 0], arcs[arc, 1]
                kept += (height[arcs[arc, 0]] == n) == upper[k]
            last[i] = kept
    return upper


@kernel
def _measure(
    first: NDArray,
    last: NDArray,
    arcs: NDArray,
    flow: NDArray,
    nodes: NDArray,
    excess: NDArray,
    height: NDArray,
    queue: NDArray,
) -> int:
    """Set each height to the distance to an unpaid loss (n if none), and queue those reached."""
    n = len(last)
    size = 0
    for i in nodes:
        height[i] = n
        if excess[i] < 0:
            height[i] = 0
            queue[size] = i
            size += 1
    head = 0
    while head < size < len(nodes):
        i = queue[head]
        head += 1
        for arc in range(first[i], last[i]):
            j = arcs[arc, 0]
            if height[j] == n and (j < i or flow[arcs[arc, 1]] > 0):
                height[j] = height[i] + 1
                queue[size] = j
                size += 1
    return size


@kernel
def _push(
    first: NDArray,
    last: NDArray,
    arcs: NDArray,
    flow: NDArray,
    queue: NDArray,
    excess: NDArray,
    height: NDArray,
) -> bool:
    """Move excess downhill, from the farthest node to the nearest. Say whether there was any."""
    moved = False
    for i in queue[::-1]:
        if excess[i] <= 0:
            continue
        moved = True
        for arc in range(first[i], last[i]):
            j, edge = arcs[arc, 0], arcs[arc, 1]
            if height[j] >= height[i]:
                continue
            amount = excess[i] if j > i else min(excess[i], flow[edge])
            if height[j] == 0:
                amount = min(amount, max(-excess[j], 0.0))
            flow[edge] += amount if j > i else -amount
            excess[i] -= amount
            excess[j] += amount
            if excess[i] <= 0:
                break
    return moved
