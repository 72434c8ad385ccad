"""The summaries of `decomp.studies`, and the table in which our studies report ratios."""

from collections.abc import Iterable, Sequence

import pandas as pd

from decomp.studies import exponent, geometric_means, ratio, relative_to, summarise

__all__ = ["against", "exponent", "pooled", "ratio", "relative_to", "summarise", "with_means"]


def against(
    trials: pd.DataFrame, rivals: Iterable[str], measurement: str = "risk", name: str = "ratio"
) -> pd.DataFrame:
    """Summarise, with the ratio to the best of the `rivals` that ran in the column `name`."""
    present = [rival for rival in rivals if rival in trials.index.unique("estimator")]
    if not present:
        return summarise(trials).assign(**{name: float("nan"), f"{name}_se": float("nan")})
    table = relative_to(trials, present, measurement)
    return table.rename(columns={"ratio": name, "ratio_se": f"{name}_se"})


def with_means(
    table: pd.DataFrame,
    by: Sequence[str] = ("n", "estimator"),
    columns: Sequence[str] = ("ratio",),
    over: Sequence[str] = ("problem",),
) -> pd.DataFrame:
    """Add rows of geometric means, which are so labelled in the columns `over`."""
    means = geometric_means(table, by, columns).assign(**dict.fromkeys(over, "geometric mean"))
    return pd.concat([table, means], ignore_index=True)


def pooled(trials: pd.DataFrame, *factors: str) -> pd.DataFrame:
    """Summarise over the `factors` as well as the runs, which suits shares; label them "all"."""
    by_run = trials.groupby(
        [name for name in trials.index.names if name not in factors], sort=False
    )
    return summarise(by_run.mean()).assign(**dict.fromkeys(factors, "all"))
