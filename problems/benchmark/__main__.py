"""Time our estimators beside the peers, print the table and save it."""

import argparse
import os
import re
import subprocess
import sys
from importlib import import_module
from pathlib import Path
from tempfile import TemporaryDirectory

import numpy as np
import pandas as pd
from tqdm import tqdm

from problems.benchmark import meters, tabulate
from problems.discovery import module_names
from problems.results import result_path

GROUPS = "problems.benchmark.groups"
ROW_KEY = ["job", "n", "problem", "design", "peer"]


def render(table: pd.DataFrame) -> str:
    """The table as text, with a stopped peer's time and ratio shown as bounds."""
    shown = table.drop(columns="peer_stopped")
    for column, sign in {"theirs": ">", "ratio": "<"}.items():
        shown[column] = [
            f"{sign * stopped}{value:.3g}"
            for value, stopped in zip(table[column], table["peer_stopped"], strict=True)
        ]
    shown["met"] = table["met"].map({True: "yes", False: "NO"})
    return shown.to_string(index=False, float_format="{:.3g}".format, na_rep="-")


def beside(table: pd.DataFrame, checkout: Path, group: str, pattern: str) -> pd.DataFrame:
    """Add our figure `before`, by another checkout's own benchmark, and the `change` since."""
    if not (checkout / GROUPS.replace(".", "/") / f"{group}.py").exists():
        return table.assign(before=np.nan, change=np.nan)
    command = [sys.executable, "-m", "problems.benchmark", group, "-k", pattern]
    environment = os.environ | {"PYTHONPATH": str(checkout.resolve())}
    with TemporaryDirectory() as folder:
        subprocess.run(command, cwd=folder, env=environment, stdout=subprocess.DEVNULL, check=True)
        other = pd.read_csv(Path(folder, "results", f"benchmark-{group}.csv"))
    other = other[[*ROW_KEY, "ours"]].rename(columns={"ours": "before"})
    table = table.merge(other, how="left", on=ROW_KEY)
    return table.assign(change=table["ours"] / table["before"])


def main(argv: list[str] | None = None) -> None:
    names = module_names(GROUPS)
    parser = argparse.ArgumentParser(prog="python -m problems.benchmark", description=__doc__)
    parser.add_argument("groups", nargs="*", metavar="GROUP", help=f"of {names}; all if none")
    parser.add_argument("-k", default="", metavar="REGEX", help="only the rows that match")
    parser.add_argument("--list", action="store_true", help="name the rows, and measure nothing")
    parser.add_argument(
        "--against", type=Path, metavar="CHECKOUT", help="also time the library of another checkout"
    )
    parser.add_argument(
        "--seconds", type=float, default=meters.LONG, help="for how long a call is repeated"
    )
    args = parser.parse_args(argv)
    meters.LONG = args.seconds
    if args.against and not (args.against / "problems" / "benchmark").is_dir():
        parser.error(f"{args.against} is not a checkout with a benchmark")
    if unknown := set(args.groups) - set(names):
        parser.error(f"no group named {sorted(unknown)}; choose from {names}")

    groups = {
        group: [
            row for row in import_module(f"{GROUPS}.{group}").rows() if re.search(args.k, str(row))
        ]
        for group in args.groups or names
    }
    groups = {group: rows for group, rows in groups.items() if rows}
    if not groups:
        parser.error(f"no row matches {args.k!r}; --list names them")
    if args.list:
        print(*(row for rows in groups.values() for row in rows), sep="\n")
        return
    tables = []
    for group, rows in groups.items():
        table = tabulate(tqdm(rows, desc=group, disable=None, leave=False)).assign(group=group)
        tables.append(beside(table, args.against, group, args.k) if args.against else table)
    table = pd.concat(tables, ignore_index=True)
    print(render(table.drop(columns="group")))
    if args.against:
        change = np.exp(np.log(table["change"]).groupby(table["group"], sort=False).mean())
        print(
            "Now over before, in geometric mean:", change.round(2).to_string(header=False), sep="\n"
        )
    path = result_path("-".join(["benchmark", *args.groups]) + ".csv")
    table.to_csv(path, index=False)
    print(f"Saved {path}")


if __name__ == "__main__":
    main()
