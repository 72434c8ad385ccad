"""Time and memory, beside the peers in the same run.

Each module of `groups` has a function `rows()` that yields `Row`s, most of them made by `race`.
"""

from problems.benchmark.row import Result, Row, growth, race, tabulate
from problems.benchmark.tasks import Task, ask, fit, predict

__all__ = ["Result", "Row", "Task", "ask", "fit", "growth", "predict", "race", "tabulate"]
