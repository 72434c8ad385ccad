"""The space that residuals are projected on, and how well it predicts x."""

from dataclasses import dataclass

import numpy as np

from decomp.arrays import Array
from decomp.bases.spline import Spline
from decomp.data.samples import Scale
from decomp.data.tables import Table
from decomp.errors import DataError

WEAK = 10.0  # Staiger and Stock's rule of thumb for F
MOST_FUNCTIONS = 500
_SIZES = (1, 2, 3, 5, 8, 12, 18)


@dataclass(frozen=True)
class FirstStage:
    """Functions of the instruments at each row, orthonormal in the weighted mean.

    The first is the constant. `F` is Montiel Olea and Pflueger's effective F for x on the rest,
    which allows for unequal variance. `df` is the most that one numeric instrument contributes.
    """

    Q: Array
    df: int
    F: float
    explained: float  # the share of x's variance

    @property
    def functions(self) -> int:
        return self.Q.shape[1] - 1


def first_stage(instruments: Table, x: Array, w: Array, df: int | None, line: bool) -> FirstStage:
    """With `df` functions of each numeric instrument, or as many as the data support.

    Idle functions dilute F and pull the fit towards the plain one. So a curve gets the most that
    keep F well clear of weak. A `line` needs one, and gets more only if they predict x better.
    """
    n = w.sum() ** 2 / (w @ w)
    numeric = sum(column.kind != "categories" for column in instruments.columns)
    most = min(1.5 * n ** (1 / 4), n / 10 / max(numeric, 1)) if numeric else 1
    sizes = [df] if df else [size for size in _SIZES if size <= max(most, 1)]
    stages = (_fit(instruments, x, w, size, bool(size == sizes[0])) for size in sizes[::-1])
    usable = (stage for stage in stages if stage)
    if line:
        return min(usable, key=lambda s: n * np.log(1 + 1e-12 - s.explained) + _cost(s, n))
    weaker = []
    for stage in usable:
        if stage.F >= 2 * WEAK:
            return stage
        weaker.append(stage)
    return max(weaker, key=lambda s: round(s.F, 6))


def _cost(stage: FirstStage, n: float) -> float:
    return 2 * np.log(n) * stage.functions


def _fit(instruments: Table, x: Array, w: Array, df: int, needed: bool) -> FirstStage | None:
    """None if there would be too many functions, or an error if this size is `needed`."""
    pairs = list(zip(instruments.columns, instruments.values, strict=True))
    numbers = [Scale.of_spread(z, w).standard(z) for c, z in pairs if c.kind != "categories"]
    codes = [np.unique(z, return_inverse=True)[1] for c, z in pairs if c.kind == "categories"]
    size = df * len(numbers) + sum(code.max() for code in codes)
    if size > min(MOST_FUNCTIONS, len(x) - 2):
        if not needed:
            return None
        raise DataError(
            f"The instruments give {size} functions for {len(x)} rows; the limit is "
            f"{MOST_FUNCTIONS}, and 2 fewer than the rows. Merge rare categories, drop "
            "instruments, or lower instrument_df."
        )
    blocks = [_splines(z, df) for z in numbers] + [np.eye(c.max() + 1)[c] for c in codes]
    Q = _orthonormal(blocks, w)
    if Q.shape[1] == 1:
        raise DataError("The instruments are constant, so they say nothing about x.")
    if len(blocks) > 1 and df > 1:
        # Curves of the instruments' joint prediction of x bring in their interactions.
        linear = _orthonormal([z[:, None] for z in numbers] + blocks[len(numbers) :], w)
        index = np.round(linear @ (linear.T @ (w * x)), 11)
        Q = _orthonormal([Q, _splines(index, df)], w)

    n, k, p = len(x), Q.shape[1] - 1, w / w.sum()
    moments = Q.T @ (p * x)
    rest, signal = x - Q @ moments, moments[1:] @ moments[1:]
    noise = np.einsum("ij,ij,i", Q[:, 1:], Q[:, 1:], (p * rest) ** 2) * n / max(n - k - 1, 1)
    F = signal / noise if noise > 1e-20 * signal else np.inf
    return FirstStage(Q, df, float(F), float(signal / (signal + p @ rest**2)))


def _splines(z: Array, df: int) -> Array:
    """A basis with about `df` functions besides the constant, on knots at quantiles."""
    degree, levels = min(df, 3), np.unique(z)
    if len(levels) <= df + 1:
        return (z[:, None] == levels).astype(float)
    inner = np.setdiff1d(np.quantile(levels, np.linspace(0, 1, df - degree + 2)), levels[[0, -1]])
    return Spline(np.r_[levels[0], inner, levels[-1]], degree).design(z).toarray()


def _orthonormal(blocks: list[Array], w: Array) -> Array:
    """The constant, and a basis for the rest of what the blocks' columns span."""
    p, B = w / w.sum(), np.hstack(blocks)
    B -= p @ B
    gram = B.T @ (p[:, None] * B)
    size = np.sqrt(np.where(np.diag(gram) > 1e-24, np.diag(gram), np.inf))
    values, vectors = np.linalg.eigh(gram / np.outer(size, size))
    kept = values > 1e-10
    return np.column_stack(
        [np.ones(len(B)), B @ (vectors[:, kept] / size[:, None] / values[kept] ** 0.5)]
    )
