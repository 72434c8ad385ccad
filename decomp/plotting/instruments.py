"""The figure of a fit with instruments."""

import numpy as np
from matplotlib.figure import Figure

from decomp.data.samples import Sample
from decomp.data.tables import Data
from decomp.losses import Squared
from decomp.models.instruments.model import InstrumentedModel
from decomp.plotting.canvas import SECOND, along, draw_points, panels, plain
from decomp.plotting.choice import choice_panels, draw_choice
from decomp.plotting.choose import plot_model
from decomp.plotting.univariate import draw_fit


def plot_instrumented(model: InstrumentedModel, data: Data) -> Figure:
    strength, inner = model.strength, model.inner
    verdict = f"First stage: F = {strength.F:.3g}" + ", weak" * strength.weak
    if len(data.X.columns) > 1 or not inner.leading.alone:
        figure = plot_model(inner, data, Squared())
        figure.suptitle("\n".join(filter(None, [figure.get_suptitle(), verdict])))
        return figure
    figure, (fit, first, *rest) = panels(2 + choice_panels(model))
    column, used = data.X.columns[0], data.take(model.rows)
    x, w = used.X.values[0], np.ones(len(used)) if used.w is None else used.w

    draw_fit(fit, model, data, str(inner.facts().get("class", "Mean of candidates")))
    fit.lines[-1].set_label("f, by the instruments")
    rows = Sample(x, used.y, w).take(np.argsort(x))
    means = rows.pooled(ends=np.unique(np.linspace(0, len(x), 13).astype(np.intp))[1:])
    fit.plot(along(fit, column, means.x), means.y, "o", ms=4, color=SECOND, label="plain means")
    fit.legend(frameon=False)

    draw_points(first, column, x, strength.predicted)
    first.set_ylabel(plain(f"predicted {column.name}") + " (days)" * (column.kind != "numbers"))
    first.set_title(verdict)
    draw_choice(rest, model)
    return figure
