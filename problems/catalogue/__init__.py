"""The catalogue. Every module here lists its declarations in `PROBLEMS`."""

from importlib import import_module

from problems import Dataset, Problem
from problems.discovery import module_names


def by_name() -> dict[str, Problem | Dataset]:
    """Every problem and data set.

    Examples
    --------
    >>> x, y = by_name()["nile"].sample()
    >>> len(y)
    100
    """
    modules = [import_module(f"{__name__}.{name}") for name in module_names(__name__)]
    return {problem.name: problem for module in modules for problem in module.PROBLEMS}
