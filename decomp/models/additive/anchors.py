"""Classes that adding a constant can leave, such as `Bounded`, beside the free intercept."""

from dataclasses import replace

import numpy as np

from decomp.arrays import Array
from decomp.data.samples import Sample, Scale
from decomp.engines.base import Stage
from decomp.engines.choose import make_engine
from decomp.errors import EmptyClassError, ShapeError
from decomp.models.additive.engines import AnchoredStage, term_engine

_ZIGZAG = Sample(np.linspace(0, 1, 13), np.resize([1.0, -1.0], 13), np.ones(13))


def anchored(stage: Stage) -> Stage:
    """The stage itself if its class ignores constants. Otherwise, one that knows how it does not.

    The class is probed with a zigzag at three heights. If it takes any function that is raised or
    lowered far enough, an intercept would undo it, so it is imposed on the centred term.
    """
    if all(request.order for request in stage.survey.record.requests):
        return stage
    L, x, y = np.zeros(len(stage.L_units)), _ZIGZAG.x, _ZIGZAG.y
    try:
        middle, *far = (_probe(stage, height, L) for height in (0.0, -1e3, 1e3))
    except EmptyClassError:
        return AnchoredStage(**vars(stage))  # it needs a larger L, so it is not too loose
    if np.allclose(far, middle, atol=1e-3):
        return stage
    if not any(np.allclose(fit, y, atol=0.01) for fit in far):
        # Solvers need numbers near 1, so a class that lies far from 0 gets an origin near it.
        unit, origin = stage.units.y.unit, 100 * np.round(middle.mean() / 100)
        units = replace(stage.units, y=Scale(origin * unit, unit))
        return AnchoredStage(**{**vars(stage), "units": units})
    stage = AnchoredStage(**vars(stage), centred=True)
    try:
        if np.ptp(term_engine(stage, replace(_ZIGZAG, y=y + 9 * x**2)).fit(L)(x)) > 1e-3:
            return stage
    except EmptyClassError:
        pass
    shape = stage.survey.shape
    raise ShapeError(
        f"{shape!r} restricts only the level of a term, which the intercept would undo. Give the "
        f"term a shape too, as in F(2) & {shape!r}."
    )


def _probe(stage: Stage, height: float, L: Array) -> Array:
    curve = make_engine(stage, replace(_ZIGZAG, y=_ZIGZAG.y + height)).fit(L)
    return curve(_ZIGZAG.x) - height
