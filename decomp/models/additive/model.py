"""A fitted additive model."""

from dataclasses import dataclass, field
from typing import Any, Literal

import numpy as np
import pandas as pd

from decomp.arrays import Array
from decomp.data.columns import Column
from decomp.data.tables import Table
from decomp.errors import DataError
from decomp.models.axis import Fitted
from decomp.models.base import Model, path_frame
from decomp.selection.search import Path
from decomp.shapes.base import Shape
from decomp.shapes.smooth import Smooth

Method = Literal["class", "spline", "linear", "levels", "flat"]


@dataclass(frozen=True)
class Levels:
    """An effect for each of the sorted `codes` of a column."""

    column: Column
    codes: Array
    effects: Array

    def __call__(self, x: Array) -> Array:
        at = np.searchsorted(self.codes, x).clip(max=len(self.codes) - 1)
        unseen = self.codes[at] != x
        if unseen.any():
            new, *seen = self.column.decode(np.append(x[unseen][0], self.codes[:20])).tolist()
            level = f"{new:g}" if isinstance(new, float) else repr(new)
            raise DataError(
                f"{self.column.name!r} has the level {level}, which the fit never saw; use one "
                f"of {seen}, or fit again with it."
            )
        return self.effects[at]


@dataclass(frozen=True)
class Term:
    """The function `f` of the column at `position`, which lies in `shape` at `L`.

    If `method` is "class", it is the best member given the other terms. A "spline" is a penalised
    spline, and its L is its largest curvature. `spread` is its standard deviation over the data.
    """

    name: str
    position: int
    method: Method
    shape: Shape | Smooth
    f: Fitted | Levels
    spread: float
    L: Array = field(default_factory=lambda: np.empty(0))
    search: Path | None = None
    note: str = ""

    @property
    def label(self) -> str:
        return repr(self.shape) if self.method == "class" else self.method


@dataclass(frozen=True)
class AdditiveModel(Model):
    """An intercept plus a function of each column. `loss` is the held-out loss, if measured.

    If `linked`, f is not on the scale of y.
    """

    intercept: float
    terms: tuple[Term, ...]
    loss: float | None
    linked: bool

    @property
    def L(self) -> pd.Series:
        values = {}
        for term in self.terms:
            if len(term.L) > 1:
                values.update({f"{term.name} L{at + 1}": L for at, L in enumerate(term.L)})
            else:
                values[term.name] = term.L.sum()
        return pd.Series(values, name="L", dtype=float)

    @property
    def path(self) -> pd.DataFrame:
        searched = [path_frame(t.search).assign(term=t.name) for t in self.terms if t.search]
        path = pd.concat(searched or [pd.DataFrame({"L": [], "loss": [], "term": []})])
        return path[["term", *path.columns.drop("term")]].reset_index(drop=True)

    @property
    def categorical(self) -> list[int]:
        return [term.position for term in self.terms if isinstance(term.f, Levels)]

    def predict(self, X: Table) -> Array:
        f = np.full(len(X), self.intercept)
        for term in self.terms:
            f += term.f(X.values[term.position])
        return f

    def components(self, X: Table) -> pd.DataFrame:
        parts = {term.name: term.f(X.values[term.position]) for term in self.terms}
        return pd.DataFrame({"intercept": np.full(len(X), self.intercept), **parts})

    def facts(self) -> dict[str, Any]:
        facts = {"model": "additive", "intercept": self.intercept}
        return facts if self.loss is None else {**facts, "held-out loss": self.loss}

    def parts(self) -> pd.DataFrame:
        parts = pd.DataFrame(
            {
                "term": term.name,
                "fit": term.label,
                "L": ", ".join(f"{L:.4g}" for L in term.L),
                "sd": term.spread,
                "note": term.note,
            }
            for term in self.terms
        )
        return parts if parts["note"].any() else parts.drop(columns="note")
