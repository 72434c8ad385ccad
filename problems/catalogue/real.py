"""Real data sets. data/README.md gives their sources."""

from pathlib import Path

import pandas as pd
from sklearn.datasets import load_diabetes

from decomp import C, F
from problems import Dataset

DATA = Path(__file__).with_name("data")

ENGEL = Dataset("engel", lambda: pd.read_csv(DATA / "engel.csv"), "foodexp", C(1) & -C(2))
NILE = Dataset("nile", lambda: pd.read_csv(DATA / "nile.csv"), "volume", -F(1))
CO2 = Dataset("co2", lambda: pd.read_csv(DATA / "co2.csv", parse_dates=["date"]), "co2", F(2))
DIABETES = Dataset("diabetes", lambda: load_diabetes(as_frame=True, scaled=False).frame, "target")

PROBLEMS = [ENGEL, NILE, CO2, DIABETES]
