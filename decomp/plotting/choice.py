"""Panels for what held-out data chose, drawn from a model's own tables."""

import numpy as np
from matplotlib.axes import Axes

from decomp.models.base import Model
from decomp.plotting.canvas import FIT, draw_path, plain


def choice_panels(model: Model) -> int:
    """One for the candidates' weights, or one for each L that was searched."""
    return 1 if model.parts() is not None else len(_searched(model))


def draw_choice(axes: list[Axes], model: Model) -> None:
    table, path = model.parts(), model.path
    if table is not None:
        axes[0].barh(range(len(table)), table["weight"], color=FIT)
        axes[0].set_yticks(range(len(table)), map(plain, table["candidate"]))
        axes[0].set(xlabel="weight", title="Candidates", ylim=(len(table) - 0.5, -0.5))
        return
    for ax, j in zip(axes, _searched(model), strict=True):
        profile = path.groupby(path.columns[j])["loss"].min()
        draw_path(ax, profile.index.to_numpy(), profile.to_numpy(), np.ravel(model.L)[j])


def _searched(model: Model) -> list[int]:
    return np.flatnonzero(model.path.drop(columns="loss").nunique() > 1).tolist()
