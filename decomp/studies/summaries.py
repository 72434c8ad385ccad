"""Means, ratios and exponents over a study's runs, each with its standard error."""

from collections.abc import Sequence

import numpy as np
import pandas as pd


def summarise(trials: pd.DataFrame) -> pd.DataFrame:
    """Average each measurement over the runs.

    Parameters
    ----------
    trials : DataFrame
        The result of `replicate`.

    Returns
    -------
    DataFrame
        A row for each combination of the factors, with `NAME_se` beside each measurement.

    Examples
    --------
    >>> from decomp.studies import replicate
    >>> summarise(replicate(lambda n, run: {"risk": run / n}, 2, n=[10]))
        n  risk  risk_se
    0  10  0.05     0.05
    """
    cells = trials.groupby([name for name in trials.index.names if name != "run"], sort=False)
    columns = {}
    for name in trials:
        columns[name] = cells[name].mean()
        columns[f"{name}_se"] = cells[name].sem()
    return pd.DataFrame(columns).reset_index()


def ratio(top: pd.Series, bottom: pd.Series) -> dict[str, float]:
    """The ratio of two means, over the runs that both have.

    Parameters
    ----------
    top, bottom : Series
        Measurements, indexed by run.

    Returns
    -------
    dict
        The `ratio`, and `ratio_se`, its standard error by the delta method.

    Examples
    --------
    >>> ratio(pd.Series([2.0, 6.0]), pd.Series([1.0, 3.0]))
    {'ratio': 2.0, 'ratio_se': 0.0}
    """
    top, bottom = top.dropna().align(bottom.dropna(), join="inner")
    value = top.mean() / bottom.mean()
    error = (top - value * bottom).sem() / bottom.mean()
    return {"ratio": float(value), "ratio_se": float(error)}


def relative_to(
    trials: pd.DataFrame, reference: str | Sequence[str], measurement: str = "risk"
) -> pd.DataFrame:
    """Summarise trials, and set each estimator against a reference on the same samples.

    Parameters
    ----------
    trials : DataFrame
        The result of `replicate`, with a factor named `estimator` and at least one other.
    reference : str or sequence of str
        An estimator's label. Of several, each cell takes the one whose mean is least there.
    measurement : str
        The column to compare.

    Returns
    -------
    DataFrame
        That of `summarise`, with the columns `ratio` and `ratio_se`.

    Examples
    --------
    >>> from decomp.studies import replicate
    >>> trial = lambda estimator, n, run: {"risk": estimator / n}
    >>> trials = replicate(trial, 2, estimator={"a": 1, "b": 2, "c": 4}, n=[10])
    >>> relative_to(trials, ["b", "c"])["ratio"].tolist()
    [0.5, 1.0, 2.0]
    """
    references = [reference] if isinstance(reference, str) else list(reference)
    others = [name for name in trials.index.names if name not in ("estimator", "run")]
    wide = trials[measurement].unstack("estimator")
    ratios = [
        {**dict(zip(others, key, strict=True)), "estimator": name}
        | ratio(cell[name], cell[cell[references].mean().fillna(np.inf).idxmin()])
        for key, cell in wide.groupby(others, sort=False)
        for name in wide
    ]
    return summarise(trials).merge(pd.DataFrame(ratios))


def geometric_means(
    table: pd.DataFrame, by: Sequence[str], columns: Sequence[str] = ("ratio",)
) -> pd.DataFrame:
    """Pool the independent rows of a summarised study, such as its problems.

    Parameters
    ----------
    table : DataFrame
        Holds the named columns, and the standard errors of `columns` with the suffix `_se`.
    by : sequence of str
        Rows that agree in these are pooled.
    columns : sequence of str
        The positive measurements to pool.

    Returns
    -------
    DataFrame
        Each measurement's geometric mean, with `NAME_se` and its largest value, `NAME_max`.
        A missing value makes them missing.

    Examples
    --------
    >>> table = pd.DataFrame({"n": 10, "ratio": [0.5, 8], "ratio_se": [0.03, 0.64]})
    >>> geometric_means(table, ["n"])
        n  ratio  ratio_se  ratio_max
    0  10    2.0       0.1        8.0
    """
    rows = []
    for key, cell in table.groupby(list(by), sort=False):
        row = dict(zip(by, key, strict=True))
        for name in columns:
            values = cell[name].to_numpy()
            mean = np.exp(np.log(values).mean())
            error = mean * np.linalg.norm(cell[f"{name}_se"] / values) / len(values)
            row |= {name: mean, f"{name}_se": error, f"{name}_max": values.max()}
        rows.append(row)
    return pd.DataFrame(rows)


def exponent(table: pd.DataFrame, x: str, y: str = "risk") -> dict[str, float]:
    """The least-squares slope of log `y` on log `x`.

    Parameters
    ----------
    table : DataFrame
        Independent summarised rows, with `y`'s standard error under the suffix `_se`.
    x, y : str
        Its columns.

    Returns
    -------
    dict
        The `exponent` and `exponent_se`.

    Examples
    --------
    >>> table = pd.DataFrame({"n": [1, 4], "risk": [1, 0.5], "risk_se": 0})
    >>> round(exponent(table, "n")["exponent"], 6)
    -0.5
    """
    centred = np.log(table[x]) - np.log(table[x]).mean()
    weights = centred / (centred @ centred)
    error = np.linalg.norm(weights * table[f"{y}_se"] / table[y])
    return {"exponent": float(weights @ np.log(table[y])), "exponent_se": float(error)}
