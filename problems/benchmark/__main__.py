"""Time our estimators beside the peers, print the table and save it."""

import argparse
import re
from importlib import import_module

import pandas as pd
from tqdm import tqdm

from problems.benchmark import tabulate
from problems.discovery import module_names
from problems.results import result_path

GROUPS = "problems.benchmark.groups"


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


def main(argv: list[str] | None = None) -> None:
    names = module_names(GROUPS)
    parser = argparse.ArgumentParser(prog="python -m problems.benchmark", description=__doc__)
    parser.add_argument("groups", nargs="*", metavar="GROUP", help=f"of {names}; all if none")
    parser.add_argument("-k", default="", metavar="REGEX", help="only the rows that match")
    parser.add_argument("--list", action="store_true", help="name the rows, and measure nothing")
    args = parser.parse_args(argv)
    if unknown := set(args.groups) - set(names):
        parser.error(f"no group named {sorted(unknown)}; choose from {names}")

    rows = [
        row
        for group in args.groups or names
        for row in import_module(f"{GROUPS}.{group}").rows()
        if re.search(args.k, str(row))
    ]
    if not rows:
        parser.error(f"no row matches {args.k!r}; --list names them")
    if args.list:
        print(*rows, sep="\n")
        return
    table = tabulate(tqdm(rows, disable=None, leave=False))
    print(render(table))
    path = result_path("-".join(["benchmark", *args.groups]) + ".csv")
    table.to_csv(path, index=False)
    print(f"Saved {path}")


if __name__ == "__main__":
    main()
