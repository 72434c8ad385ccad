"""Fit one problem of the catalogue, print the summary and save the plot."""

import argparse

from decomp import ShapeRegressor
from problems.catalogue import by_name
from problems.results import result_path


def main(argv: list[str] | None = None) -> None:
    problems = by_name()
    parser = argparse.ArgumentParser(prog="python -m problems", description=__doc__)
    parser.add_argument(
        "name", nargs="?", choices=list(problems), metavar="NAME", help="one of: %(choices)s"
    )
    name = parser.parse_args(argv).name
    if name is None:
        parser.print_help()
        return
    problem = problems[name]
    model = ShapeRegressor(problem.shape).fit(*problem.sample())
    print(model.summary())
    path = result_path(f"{name}.png")
    model.plot().savefig(path)
    print(f"Saved {path}")


if __name__ == "__main__":
    main()
