"""A fit with instruments: a member of one class, or a weighted mean of several."""

from dataclasses import dataclass
from typing import Any

import numpy as np
import pandas as pd

from decomp.arrays import Array
from decomp.data.tables import Table
from decomp.models.base import Model
from decomp.models.instruments.first_stage import WEAK
from decomp.models.sum import Sum


@dataclass(frozen=True)
class Strength:
    """What the first stage showed. `predicted` is x at each of the data's `rows`."""

    names: list[str]
    functions: int
    F: float
    explained: float
    rows: np.ndarray
    predicted: Array

    @property
    def weak(self) -> bool:
        return self.F < WEAK

    def facts(self) -> dict[str, Any]:
        verdict = (
            f"weak instruments: under {WEAK:g}" if self.weak else f"{WEAK:g} or more is enough"
        )
        facts = {
            "instruments": f"{', '.join(self.names)} ({self.functions} in the basis)",
            "first-stage F": f"{self.F:.4g} ({verdict})",
            "first-stage R²": self.explained,
        }
        if self.functions == 1:
            facts["identified"] = "a level and a slope only; any bend comes from the class"
        return facts


@dataclass(frozen=True)
class InstrumentedModel(Model):
    """`weights` is None for a single class. Otherwise `losses` are the members' held-out ones."""

    members: tuple[Sum, ...]
    strength: Strength
    weights: Array | None = None
    losses: Array | None = None

    @property
    def names(self) -> list[str]:
        return [repr(member.terms[0].shape) for member in self.members]

    @property
    def L(self) -> Any:
        Ls = [member.L for member in self.members]
        return Ls[0] if self.weights is None else pd.Series(Ls, self.names, name="L")

    @property
    def path(self) -> pd.DataFrame:
        if self.weights is None:
            return self.members[0].path
        pairs = zip(self.names, self.members, strict=True)
        return pd.concat([m.path.assign(candidate=name) for name, m in pairs], ignore_index=True)

    def predict(self, X: Table) -> Array:
        fits = [member.predict(X) for member in self.members]
        return fits[0] if self.weights is None else self.weights @ fits

    def components(self, X: Table) -> pd.DataFrame:
        if self.weights is None:
            return self.members[0].components(X)
        fits = zip(self.names, (member.predict(X) for member in self.members), strict=True)
        return pd.DataFrame({"f": self.predict(X), **dict(fits)})

    def facts(self) -> dict[str, Any]:
        mean = {"class": f"a mean of {len(self.members)} candidates, weighted on held-out data"}
        return (self.members[0].facts() if self.weights is None else mean) | self.strength.facts()

    def parts(self) -> pd.DataFrame | None:
        if self.weights is None:
            return None
        table = {"candidate": self.names, "weight": self.weights, "L": self.L.to_numpy()}
        return pd.DataFrame(table | {"held-out loss": self.losses})
