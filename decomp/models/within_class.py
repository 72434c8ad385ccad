"""What a penalised spline needs so that a class can constrain it."""

import numpy as np

from decomp.arrays import Array
from decomp.bases.lattice import Lattice
from decomp.bases.spline import Spline
from decomp.smoothing.expansions import CurveBasis, TensorBasis
from decomp.smoothing.features import Features
from decomp.solvers.base import Stage


def marks_of(stage: Stage) -> Array:
    """The standard x at which a class needs knots."""
    trace, standard = stage.trace, stage.units.x.standard
    cuts = standard(np.array(trace.cuts, dtype=float))
    ends = [0.0, 1.0] * bool(trace.cycle)
    return np.concatenate(
        [standard(np.array(trace.points, dtype=float)), cuts[(cuts > 0) & (cuts < 1)], ends]
    )


def constrained_basis(features: Features) -> Spline | Lattice:
    """The basis of some features, as a class's constraints take it."""
    basis = features.basis
    if isinstance(basis, CurveBasis):
        return basis.spline
    assert isinstance(basis, TensorBasis)
    splines = [margin.spline for margin in basis.margins]
    return Lattice(tuple(spline.breaks for spline in splines), splines[0].degree)


def loosened(penalty: Array, total: float) -> Array:
    """With what was dropped only shrunk hard, since a class may need it."""
    return np.minimum(penalty, 1e3 * total)
