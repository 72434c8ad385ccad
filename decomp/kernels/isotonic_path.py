"""The held-out loss of isotonic fits along a falling sequence of L.

Until blocks merge, the fit is linear in L, and so the loss is a quadratic in L. Its three
coefficients are kept up to date, and an L costs little more than its merges.

Held-out rows enter by their sums on each stretch where the fit is straight: stretch 2b + 1 is block
b, with t = x - first x, and stretch 2b is the gap before it, which t crosses from 0 to 1.
"""

import numpy as np

from decomp.arrays import Array
from decomp.kernels.isotonic import FIRST, LAST, WX, WY, W, absorb
from decomp.kernels.jit import U, inner, kernel

H, HY, HT, HTT, HTY = range(5)  # the sums of w, w y, w t, w t^2 and w t y


@kernel
def held_out_losses(trained: Array, Ls: Array, x: Array, y: Array, w: Array) -> Array:
    """Sum of w (f^2 - 2 y f) over sorted held-out rows, at each of the decreasing Ls.

    `trained` holds the blocks of the first.
    """
    blocks, held, count = trained.copy(), _held_sums(trained, x, y, w), len(trained)
    terms = np.zeros((count, 3))  # what each block and its gap add to c0, c1 and c2
    alive, joins = np.empty(count, U), np.empty(count)  # each joins the one before at this L
    for b in range(count):
        alive[b], joins[b] = b, np.inf
    losses, c0, c1, c2 = np.empty(len(Ls)), 0.0, 0.0, 0.0
    for at in range(len(Ls)):
        L, top, grew = Ls[at], U(0), False
        for position in range(count):
            j, join = alive[position], joins[position]
            if grew or join >= L:
                grew = False
                while True:
                    c0, c1, c2 = c0 - terms[j, 0], c1 - terms[j, 1], c2 - terms[j, 2]
                    i = alive[top - U(1)] if top else j
                    y_i, x_i = blocks[i, WY] / blocks[i, W], blocks[i, WX] / blocks[i, W]
                    y_j, x_j = blocks[j, WY] / blocks[j, W], blocks[j, WX] / blocks[j, W]
                    length = blocks[i, LAST] - blocks[i, FIRST]
                    tail, width = max(length - x_i, 0.0), blocks[j, FIRST] - blocks[i, LAST]
                    join = (y_i - y_j) / (tail + width + x_j) if top else -np.inf
                    if not join >= L:
                        break
                    _move(held, U(2) * j, U(2) * i + U(1), length, width)
                    _move(held, U(2) * j + U(1), U(2) * i + U(1), length + width, 1.0)
                    absorb(blocks, i, j)
                    j, top, grew = i, top - U(1), True
                gap = _quadratic(held, U(2) * j, y_i, -tail, y_j - y_i, x_j + tail)
                own = _quadratic(held, U(2) * j + U(1), y_j, x_j, 0.0, -1.0)
                terms[j, 0], terms[j, 1] = gap[0] + own[0], gap[1] + own[1]
                terms[j, 2] = gap[2] + own[2]
                c0, c1, c2 = c0 + terms[j, 0], c1 + terms[j, 1], c2 + terms[j, 2]
            alive[top], joins[top] = j, join
            top += U(1)
        count, losses[at] = np.intp(top), c0 + L * (c1 + L * c2)
    return losses


@inner
def _held_sums(blocks: Array, x: Array, y: Array, w: Array) -> Array:
    """The sums on each stretch. Rows beyond the blocks count as lying at their ends."""
    held, row = np.empty((2 * len(blocks), 5)), U(0)
    low, high = blocks[0, FIRST], blocks[-1, LAST]
    start = low
    for stretch in range(len(held)):
        end = blocks[stretch // 2, LAST if stretch % 2 else FIRST]
        unit = 1.0 if stretch % 2 else end - start
        limit = -np.inf if stretch == 0 else np.inf if stretch == len(held) - 1 else end
        h = hy = ht = htt = hty = 0.0
        while row < len(x) and x[row] <= limit:
            t = (min(max(x[row], low), high) - start) / unit
            h += w[row]
            hy += w[row] * y[row]
            ht += w[row] * t
            htt += w[row] * t * t
            hty += w[row] * t * y[row]
            row += U(1)
        held[stretch, H], held[stretch, HY], held[stretch, HT] = h, hy, ht
        held[stretch, HTT], held[stretch, HTY], start = htt, hty, end
    return held


@inner
def _move(held: Array, source: int, target: int, shift: float, scale: float) -> None:
    """Add one stretch's rows to another, in which their t is ``shift + scale * t``."""
    h, hy, ht = held[source, H], held[source, HY], scale * held[source, HT]
    held[target, H] += h
    held[target, HY] += hy
    held[target, HT] += ht + shift * h
    held[target, HTT] += scale * scale * held[source, HTT] + shift * (2 * ht + shift * h)
    held[target, HTY] += scale * held[source, HTY] + shift * hy


@inner
def _quadratic(
    held: Array, stretch: int, p0: float, p1: float, q0: float, q1: float
) -> tuple[float, float, float]:
    """The coefficients in L of a stretch's loss, where f = p0 + p1 L + (q0 + q1 L) t."""
    h, hy, ht = held[stretch, H], held[stretch, HY], held[stretch, HT]
    htt, hty = held[stretch, HTT], held[stretch, HTY]
    p, q = p0 * h + q0 * ht - hy, p0 * ht + q0 * htt - hty
    return (
        p0 * (p - hy) + q0 * (q - hty),
        2 * (p1 * p + q1 * q),
        p1 * (p1 * h + 2 * q1 * ht) + q1 * q1 * htt,
    )
