"""Means, ratios and exponents over a study's runs, each with its standard error."""

import numpy as np
import pandas as pd


def summarise(trials: pd.DataFrame) -> pd.DataFrame:
    """Average the result of `replicate` over runs, adding `NAME_se` beside each measurement."""
    cells = trials.groupby([name for name in trials.index.names if name != "run"], sort=False)
    columns = {}
    for name in trials:
        columns[name] = cells[name].mean()
        columns[f"{name}_se"] = cells[name].sem()
    return pd.DataFrame(columns).reset_index()


def ratio(top: pd.Series, bottom: pd.Series) -> dict[str, float]:
    """The ratio of two means over the same runs, and its standard error by the delta method.

    Examples
    --------
    >>> ratio(pd.Series([2.0, 6.0]), pd.Series([1.0, 3.0]))
    {'ratio': 2.0, 'ratio_se': 0.0}
    """
    value = top.mean() / bottom.mean()
    error = (top - value * bottom).sem() / bottom.mean()
    return {"ratio": float(value), "ratio_se": float(error)}


def relative_to(trials: pd.DataFrame, reference: str, measurement: str = "risk") -> pd.DataFrame:
    """Summarise trials, adding each estimator's `ratio` to the one labelled `reference`."""
    others = [name for name in trials.index.names if name not in ("estimator", "run")]
    wide = trials[measurement].unstack("estimator")
    ratios = [
        {**dict(zip(others, key, strict=True)), "estimator": name}
        | ratio(cell[name], cell[reference])
        for key, cell in wide.groupby(others, sort=False)
        for name in wide
    ]
    return summarise(trials).merge(pd.DataFrame(ratios))


def exponent(table: pd.DataFrame, x: str, y: str = "risk") -> dict[str, float]:
    """The least-squares slope of log `y` on log `x`, from independent summarised rows.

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
