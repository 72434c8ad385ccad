"""What inference adds to a summary."""

from typing import Any

import numpy as np
import pandas as pd

from decomp.data.tables import Data
from decomp.inference.effects import term_p_value
from decomp.inference.members import is_exact
from decomp.inference.posterior import Posterior
from decomp.losses import Likelihood, Loss
from decomp.losses.explained import explained
from decomp.models.base import Model
from decomp.models.rows import Rows
from decomp.models.sum import Sum
from decomp.shapes.terms import Linear


def fit_facts(model: Model, data: Data, loss: Loss, posterior: Posterior | None) -> dict[str, Any]:
    """How much a model of one response explains, and the noise that it leaves."""
    facts: dict[str, Any] = {}
    edf = sum(w * (sum(t.edf for t in own.terms) + (not own.alone)) for w, own in model.sums)
    if np.isfinite(edf):
        facts["effective degrees of freedom"] = float(edf)
    data = data if data.w is None else data.take(data.w > 0)
    f = model.predict(data.X) + (0.0 if data.offset is None else data.offset)
    mean = loss.is_quadratic or isinstance(loss, Likelihood)
    facts["deviance explained" if mean else "loss explained"] = explained(loss, data, f)
    if posterior and mean:
        labels = loss.least_dispersion(posterior.rows.y)
        facts["dispersion"] = 1.0 if labels else posterior.scores.dispersion
    return facts


def dependence_facts(rows: Rows) -> dict[str, Any]:
    """Which rows were taken to share their noise."""
    dependence, facts, given = rows.dependence, {}, rows.given
    if rows.time_position is not None:
        along, serial = given.X.names[rows.time_position], dependence.serial
        facts["correlation"] = f"none found along {along}"
        if serial:
            facts["correlation"] = (
                f"{serial.correlation:.2f} between neighbours along {along}; a long mean has "
                f"{serial.inflation:.1f} times the variance"
            )
    if dependence.groups is not None:
        found = (
            "" if given.groups is not None else ", of rows that agree in X and share their noise"
        )
        facts["groups"] = f"{len(np.unique(dependence.groups))}{found}"
    if len(rows) < (len(given) if given.w is None else np.count_nonzero(given.w)):
        facts["repeats"] = f"copies were merged, which leaves {len(rows)} rows"
    return facts


def advice(model: Model) -> dict[str, str]:
    """A plain exact class is rarely the most accurate way to use a known shape."""
    if not isinstance(model, Sum) or model.curve is None:
        return {}
    (term,) = model.terms
    trace = term.stage.trace if term.stage and is_exact(term) else None
    if trace is None or trace.constants or trace.penalised or not trace.derivative_bounds:
        return {}
    if len({(bound.k, bound.sign) for bound in trace.derivative_bounds}) > len(
        {bound.k for bound in trace.derivative_bounds}
    ):
        return {}  # bounded on both sides, as a line is
    return {"see also": f"Auto() & {term.shape!r} keeps the shape, and is usually more accurate"}


def with_tests(
    parts: pd.DataFrame, coefficients: pd.DataFrame, posterior: Posterior
) -> pd.DataFrame:
    """A sum's table of terms, with each one's p-value. An exact class has its stand-in's edf."""
    member = posterior.leading
    stand_in = {term.name: term.edf for term in member.fit.terms}
    edf = parts["edf"].fillna(parts["term"].map(stand_in))
    slopes = coefficients["p_value"]
    declared = {t.name for t in member.own.terms if isinstance(t.placed.shape, Linear)}
    p = [
        slopes[name] if name in declared and name in slopes else term_p_value(posterior, name)
        for name in parts["term"]
    ]
    return parts.assign(edf=edf, p_value=p)
