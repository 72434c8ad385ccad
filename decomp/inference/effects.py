"""Coefficients, and the test of each term given the others."""

from collections.abc import Iterable, Iterator
from dataclasses import dataclass
from functools import cached_property
from typing import Any

import numpy as np
import pandas as pd
from scipy import linalg, special

from decomp.arrays import Array
from decomp.inference.gaussian import Gaussian
from decomp.inference.posterior import Posterior
from decomp.models.functions import Levels
from decomp.models.sum import FittedTerm
from decomp.shapes.terms import Categorical, Linear
from decomp.smoothing.expansions import LevelBasis
from decomp.smoothing.features import Part

_ORDERS = (1, 2, 4, 8, 16, 32)  # of the smooth tests of a curve
_CONFOUNDED = 1e-7  # share of its information that the other terms leave a feature


@dataclass(frozen=True)
class Partial:
    """Some `columns` of the design, with no penalty and with all others but `without` fitted out.

    The estimate of their coefficients is `information`^-1 `score`.
    """

    gaussian: Gaussian
    columns: np.ndarray
    without: np.ndarray

    @cached_property
    def residual(self) -> Array:
        """The combinations of all features that are these columns' residuals on the others."""
        g, out = self.gaussian, self.without[self.gaussian.kept[self.without]]
        V = g.inverse
        P = -V @ g.G[:, self.columns]
        if len(out):  # the inverse for the others alone, by Schur's complement
            size = np.sqrt(np.diag(V)[out])[:, None]
            P -= V[:, out] @ (
                linalg.solve(V[np.ix_(out, out)] / size / size.T, P[out] / size, assume_a="sym")
                / size
            )
        P[self.without] = 0.0
        P[self.columns, np.arange(len(self.columns))] = 1.0
        return P

    @cached_property
    def information(self) -> Array:
        found = self.residual.T @ self.gaussian.G[:, self.columns]
        return (found + found.T) / 2

    @cached_property
    def score(self) -> Array:
        return self.gaussian.b @ self.residual

    def covariance(self, meat: Array) -> Array:
        """That of the score, with the bias that the others' penalties cause."""
        middle = self.gaussian.with_bias(meat)
        middle[self.without, self.without] = meat[self.without, self.without]
        return self.residual.T @ middle @ self.residual


def coefficients(posterior: Posterior, level: float) -> pd.DataFrame:
    """A row for each slope, and for each level but the first of a factor."""
    found = [row for term in posterior.leading.own.terms for row in _coefficients(posterior, term)]
    return with_intervals(found, posterior, level)


def with_intervals(found: Iterable[Any], posterior: Posterior, level: float) -> pd.DataFrame:
    """From rows of a name, an estimate and its standard error."""
    table = (
        pd.DataFrame(list(found), columns=["term", "estimate", "std_error"])
        .set_index("term")
        .astype(float)
    )
    half = posterior.quantile(level) * table["std_error"]
    z = table["estimate"].abs() / table["std_error"]
    return table.assign(
        low=table["estimate"] - half,
        high=table["estimate"] + half,
        p_value=2 * special.stdtr(posterior.scores.dof, -z),
    )


