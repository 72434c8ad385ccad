"""The fitted model: an intercept plus terms."""

from dataclasses import dataclass, field
from typing import Any, Literal

import numpy as np
import pandas as pd

from decomp.arrays import Array
from decomp.data.tables import Table
from decomp.errors import DataError
from decomp.models.base import Model, path_frame
from decomp.models.functions import Fitted, Levels, TermFunction
from decomp.models.rows import Rows
from decomp.models.terms import Placed
from decomp.selection.search import Path
from decomp.shapes.base import Shape
from decomp.shapes.relaxation import Power, evaluate_by
from decomp.shapes.sums import Additive, Term
from decomp.smoothing.features import Features, Prior
from decomp.solvers.base import Stage

Method = Literal["class", "spline", "linear", "levels", "flat"]
FLAT = "The fit is flat. If y has a trend, the class may point the wrong way."


@dataclass(frozen=True)
class FittedTerm:
    """The function `f` of a term's columns. `shape` is what the data chose, if they had a say.

    If `method` is "class", f is the best member of the stage's class at the L of `search`.
    Otherwise it is a posterior mode, within the stage's constraints if it has any; its prior is
    `features`, or is still to be made into those from `prior`. `missing` is its value where its
    column has none, and `spread` its standard deviation over the data.
    """

    placed: Placed
    method: Method
    shape: Shape
    f: TermFunction
    search: Path = field(default_factory=lambda: Path.fixed(np.empty(0)))
    stage: Stage | None = None
    features: Features | None = None
    prior: Prior | None = None
    tuned: dict[str, float] = field(default_factory=dict)
    engine: str = ""
    missing: float = 0.0
    spread: float = np.nan
    edf: float = np.nan
    note: str = ""

    @property
    def name(self) -> str:
        return self.placed.name

    @property
    def position(self) -> int:
        return self.placed.positions[0]

    @property
    def L(self) -> Array:
        return self.search.best

    @property
    def L_names(self) -> list[str] | None:
        constants = self.stage.trace.constants if self.stage and self.method == "class" else None
        return None if constants is None else [constant.name for constant in constants]

    @property
    def relaxed(self) -> bool:
        """Whether f is a function g with a shape, less a polynomial."""
        return self.method == "class" and bool(self.stage and self.stage.trace.relaxations)

    @property
    def label(self) -> str:
        return repr(self.shape) if self.method == "class" else self.method

    def __call__(self, X: Table) -> Array:
        columns, by = [X.values[j] for j in self.placed.positions], self.placed.by
        if len(columns) == 1 and self.placed.lenient and np.isnan(columns[0].sum()):
            values, known = np.full(len(X), self.missing), ~np.isnan(columns[0])
            values[known] = self.f(columns[0][known])
        else:
            values = self.f(*columns)
        return values if by is None else values * by(X.values[by.position])

    def polynomial(self, X: Table, from_start: bool = False) -> Array:
        """What turns f into g. Where several relaxations of a curve overlap, the first counts."""
        if self.stage is None:
            return np.zeros(len(X))
        columns, total = [X.values[j] for j in self.placed.positions], np.zeros(len(X))
        relaxations, f = self.stage.trace.relaxations if self.method == "class" else (), self.f
        if not isinstance(f, Fitted):
            x = np.column_stack(columns)
            return sum(
                (r.sign * self.L[r.constant] * evaluate_by(r.by, x) for r in relaxations), total
            )
        scale = f.units.x
        x = scale.user(scale.standard(columns[0])) if scale.periodic else columns[0]
        # About a distant zero, a power would swamp every digit of f.
        origin = scale.origin * (from_start or abs(scale.origin) > 100 * scale.unit)
        for r in relaxations[::-1]:
            inside = (x >= r.interval[0]) & (x <= r.interval[1])
            at = x[inside] - origin * isinstance(r.by, Power)
            total[inside] = r.sign * self.L[r.constant] * evaluate_by(r.by, at)
        return total


