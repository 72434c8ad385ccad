"""Seeded studies. Each module here is one, with two functions.

`run(runs=...)` returns a tidy DataFrame with standard errors, and `plot(table)` its figure.
A study that has `PARTS` also takes their names, as `run(parts=...)`.
"""
