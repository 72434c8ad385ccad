"""A real data set of the catalogue."""

from collections.abc import Callable
from dataclasses import dataclass

import pandas as pd

from decomp import Shape


@dataclass(frozen=True)
class Dataset:
    """A real data set.

    Parameters
    ----------
    name : str
        Its label.
    load : callable
        Returns the table.
    response : str
        The column that is y. The others are x.
    shape : Shape, optional
        A class that suits the data. None leaves the choice to the estimator.

    Examples
    --------
    >>> table = pd.DataFrame({"dose": [1, 2], "effect": [0.1, 0.4]})
    >>> x, y = Dataset("trial", lambda: table, "effect").sample()
    >>> list(x.columns), y.name
    (['dose'], 'effect')
    """

    name: str
    load: Callable[[], pd.DataFrame]
    response: str
    shape: Shape | None = None

    def sample(self) -> tuple[pd.DataFrame, pd.Series]:
        """The covariates and the response."""
        table = self.load()
        return table.drop(columns=self.response), table[self.response]