@dataclass(frozen=True)
class Sum(Model):
    """`loss` is the held-out loss, if measured. One term `alone` is shown as a function itself."""

    intercept: float
    terms: tuple[FittedTerm, ...]
    loss: float | None = None
    alone: bool = False
    expression: Additive | None = None  # of the terms that the data chose
    rows: Rows | None = None  # that it was fitted to

    @property
    def sums(self) -> list[tuple[float, "Sum"]]:
        return [(1.0, self)]

    @property
    def curve(self) -> Fitted | None:
        """The model as one curve, if it is one."""
        f = self.terms[0].f
        return f if self.alone and isinstance(f, Fitted) else None

    @property
    def L(self) -> Any:
        if self.alone:
            return self.terms[0].search.chosen
        values = {}
        for term in self.terms:
            if len(term.L) > 1:
                values.update({f"{term.name} L{at + 1}": L for at, L in enumerate(term.L)})
            else:
                values[term.name] = term.L.sum()
        return pd.Series(values, name="L", dtype=float)

    @property
    def tuned(self) -> pd.Series:
        values = {
            name if self.alone else f"{term.name}: {name}": value
            for term in self.terms
            for name, value in term.tuned.items()
        }
        return pd.Series(values, name="tuned", dtype=float)

    @property
    def path(self) -> pd.DataFrame:
        if self.alone:
            return path_frame(self.terms[0].search, self.terms[0].L_names)
        searched = (term for term in self.terms if len(term.search.loss))
        frames = [path_frame(t.search, t.L_names).assign(term=t.name) for t in searched]
        path = pd.concat(frames or [pd.DataFrame({"L": [], "loss": [], "term": []})])
        return path[["term", *path.columns.drop("term")]].reset_index(drop=True)

    def require_known(self, X: Table) -> None:
        for term in self.terms:
            term.placed.require_known(X)
            if isinstance(term.f, Levels) and not term.placed.lenient:
                x = X.values[term.position]
                if len(unseen := term.f.column.decode(x[~np.isin(x, term.f.codes)])):
                    seen = term.f.column.decode(term.f.codes[:20]).tolist()
                    raise DataError(
                        f"{term.f.column.name!r} has the level {unseen.tolist()[0]!r}, which the "
                        f"fit never saw; use one of {seen}, or fit again with it, or use "
                        "Categorical(shrink=True)."
                    )

    def predict(self, X: Table) -> Array:
        f = self.terms[0](X)
        for term in self.terms[1:]:
            f += term(X)
        return f + self.intercept if self.intercept else f

    def components(self, X: Table) -> pd.DataFrame:
        if self.alone:
            f, polynomial = self.predict(X), self.terms[0].polynomial(X)
            return pd.DataFrame({"f": f, "g": f + polynomial, "polynomial": polynomial})
        parts = {term.name: term(X) for term in self.terms}
        return pd.DataFrame({"intercept": np.full(len(X), self.intercept), **parts})

    def facts(self) -> dict[str, Any]:
        if self.alone:
            return _facts_of(self.terms[0])
        facts: dict[str, Any] = {"model": "additive", "intercept": self.intercept}
        if self.expression is not None:
            facts["expression"] = self.expression
        return facts if self.loss is None else {**facts, "held-out loss": self.loss}

    def parts(self) -> pd.DataFrame | None:
        if self.alone:
            return None
        parts = pd.DataFrame(
            {
                "term": term.name,
                "fit": term.label,
                "L": ", ".join(f"{L:.4g}" for L in term.L),
                "sd": term.spread,
                "edf": float(term.edf),
                "note": term.note,
            }
            for term in sorted(self.terms, key=lambda term: -term.spread)
        )
        return parts.drop(columns=[name for name in ("L", "note") if not parts[name].any()])


def class_model(
    placed: Placed,
    stage: Stage,
    f: TermFunction,
    search: Path,
    engine: str,
    flat: bool | np.bool_,
    rows: Rows | None,
) -> Sum:
    """A member of one class, alone. The losses of its `search` are in standard units."""
    search = search.converted(lambda loss: stage.loss.in_units(loss, stage.units.y))
    names = (constant.name for constant in stage.trace.constants)
    tuned, note = dict(zip(names, search.best.tolist(), strict=True)), FLAT * bool(flat)
    term = FittedTerm(
        placed, "class", placed.shape, f, search, stage, tuned=tuned, engine=engine, note=note
    )
    return Sum(0.0, (term,), alone=True, rows=rows)


def written(terms: list[FittedTerm], X: Table) -> Additive:
    """The sum that a user could write for these terms."""
    keys: Any = X.names if X.named else range(len(X.columns))
    found = (
        Term(term.shape, tuple(keys[j] for j in term.placed.positions), by and keys[by.position])
        for term in terms
        for by in [term.placed.by]
    )
    return Additive(tuple(dict.fromkeys(found)))


def _facts_of(term: FittedTerm) -> dict[str, Any]:
    facts: dict[str, Any] = {"class": term.shape}
    if not isinstance(term.f, Fitted):
        facts["columns"] = term.name.replace(":", ", ")
    dated = isinstance(term.f, Fitted) and term.f.units.column.kind in ("dates", "durations")
    tried = len(term.search.loss)
    how = f"chosen from {tried} candidates" if tried else "tuned" if term.features else "fixed"
    for name, value in term.tuned.items():
        facts[name] = f"{value:.4g} ({how}{', with x in days' * dated})"
    if tried:
        facts["held-out loss"] = term.search.loss_at_best
    facts["engine"] = term.engine
    return facts | ({"note": term.note} if term.note else {})
