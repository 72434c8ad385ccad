"""A model that is another one with something added."""

from dataclasses import dataclass
from typing import Any

import pandas as pd

from decomp.arrays import Array
from decomp.data.tables import Table
from decomp.models.base import Model


@dataclass(frozen=True)
class Wrapped(Model):
    """It answers as the `inner` model does, unless a subclass says otherwise."""

    inner: Model

    @property
    def L(self) -> Any:
        return self.inner.L

    @property
    def tuned(self) -> pd.Series:
        return self.inner.tuned

    @property
    def path(self) -> pd.DataFrame:
        return self.inner.path

    def require_known(self, X: Table) -> None:
        self.inner.require_known(X)

    def predict(self, X: Table) -> Array:
        return self.inner.predict(X)

    def components(self, X: Table) -> pd.DataFrame:
        return self.inner.components(X)

    def facts(self) -> dict[str, Any]:
        return self.inner.facts()

    def parts(self) -> pd.DataFrame | None:
        return self.inner.parts()
