import time
from importlib import import_module
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from sklearn.dummy import DummyRegressor

import decomp
from problems.benchmark import Result, Row, Task, ask, fit, growth, race, tabulate
from problems.benchmark.__main__ import GROUPS, main, render
from problems.benchmark.meters import peak_mb, seconds
from problems.catalogue.curves import LINE
from problems.discovery import module_names
from problems.peers import RGam

NOTHING = Task(lambda x, y: lambda: None)


def test_a_row_meets_its_target_by_its_ratio():
    rows = [
        Row("job", 1, LINE, "peer", target, lambda: Result(1, 4)) for target in (0.3, 0.2, None)
    ]
    table = tabulate(rows)
    assert list(table["ratio"]) == [0.25] * 3
    assert list(table["met"]) == [True, False, None]


def test_a_missing_peer_meets_no_target():
    table = tabulate([race("job", NOTHING, "peer", fit(RGam("absent::fit")), n=10, target=1)])
    assert table[["theirs", "ratio", "met"]].isna().all(axis=None)


def test_a_stopped_peer_is_shown_as_a_bound():
    brief, endless = (Task(lambda x, y, s=s: lambda: time.sleep(s)) for s in (0.001, 600))
    table = tabulate([race("job", brief, "peer", endless, n=10, target=0.5, stop=True)])
    assert table["peer_stopped"].item()
    assert "<0.25" in render(table)


def test_peak_memory_counts_a_temporary_array():
    assert peak_mb(lambda: np.ones(10**6).sum()) == pytest.approx(8, rel=0.05)


@pytest.mark.skipif(not RGam().available(), reason="needs R's mgcv")
def test_an_r_fit_is_timed_inside_r():
    model = RGam().fit(*LINE.sample(50))
    assert seconds(lambda: model) == model.model_.seconds > 0


@pytest.mark.parametrize("group", module_names(GROUPS))
def test_each_row_can_be_picked_by_its_name(group):
    if group in ("intervals", "known_shape", "tables", "tuning") and not hasattr(decomp, "Auto"):
        pytest.skip("needs Auto")
    names = [str(row) for row in import_module(f"{GROUPS}.{group}").rows()]
    assert len(set(names)) == len(names) > 0


def test_the_command_saves_the_rows_that_match():
    main(["sweep", "-k", r"F\(1\), DataFrame, n=100,.*tied"])
    table = pd.read_csv("results/benchmark-sweep.csv")
    assert list(table["job"]) == ["fit F(1), DataFrame", "predict F(1), DataFrame"]
    assert (table[["ours", "theirs", "peak_mb"]] > 0).all(axis=None)


@pytest.mark.parametrize("argv", [["unknown"], ["sweep", "-k", "unknown"]])
def test_the_command_refuses_an_empty_choice(argv, capsys):
    with pytest.raises(SystemExit):
        main(argv)
    assert "unknown" in capsys.readouterr().err


def test_each_question_goes_to_a_model_that_was_never_asked():
    def question(model, x):
        assert not hasattr(model, "asked")
        model.asked = True

    task = ask(DummyRegressor(), question)
    assert len(
        tabulate([race("job", task, "peer", task, n=10), growth("job", task, n=20, target=1)])
    )


def test_the_command_times_another_checkout_on_the_same_rows():
    checkout = str(Path(__file__).parents[2])
    main(["sweep", "-k", r"fit F\(1\), array, n=100,.*tied", "--against", checkout])
    row = pd.read_csv("results/benchmark-sweep.csv").squeeze()
    assert row["change"] == pytest.approx(row["ours"] / row["before"])
