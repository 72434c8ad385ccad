"""Run one study, print its table, and save the table and the figure."""

import argparse
from importlib import import_module
from typing import Any

import pandas as pd
from joblib import parallel_config

from problems.discovery import module_names
from problems.parts import chosen
from problems.results import result_path
from problems.trials import only


def render(table: pd.DataFrame) -> str:
    """The table as text. Each part stands alone, without the columns that it leaves empty."""
    parts = [rows for _, rows in table.groupby("part", sort=False)] if "part" in table else [table]
    return "\n\n".join(
        rows.dropna(axis=1, how="all")
        .infer_objects()
        .to_string(index=False, float_format=_number, na_rep="-")
        for rows in parts
    )


def _number(value: float) -> str:
    return f"{value:.0f}" if 1e3 <= abs(value) < 1e7 else f"{value:.3g}"


def main(argv: list[str] | None = None) -> None:
    parser = argparse.ArgumentParser(prog="python -m problems.studies", description=__doc__)
    names = module_names("problems.studies")
    parser.add_argument("name", choices=names, metavar="NAME", help="one of: %(choices)s")
    parser.add_argument("--runs", type=int, help="repetitions; each study has its own default")
    parser.add_argument("--jobs", type=int, default=1, help="worker processes; -1 for every core")
    parser.add_argument("--parts", nargs="+", default=[], metavar="PART", help="only these parts")
    parser.add_argument(
        "--only",
        nargs="+",
        default=[],
        metavar="FACTOR=LEVEL",
        help="only these levels, such as n=200 problem=saw problem=sine",
    )
    args = parser.parse_args(argv)
    if args.runs is not None and args.runs < 2:
        parser.error("a standard error needs --runs of 2 or more")
    wanted: dict[str, list[str]] = {}
    for factor, equals, level in (each.partition("=") for each in args.only):
        if not equals:
            parser.error(f"--only takes FACTOR=LEVEL, found {factor!r}")
        wanted.setdefault(factor, []).append(level)

    study = import_module(f"problems.studies.{args.name}")
    options: dict[str, Any] = {} if args.runs is None else {"runs": args.runs}
    if args.parts:
        try:
            options["parts"] = chosen(list(getattr(study, "PARTS", [])), args.parts)
        except ValueError as error:
            parser.error(str(error))
    with parallel_config(n_jobs=args.jobs), only(wanted):
        table = study.run(**options)
    print(render(table))
    path = result_path("-".join([args.name, *args.parts, *["some"] * bool(wanted)]) + ".csv")
    table.to_csv(path, index=False)
    study.plot(table).savefig(path.with_suffix(".png"))
    print(f"Saved {path} and {path.with_suffix('.png')}")


if __name__ == "__main__":
    main()
