from importlib import import_module

import numpy as np
import pandas as pd
import pytest

from decomp import C, F, ShapeRegressor
from problems import peers
from problems.catalogue.curves import LINE, LOGISTIC, ROOT
from problems.catalogue.real import ENGEL
from problems.discovery import module_names
from problems.studies import comparison, fixed_l, rates, real_data, tails
from problems.studies.__main__ import main


@pytest.mark.parametrize("name", module_names("problems.studies"))
def test_each_study_has_what_the_command_calls(name):
    study = import_module(f"problems.studies.{name}")
    assert callable(study.run)
    assert callable(study.plot)


def test_the_command_saves_a_table_and_a_figure(tmp_path):
    main(["pieces", "--runs", "2"])
    table = pd.read_csv("results/pieces.csv")
    assert table["exponent"].between(0.2, 1.5).all()
    assert (tmp_path / "results" / "pieces.png").exists()


def test_risk_falls_at_about_the_minimax_rate():
    table = rates.run(5, rates.CASES[:1], sizes=[500, 8000])
    assert table["exponent"].between(-0.8, -0.55).all()
    assert len(rates.plot(table).axes) == 1


def test_the_chosen_l_lies_near_the_best_fixed_one():
    table = fixed_l.run(2)
    saw = table[table["problem"] == "saw"]
    assert saw.loc[saw.query("choice == 'fixed'")["risk"].idxmin(), "L"] == pytest.approx(
        3, abs=0.6
    )
    assert saw.query("choice != 'fixed'")["L"].between(2.5, 4).all()
    assert len(fixed_l.plot(table).axes) == 3


def test_the_two_selectors_differ_on_the_same_data():
    table = tails.run(2).set_index("estimator")
    assert (table.loc["mean", "ratio"] == 1).all()
    assert (table.loc["median_of_means", "ratio"] != 1).any()
    assert len(tails.plot(table.reset_index()).axes) == 3


def test_the_comparison_takes_geometric_means_of_ratios():
    ours = {"ours": ShapeRegressor(F(1))}
    rivals = {"isotonic": peers.Isotonic(), "boosting": peers.Boosting()}
    table = comparison.run(2, [LINE, LOGISTIC, ROOT], [100], ours, rivals)
    risks = table.pivot(index="problem", columns="estimator", values="risk").drop("geometric mean")
    mean = table.query("problem == 'geometric mean' and estimator == 'ours'").iloc[0]
    best = risks[list(rivals)].min(axis=1)
    assert mean["ratio"] == pytest.approx(np.prod(risks["ours"] / risks["isotonic"]) ** (1 / 3))
    assert mean["ratio_to_best_peer"] == pytest.approx(np.prod(risks["ours"] / best) ** (1 / 3))
    assert len(comparison.plot(table).axes) == 1


def test_cross_validation_sees_a_class_in_the_wrong_direction():
    estimators = {"isotonic": peers.Isotonic(), "falling": ShapeRegressor(-F(1, L=1e-6))}
    table = real_data.run(2, [ENGEL], estimators | {"rising": ShapeRegressor(C(1))})
    ratios = table.query("scored == 'all'").set_index("estimator")["ratio"]
    assert ratios["falling"] > 2
    assert ratios["rising"] == pytest.approx(1, abs=0.05)
    errors = table.query("estimator == 'rising'").set_index("scored")["error"]
    assert errors["inside"] != errors["all"]
    assert len(real_data.plot(table).axes) == 1
