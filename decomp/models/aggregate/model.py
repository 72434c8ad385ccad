"""The fitted aggregate."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from typing import Any

import numpy as np
import pandas as pd

from decomp.arrays import Array
from decomp.bases.curve import Curve
from decomp.data.tables import Table
from decomp.models.axis import Fitted
from decomp.models.base import Model, path_frame
from decomp.selection.search import Path
from decomp.shapes.unknown import Units


@dataclass(frozen=True)
class Part:
    """A candidate's weight along x, and its fit times that weight, both in standard units."""

    candidate: Any
    search: Path
    weight: Curve
    f: Fitted | None


@dataclass(frozen=True)
class AggregateModel(Model):
    """A blend of candidates. `sums` add up its parts, and `sites` are spread as the data are."""

    candidates: tuple[Part, ...]
    sums: tuple[Fitted, ...]
    bounds: tuple[float, float]
    units: Units
    sites: Array

    @staticmethod
    def of(parts: Sequence[Part], units: Units, sites: Array) -> "AggregateModel":
        used = [part.f for part in parts if part.f]
        sums = []
        for scale in dict.fromkeys(f.units.x for f in used):  # several only with a periodic class
            same = [f for f in used if f.units.x == scale]
            curve = Curve.combine([f.curve for f in same], [1.0] * len(same))
            sums.append(replace(same[0], curve=curve, bounds=(-np.inf, np.inf)))
        bounds = min(f.bounds[0] for f in used), max(f.bounds[1] for f in used)
        return AggregateModel(tuple(parts), tuple(sums), bounds, units, sites)

    @property
    def names(self) -> list[str]:
        names = [repr(part.candidate) for part in self.candidates]
        return [f"{name} #{j + 1}" if name in names[:j] else name for j, name in enumerate(names)]

    @property
    def L(self) -> pd.Series:
        return pd.Series([part.search.chosen for part in self.candidates], self.names, name="L")

    @property
    def path(self) -> pd.DataFrame:
        frames = [path_frame(part.search) for part in self.candidates]
        joined = pd.concat(frames, keys=self.names, names=["candidate"])
        return joined.reset_index("candidate").reset_index(drop=True)

    def predict(self, X: Table) -> Array:
        f = self.sums[0](X.values[0])
        for other in self.sums[1:]:
            f += other(X.values[0]) - self.units.y.origin
        return f if np.isinf(self.bounds).all() else f.clip(*self.bounds)

    def weights(self, u: Array) -> pd.DataFrame:
        """Each candidate's weight at points in standard units."""
        return pd.DataFrame(
            np.transpose([p.weight(u) for p in self.candidates]), columns=self.names
        )

    def components(self, X: Table) -> pd.DataFrame:
        x, y = X.values[0], self.units.y
        shares = self.weights(self.units.x.standard(x)) * y.origin
        for name, part in zip(self.names, self.candidates, strict=True):
            if part.f:
                shares[name] += y.unit * part.f.curve(part.f.units.x.standard(x))
        shares.insert(0, "f", self.predict(X))
        return shares

    @property
    def local(self) -> bool:
        return len(self.candidates[0].weight.breaks) > 1

    def facts(self) -> dict[str, Any]:
        used = sum(part.f is not None for part in self.candidates)
        return {
            "model": f"a blend of {used} of {len(self.candidates)} candidates",
            "weights": "vary with x" if self.local else "the same for all x",
        }

    def parts(self) -> pd.DataFrame:
        weights = self.weights(self.sites)
        table = pd.DataFrame({"candidate": self.names, "weight": weights.mean().to_numpy()})
        table["L"] = self.L.to_numpy()
        table["held-out loss"] = [p.search.loss_at_best for p in self.candidates]
        if self.local:
            table["strongest at"] = [self._where(weights[name].to_numpy()) for name in self.names]
        return table.sort_values(["weight", "held-out loss"], ascending=[False, True])

    def _where(self, weight: Array) -> str:
        """The stretch around a weight's peak in which it is over half of that."""
        if not weight.any():
            return ""
        weak = np.flatnonzero(np.r_[True, weight < weight.max() / 2, True]) - 1
        after = np.searchsorted(weak, weight.argmax())
        ends = self.units.x.user(self.sites[[weak[after - 1] + 1, weak[after] - 1]])
        column = self.units.column
        return " to ".join(
            f"{e:.4g}" if column.kind == "numbers" else str(e)[:16] for e in column.decode(ends)
        )
