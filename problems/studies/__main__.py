"""Run one study, print its table, and save the table and the figure."""

import argparse
from importlib import import_module

from joblib import parallel_config

from problems.discovery import module_names
from problems.results import result_path


def main(argv: list[str] | None = None) -> None:
    parser = argparse.ArgumentParser(prog="python -m problems.studies", description=__doc__)
    names = module_names("problems.studies")
    parser.add_argument("name", choices=names, metavar="NAME", help="one of: %(choices)s")
    parser.add_argument("--runs", type=int, help="repetitions; each study has its own default")
    parser.add_argument("--jobs", type=int, default=1, help="worker processes; -1 for every core")
    args = parser.parse_args(argv)
    if args.runs is not None and args.runs < 2:
        parser.error("a standard error needs --runs of 2 or more")

    study = import_module(f"problems.studies.{args.name}")
    with parallel_config(n_jobs=args.jobs):
        table = study.run() if args.runs is None else study.run(args.runs)
    print(table.to_string(index=False, float_format="{:.3g}".format))
    path = result_path(f"{args.name}.csv")
    table.to_csv(path, index=False)
    study.plot(table).savefig(path.with_suffix(".png"))
    print(f"Saved {path} and {path.with_suffix('.png')}")


if __name__ == "__main__":
    main()
