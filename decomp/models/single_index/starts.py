"""First guesses at the direction. Z has uncorrelated columns of variance 1, and y has mean 0."""

import numpy as np

from decomp.arrays import Array

_BINS = 24


def moment_directions(Z: Array, y: Array, w: Array) -> list[Array]:
    """The least-squares slope, which sees odd links, and the main curvatures, which see even ones.

    The latter are Li's principal Hessian directions.
    """
    slope = (w * y) @ Z / w.sum()
    values, vectors = np.linalg.eigh(Z.T @ (Z * (w * (y - Z @ slope))[:, None]))
    return [slope] * bool(slope.any()) + list(vectors.T[np.argsort(-np.abs(values))[:2]])


def scanned_directions(Z: Array, y: Array, w: Array, rng: np.random.Generator) -> list[Array]:
    """The best of many random directions, each improved by a few rounds of mutation.

    This finds links that oscillate, whose low moments vanish.
    """
    d = Z.shape[1]
    directions = _unit(rng.normal(size=(min(150 * d, 1500), d)))
    best = directions[np.argsort(-_explained(Z, y, w, directions))[:8]]
    for spread in (0.5, 0.35, 0.35, 0.2):
        noise = spread / np.sqrt(d) * rng.normal(size=(len(best), min(4 * d, 40), d))
        noise[:, 0] = 0.0
        families = _unit(best[:, None] + noise)
        best = np.array([kin[np.argmax(_explained(Z, y, w, kin))] for kin in families])
    kept: list[Array] = []
    for direction in best[np.argsort(-_explained(Z, y, w, best))]:
        if all(abs(direction @ other) < 0.95 for other in kept):
            kept.append(direction)
    return kept[:4]


def _explained(Z: Array, y: Array, w: Array, directions: Array) -> Array:
    """The sum of squares that bin means along each direction account for."""
    bins = np.clip((directions @ Z.T + 2.5) * (_BINS / 5), 0, _BINS - 1).astype(np.intp)
    wy = w * y
    total = np.array([np.bincount(row, wy, _BINS) for row in bins])
    weight = np.array([np.bincount(row, w, _BINS) for row in bins])
    return (total**2 / (weight + 1.0)).sum(axis=1)


def _unit(vectors: Array) -> Array:
    return vectors / np.linalg.norm(vectors, axis=-1, keepdims=True)