def _coefficients(posterior: Posterior, term: FittedTerm) -> Iterator[tuple[str, float, float]]:
    member, shape = posterior.leading, term.placed.shape
    gaussian, j = member.gaussian, member.find(term.name)
    expanded, everything = gaussian.terms[j], _columns(gaussian, j)
    features, unit = expanded.features, posterior.rows.scale.unit / expanded.size
    column = posterior.rows.given.X.columns[term.position]
    declared = isinstance(shape, Linear | Categorical)
    if isinstance(term.f, Levels) and isinstance(features.basis, LevelBasis):
        if len(features) < 2 or (isinstance(shape, Categorical) and shape.shrink):
            return
        codes, seen = features.basis.codes, np.diag(gaussian.G)[everything] > 0
        first, *others = np.flatnonzero(seen)
        columns, factor = everything[others], unit
        names = [f"{term.name}[{level_label(column, code)}]" for code in codes[others]]
        own = term.f(codes[others]) - term.f(codes[[first]])
        without = everything
        if term.placed.by:  # no intercept takes the first level's place
            without = columns
    elif expanded.curve and (isinstance(shape, Linear) or term.method == "linear"):
        (line,) = np.flatnonzero(features.part == Part.LINE)
        spline, scale = expanded.curve.spline, expanded.curve.scale
        x = scale.user(spline.breaks[[0, -1]])
        rise = expanded.T[len(spline) - 1, line] - expanded.T[0, line]
        columns, factor, names = everything[[line]], unit * rise / (x[1] - x[0]), [term.name]
        own = np.diff(term.f(x)) / (x[1] - x[0])
        without = everything[np.isin(features.part, [Part.LINE, Part.BENDS])]
    else:
        return
    if not len(columns):
        return
    partial = Partial(gaussian, columns, without)
    size = np.sqrt(np.diag(gaussian.G)[columns]) + 1e-150
    values, vectors = linalg.eigh(partial.information / size / size[:, None])
    known = values > _CONFOUNDED
    inverse = (vectors[:, known] / values[known]) @ vectors[:, known].T / size / size[:, None]
    meat = gaussian.empirical_meat
    variance = np.einsum("ij,ji->i", inverse @ partial.covariance(meat), inverse)
    errors = abs(factor) * np.sqrt(variance.clip(0))
    errors[(vectors[:, ~known] ** 2).sum(axis=1) > 1e-6] = np.inf
    yield from zip(
        names, own if declared else factor * inverse @ partial.score, errors, strict=True
    )


def level_label(column: Any, code: float) -> str:
    if np.isnan(code):
        return "missing"
    (level,) = column.decode(np.array([code]))
    return (
        str(bool(level))
        if column.boolean
        else f"{level:g}"
        if isinstance(level, float)
        else str(level)
    )


def term_p_value(posterior: Posterior, name: str) -> float:
    """For the hypothesis that a term is zero. It does not use the term's own tuned penalty.

    A factor gets one score test. A curve gets one on each of several counts of its smoothest
    features, as in Neyman's smooth test, and Cauchy's rule combines them (Liu and Xie, 2020).
    """
    gaussian, j = posterior.leading.gaussian, posterior.leading.find(name)
    term, everything = gaussian.terms[j], _columns(gaussian, j)
    part = term.features.part
    usable = np.isfinite(term.features.penalty) & (np.diag(gaussian.G)[everything] > 0)
    if not usable.any():
        return np.nan
    constant = (part == Part.CONSTANT) & usable
    partial = Partial(gaussian, everything[usable & ~constant], everything[~constant])
    if not len(partial.columns):
        return np.nan
    part = part[usable & ~constant]
    # Lines, steps and the like come first, and then the bends by how much the prior lets them vary.
    size = np.where(part == Part.BENDS, 1.0, 30.0)
    information = partial.information * size * size[:, None]
    values, vectors = (own[..., ::-1] for own in linalg.eigh(information))
    whole = np.einsum(
        "ij,ij->j",
        vectors,
        gaussian.G[np.ix_(*[partial.columns] * 2)] * size * size[:, None] @ vectors,
    )
    known = (values > _CONFOUNDED * whole) & (values > 1e-11 * values[0])
    if not known.any():
        return np.nan
    whiten = size[:, None] * vectors[:, known] / np.sqrt(values[known])
    meat = gaussian.meat if term.bends else gaussian.empirical_meat
    score, covariance = partial.score @ whiten, whiten.T @ partial.covariance(meat) @ whiten
    dof, most = posterior.scores.dof, len(score)
    orders = (
        sorted({min(k, most) for k in _ORDERS if k <= max(dof / 4, 2)}) if term.bends else [most]
    )
    p = np.array([_quadratic_test(score[:k], covariance[:k, :k], dof) for k in orders])
    return (
        float(np.arctan2(1, np.mean(1 / np.tan(np.pi * p.clip(1e-300, 0.99)))) / np.pi)
        if len(p) > 1
        else float(p[0])
    )


def _quadratic_test(score: Array, covariance: Array, dof: float) -> float:
    """The tail of the squared length of a score, by Satterthwaite's approximation."""
    mean = np.trace(covariance)
    if mean <= 0:
        return float(not score.any())
    return float(special.fdtrc(1 / np.sum((covariance / mean) ** 2), dof, score @ score / mean))


def _columns(gaussian: Gaussian, j: int) -> np.ndarray:
    return np.arange(len(gaussian.b))[gaussian.design.columns(j)]
