"""A weighted mean of fitted models."""

from dataclasses import dataclass, replace
from functools import cached_property
from typing import Any

import numpy as np
import pandas as pd

from decomp.arrays import Array
from decomp.bases.curve import Curve
from decomp.data.tables import Table
from decomp.models.base import Model
from decomp.models.functions import Fitted
from decomp.models.sum import Sum


@dataclass(frozen=True)
class Blend(Model):
    """A model for each of the `candidates`, with its weight and its loss on new rows.

    That loss was `measured` on held-out rows, or else estimated by Mallows' criterion.
    """

    candidates: tuple[Any, ...]
    models: tuple[Model, ...]
    weights: Array
    losses: Array
    measured: bool = True

    @property
    def names(self) -> list[str]:
        names = [str(candidate) for candidate in self.candidates]
        return [f"{name} #{j + 1}" if name in names[:j] else name for j, name in enumerate(names)]

    @property
    def sums(self) -> list[tuple[float, Sum]]:
        pairs = zip(self.weights, self.models, strict=True)
        return [(w * share, own) for w, model in pairs if w for share, own in model.sums]

    @cached_property
    def curve(self) -> Fitted | None:
        """The blend as one curve, if it is a mean of curves on one scale."""
        shares, sums = zip(*self.sums, strict=True)
        terms = [own.terms[0] for own in sums if own.alone and isinstance(own.terms[0].f, Fitted)]
        curves = [term.f for term in terms]
        if len(terms) < len(sums) or len({(t.position, t.f.units.x) for t in terms}) > 1:
            return None
        y = curves[0].units.y
        parts = [
            f.curve.scaled(f.units.y.unit / y.unit, y.standard(f.units.y.origin)) for f in curves
        ]
        bounds = min(f.bounds[0] for f in curves), max(f.bounds[1] for f in curves)
        return replace(curves[0], curve=Curve.combine(parts, shares), bounds=bounds)

    @property
    def L(self) -> pd.Series:
        Ls = [model.L for model in self.models]
        if any(isinstance(L, pd.Series) for L in Ls):
            return pd.concat(map(pd.Series, Ls), keys=self.names).rename("L")
        return pd.Series(Ls, self.names, name="L")

    @property
    def tuned(self) -> pd.Series:
        if len(self.models) == 1:
            return self.models[0].tuned
        pairs = zip(self.names, self.models, strict=True)
        return pd.concat([model.tuned.add_prefix(f"{name}: ") for name, model in pairs])

    @property
    def path(self) -> pd.DataFrame:
        frames = [
            path if len(path := model.path) else pd.DataFrame({"L": [0.0], "loss": [loss]})
            for model, loss in zip(self.models, self.losses, strict=True)
        ]
        frames = [frame.rename(columns={"candidate": "within"}) for frame in frames]
        joined = pd.concat(frames, keys=self.names, names=["candidate"])
        return joined.reset_index("candidate").reset_index(drop=True)

    def require_known(self, X: Table) -> None:
        for model in self.models:
            model.require_known(X)

    def predict(self, X: Table) -> Array:
        if self.curve is not None:
            term = self.sums[0][1].terms[0]
            return replace(term, f=self.curve)(X)
        return np.sum([share * own.predict(X) for share, own in self.sums], axis=0)

    def components(self, X: Table) -> pd.DataFrame:
        parts = zip(self.names, self.weights, self.models, strict=True)
        shares = {name: w * model.predict(X) if w else np.zeros(len(X)) for name, w, model in parts}
        return pd.DataFrame({"f": self.predict(X), **shares})

    def facts(self) -> dict[str, Any]:
        if len(self.models) == 1:
            return {
                k: v for k, v in self.models[0].facts().items() if self.measured or "loss" not in k
            }
        used, how = (
            np.count_nonzero(self.weights),
            "held-out rows" if self.measured else "Mallows' Cp",
        )
        return {
            "model": f"a blend of {used} of {len(self.models)} candidates",
            "weights": f"by {how}",
        }

    def parts(self) -> pd.DataFrame:
        table = pd.DataFrame({"candidate": self.names, "weight": self.weights})
        if (L := self.L).index.nlevels == 1:
            table["L"] = L.to_numpy()
        table[label := "held-out loss" if self.measured else "estimated loss"] = self.losses
        return table.sort_values(["weight", label], ascending=[False, True])
