"""Several fits to the same rows: one for each quantile, or for each label."""

from dataclasses import dataclass
from typing import Any

import numpy as np
import pandas as pd

from decomp.arrays import Array
from decomp.data.tables import Table
from decomp.models.base import Model


@dataclass(frozen=True)
class Bundle(Model):
    """`models` has a fit for each of the `keys`, whose name says what they are."""

    keys: pd.Index
    models: tuple[Model, ...]

    @property
    def L(self) -> Any:
        Ls = [model.L for model in self.models]
        if np.ndim(Ls[0]):
            return pd.DataFrame(Ls).set_axis(self.keys)
        return pd.Series(Ls, self.keys, name="L")

    @property
    def path(self) -> pd.DataFrame:
        return self._stacked([model.path for model in self.models])

    @property
    def tuned(self) -> pd.Series:
        return pd.concat([model.tuned for model in self.models], keys=self.keys)

    @property
    def categorical(self) -> list[int]:
        return self.models[0].categorical

    def require_known(self, X: Table) -> None:
        self.models[0].require_known(X)

    def predict(self, X: Table) -> Array:
        return np.column_stack([model.predict(X) for model in self.models])

    def components(self, X: Table) -> pd.DataFrame:
        return pd.concat([model.components(X) for model in self.models], axis=1, keys=self.keys)

    def facts(self) -> dict[str, Any]:
        """Those that the fits share."""
        first, *rest = (model.facts() for model in self.models)
        return {
            label: fact
            for label, fact in first.items()
            if all(str(other.get(label)) == str(fact) for other in rest)
        }

    def parts(self) -> pd.DataFrame | None:
        tables = [model.parts() for model in self.models]
        if tables[0] is not None:
            return self._stacked(tables)
        own = pd.DataFrame([model.facts() for model in self.models], self.keys)
        own = own.drop(columns=list(self.facts()))
        return None if own.empty else own.reset_index()

    def _stacked(self, tables: list[Any]) -> pd.DataFrame:
        return pd.concat(tables, keys=self.keys).reset_index(level=0).reset_index(drop=True)
