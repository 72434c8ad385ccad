import pandas as pd
import pytest

from decomp import Convex, Monotone, ShapeRegressor
from tests.joint_support import cloud


@pytest.mark.parametrize(
    ("shape", "d", "panels"),
    [(Convex(), 1, 1), (Convex(), 2, 1), (Monotone().relax(), 2, 4), (Monotone().relax(), 3, 6)],
)
def test_the_figure_has_its_views_and_a_curve_for_each_l(shape, d, panels):
    X, y, _ = cloud(40, d)
    table = pd.DataFrame(X).add_prefix(r"$\oops$")  # not maths that matplotlib could draw
    table.isetitem(d - 1, pd.to_datetime(X[:, -1] * 1e8, unit="s", utc=True))
    figure = ShapeRegressor(shape, cv=2).fit(table, y).plot()
    figure.canvas.draw()
    assert sum(ax.get_label() != "<colorbar>" for ax in figure.axes) == panels
