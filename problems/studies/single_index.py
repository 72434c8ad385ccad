"""The angle between the fitted and the true index, for odd, even and broken links."""

from collections.abc import Callable, Iterable, Sequence

import numpy as np
import pandas as pd
from matplotlib.figure import Figure

from decomp import F, SingleIndexRegressor
from problems.figures import lines
from problems.summaries import summarise
from problems.trials import replicate

Link = Callable[[np.ndarray], np.ndarray]

LINKS: dict[str, Link] = {
    "tanh(t)": np.tanh,
    "t > 0.3": lambda t: 1.0 * (t > 0.3),
    "t^2": np.square,
    "|t| < 0.5": lambda t: 1.0 * (abs(t) < 0.5),
    "cos(2t)": lambda t: np.cos(2 * t),
    "cos(5t)": lambda t: np.cos(5 * t),
}
DESIGNS = ("normal", "uniform", "correlated")


def angle(link: Link, design: str, d: int, run: int, n: int = 2000) -> dict[str, float]:
    """Degrees between the indices. The true one is random, and gives t a variance of 1."""
    rng = np.random.default_rng([d, run])
    X = rng.uniform(-1, 1, (n, d)) if design == "uniform" else rng.normal(size=(n, d))
    if design == "correlated":
        X += rng.normal(size=(n, 1))
    b = rng.normal(size=d)
    t = X @ b
    # The direction does not depend on the class, so a quick one will do.
    model = SingleIndexRegressor(F(1, L=0)).fit(X, link(t / t.std()) + rng.normal(0, 0.3, n))
    degrees = float(np.degrees(np.arccos(np.minimum(abs(model.coef_ @ b) / np.linalg.norm(b), 1))))
    return {"degrees": degrees, "under_5": float(degrees < 5)}


def run(
    runs: int = 100, designs: Iterable[str] = DESIGNS, widths: Sequence[int] = (5,)
) -> pd.DataFrame:
    """The mean angle, and the share of runs in which it is under 5 degrees."""
    return summarise(replicate(angle, runs, link=LINKS, design=designs, d=widths))


def plot(table: pd.DataFrame) -> Figure:
    return lines(table, "link", "degrees", by="design", panel="d", log="y")
