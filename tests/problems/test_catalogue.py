from dataclasses import replace

import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal

from problems import Problem, designs, noises
from problems.__main__ import main
from problems.catalogue import by_name, curves


@pytest.mark.parametrize(
    ("name", "x", "expected"),
    [
        ("zigzag", [1 / 6, 1 / 3, 0.6, 0.9], [0.5, 0, 0.8, 0.3]),
        ("steps", [0.1, 0.5, 0.9], [1.1, 2.5, 3.9]),
        ("kinks", [0.1, 0.5, 0.9], [-0.09, -1 / 12, 0.71]),
        ("saw", [0.2, 0.3], [0.15, 0.6]),
        ("heavisine", [0.25, 0.5, 0.75], [0, -0.5, 0]),
        ("doppler", [0.55], [-2 * np.sqrt(0.55 * 0.45)]),
        ("bump", [0.5], [2]),
        ("additive-zigzag", [[0, 0.5, 0.3, 0.1, 0.9]], [1.7]),
        ("additive-steps", [[0, 0.9, 0.5, 0.2, 0.4]], [1 + 1.3 + 3.5 + 3.8 + 2.4]),
    ],
)
def test_truths_match_values_worked_by_hand(name, x, expected):
    assert_allclose(by_name()[name].truth(np.array(x)), expected, atol=1e-12)


def test_samples_repeat_and_runs_differ():
    assert_array_equal(curves.SINE.sample(20, run=1), curves.SINE.sample(20, run=1))
    assert not np.isin(curves.SINE.sample(20, run=1), curves.SINE.sample(20, run=2)).any()
    assert not np.isin(curves.SINE.sample(20)[0], curves.LINE.sample(20)[0]).any()


@pytest.mark.parametrize("d", [1, 3])
@pytest.mark.parametrize(
    "design", [designs.uniform, designs.clustered, designs.tied, designs.skewed]
)
def test_the_grid_is_spread_like_the_sample(design, d):
    problem = Problem("flat", lambda x: np.zeros(len(x)), design=design, d=d)
    x, grid = problem.sample(20_000)[0], problem.grid(100)
    assert x.shape[1:] == grid.shape[1:]
    assert 0 <= x.min() < x.max() <= 1
    assert_allclose([x.mean(), x.std()], [grid.mean(), grid.std()], atol=0.01)


@pytest.mark.parametrize(
    ("noise", "sd"),
    [(noises.normal(0.3), 0.3), (noises.unequal(0.3), 0.3), (noises.student_t(10, 2), 5**0.5)],
)
def test_noise_has_the_stated_size(noise, sd):
    x, y = replace(curves.LINE, noise=noise).sample(50_000)
    assert np.std(y - curves.LINE.truth(x)) == pytest.approx(sd, rel=0.02)


@pytest.mark.parametrize(
    ("name", "shape"),
    [("engel", (235, 1)), ("nile", (100, 1)), ("co2", (2225, 1)), ("diabetes", (442, 10))],
)
def test_real_data_is_complete(name, shape):
    x, y = by_name()[name].sample()
    assert x.shape == shape
    assert x.notna().all(axis=None)
    assert y.notna().all()


@pytest.mark.parametrize("name", ["zigzag", "engel", "co2"])
def test_the_command_saves_a_plot(name, tmp_path, capsys):
    main([name])
    assert (tmp_path / "results" / f"{name}.png").read_bytes().startswith(b"\x89PNG")
    assert len(capsys.readouterr().out.splitlines()) > 2


def test_the_command_lists_the_names(capsys):
    main([])
    assert "heavisine" in capsys.readouterr().out
    with pytest.raises(SystemExit):
        main(["unknown"])
    assert "heavisine" in capsys.readouterr().err
