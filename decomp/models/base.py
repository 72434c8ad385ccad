"""What every fitted model offers to an estimator."""

from abc import ABC, abstractmethod
from typing import Any

import pandas as pd

from decomp.arrays import Array
from decomp.data.tables import Table
from decomp.selection.search import Path


class Model(ABC):
    """A fit in the user's units. It holds arrays and shapes only, so it pickles."""

    @property
    @abstractmethod
    def L(self) -> Any:
        """The chosen L."""

    @property
    @abstractmethod
    def path(self) -> pd.DataFrame:
        """Each L that was tried, and its held-out `loss`."""

    @property
    def tuned(self) -> pd.Series:
        """Each constant that was tuned, by name."""
        return pd.Series(name="tuned", dtype=float)

    @property
    def sums(self) -> list[tuple[float, Any]]:
        """The sums of terms whose weighted mean is the model, if it is one."""
        return []

    @property
    def curve(self) -> Any:
        """The model as one curve, if it is one."""
        return None

    @property
    def leading(self) -> Any:
        """The sum of most weight."""
        return max(self.sums, key=lambda pair: pair[0])[1]

    @property
    def categorical(self) -> list[int]:
        """The positions of the columns that get an effect for each of their values."""
        terms = (term for _, own in self.sums for term in own.terms)
        return sorted({term.position for term in terms if term.method == "levels"})

    def require_known(self, X: Table) -> None:
        """Refuse the missing values and new levels that the model cannot take."""
        X.require_known()

    @abstractmethod
    def predict(self, X: Table) -> Array:
        """f at each row."""

    @abstractmethod
    def components(self, X: Table) -> pd.DataFrame:
        """f and its parts at each row."""

    @abstractmethod
    def facts(self) -> dict[str, Any]:
        """Labelled lines for a summary."""

    def parts(self) -> pd.DataFrame | None:
        """A table for a summary, if the model has terms or candidates."""
        return None


def path_frame(path: Path, names: list[str] | None = None) -> pd.DataFrame:
    """A search as a table with the columns `L` and `loss`; or `L1`, `L2`, ... if L has several."""
    count = path.Ls.shape[1]
    if count <= 1:
        return pd.DataFrame({(names or ["L"])[0]: path.Ls.sum(axis=1), "loss": path.loss})
    names = names or [f"L{j + 1}" for j in range(count)]
    return pd.DataFrame({**dict(zip(names, path.Ls.T, strict=True)), "loss": path.loss})
