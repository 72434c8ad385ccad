"""Fitted densities: a member of one class, or a mixture of candidates."""

from abc import abstractmethod
from dataclasses import dataclass
from typing import Any

import numpy as np
import pandas as pd

from decomp.arrays import Array
from decomp.data.columns import Column
from decomp.data.tables import Table
from decomp.models.base import Model
from decomp.models.density.distribution import Distribution
from decomp.models.sum import Sum


@dataclass(frozen=True)
class DensityModel(Model):
    distribution: Distribution
    column: Column

    def predict(self, X: Table) -> Array:
        return self.distribution.pdf(X.values[0])

    @property
    def support(self) -> tuple[Any, Any]:
        """The ends, as values of the column's own kind where they are finite."""
        low, high = (
            self.column.decode(np.array([end])).tolist()[0] if np.isfinite(end) else end
            for end in self.distribution.ends.tolist()
        )
        return low, high

    def facts(self) -> dict[str, Any]:
        ends = (f"{end:.6g}" if isinstance(end, float) else str(end) for end in self.support)
        per_day = "" if self.column.kind == "numbers" else " (the density is per day)"
        return {**self._method(), "support": " to ".join(ends) + per_day}

    @abstractmethod
    def _method(self) -> dict[str, Any]: ...


@dataclass(frozen=True)
class ClassDensity(DensityModel):
    """`member` is the density, or with `log` its logarithm, as a function in the class."""

    member: Sum
    log: bool

    @property
    def L(self) -> Any:
        return self.member.L

    @property
    def tuned(self) -> pd.Series:
        return self.member.tuned

    @property
    def path(self) -> pd.DataFrame:
        return self.member.path

    def components(self, X: Table) -> pd.DataFrame:
        x = X.values[0]
        f = self.distribution.logpdf(x) if self.log else self.distribution.pdf(x)
        polynomial = self.member.terms[0].polynomial(X)
        return pd.DataFrame({"f": f, "g": f + polynomial, "polynomial": polynomial})

    def _method(self) -> dict[str, Any]:
        facts = self.member.facts()
        facts["class"] = f"{facts['class']!r}, on the {'log-' * self.log}density"
        if "note" in facts:
            facts["note"] = "The fit is flat. If x is not uniform, the class may not suit it."
        return facts


@dataclass(frozen=True)
class MixedDensity(DensityModel):
    """`table` has each candidate's weight, L and loss. Those with weight lead the parts."""

    table: pd.DataFrame
    paths: tuple[pd.DataFrame, ...]

    @property
    def L(self) -> pd.Series:
        return self.table.set_index("candidate")["L"].dropna()

    @property
    def path(self) -> pd.DataFrame:
        unsearched = self.table.rename(columns={"held-out loss": "loss"})[
            ["L", "loss", "candidate"]
        ]
        return pd.concat(self.paths or [unsearched.dropna()], ignore_index=True)

    def components(self, X: Table) -> pd.DataFrame:
        """Each candidate's share of the density. The tails make up the rest."""
        scale, names = self.distribution.scale, self.table.query("weight > 0")["candidate"]
        u = scale.standard(X.values[0])
        parts = zip(names, self.distribution.parts, strict=False)
        return pd.DataFrame({"f": self.predict(X)} | {name: p(u) / scale.unit for name, p in parts})

    def parts(self) -> pd.DataFrame:
        return self.table.copy()

    def _method(self) -> dict[str, Any]:
        return {"class": f"a mixture of {len(self.table)} candidates, weighted on held-out data"}
