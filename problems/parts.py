"""Studies that have parts, which can be run one at a time."""

from collections.abc import Callable, Mapping, Sequence

import pandas as pd

Part = Callable[[int], pd.DataFrame]


def chosen(names: Sequence[str], wanted: Sequence[str]) -> list[str]:
    """The parts that are `wanted`, by name or by what stands before a hyphen in it.

    With none wanted, all but the `unseen` and `timed` ones, which run only on request.

    Examples
    --------
    >>> names = ["curves", "unseen-curves", "unseen-counts"]
    >>> chosen(names, []), chosen(names, ["unseen"])
    (['curves'], ['unseen-curves', 'unseen-counts'])
    """
    first = {name: name.partition("-")[0] for name in names}
    if unknown := set(wanted) - {*names, *first.values()}:
        raise ValueError(f"No part is named {sorted(unknown)}; choose from {list(names)}.")
    if not wanted:
        return [name for name in names if first[name] not in ("unseen", "timed")]
    return [name for name in names if name in wanted or first[name] in wanted]


def run_parts(parts: Mapping[str, Part], wanted: Sequence[str], runs: int) -> pd.DataFrame:
    """The tables of the chosen parts, one below another, with a column that names the `part`."""
    tables = [parts[name](runs).assign(part=name) for name in chosen(list(parts), wanted)]
    return pd.concat(tables, ignore_index=True)
