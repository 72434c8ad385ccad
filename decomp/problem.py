"""Stage one as a cvxpy problem, for those who want to read it or solve it themselves."""

from copy import copy
from dataclasses import dataclass
from typing import Any

import cvxpy as cp
import numpy as np
from scipy import sparse
from scipy.spatial import KDTree

from decomp.arrays import Array
from decomp.bases.lattice import Scattered
from decomp.bases.spline import Spline
from decomp.data.samples import Scale
from decomp.data.tables import read_data
from decomp.errors import ShapeError
from decomp.losses.choose import read_loss, settle
from decomp.models.axis import Axis
from decomp.models.joint import Cloud
from decomp.models.rows import Rows
from decomp.models.terms import Placed, place
from decomp.settings import Settings
from decomp.shapes.base import CVXPY_LOCK
from decomp.shapes.function import Function, function_of
from decomp.shapes.sums import Additive
from decomp.shapes.terms import Categorical
from decomp.shapes.trace import trace
from decomp.shapes.unknown import Basis, Units
from decomp.solvers.base import Stage
from decomp.solvers.joint.choose import pose
from decomp.solvers.joint.general import lattice_ties
from decomp.solvers.program import Program
from decomp.solvers.verified import solve_in_place


@dataclass(frozen=True, eq=False)
class StageOne:
    """A model at given constants, as cvxpy sees it. Made by `stage_one`.

    Attributes
    ----------
    problem : cvxpy.Problem
        It minimises the mean loss plus any penalties. Its value, and the duals of its constraints,
        are in the data's units. The declared constraints come first, in their order. Its variables
        are coefficients and derivatives in standard units.
    terms : dict of str to Function
        After a solve, a term's ``values.value`` is its fit at its ``x``, in the data's units.
    parameters : list of cvxpy.Parameter
        Each tuned constant, in the data's units.
    fitted : cvxpy.Expression
        The model at each row of the data, on the scale of the classes.

    Examples
    --------
    >>> from decomp import F, stage_one
    >>> stage_one(F(1), [0, 1], [3, 0]).problem.is_dpp()
    True
    """

    problem: cp.Problem
    terms: dict[str, Function]
    parameters: list[cp.Parameter]
    fitted: cp.Expression
    _variables: list[cp.Variable]
    _weight: float  # that makes the objective a total loss in standard units

    @property
    def f(self) -> Function:
        """The first term."""
        return next(iter(self.terms.values()))

    @property
    def L(self) -> cp.Parameter | None:
        """The first constant, if there is one."""
        return self.parameters[0] if self.parameters else None

    def solve(self, solver: str = "clarabel") -> Array:
        """The fit at ``f.x`` for the current constants, rescaled and verified as in an estimator.

        It also sets the problem's value, its variables and its duals.
        """
        solve_in_place(self.problem, self._variables, self._weight, solver.lower())
        return np.asarray(self.f.values.value)


def stage_one(
    shape: Any, x: Any, y: Any, sample_weight: Any = None, loss: Any = "squared"
) -> StageOne:
    """The convex problem of a class or a sum of terms, with each tuned constant as a Parameter.

    Parameters
    ----------
    shape : Shape or sum of terms
        Any that is one convex problem, so neither a union, a list, nor `Auto`.
    x : array or table
    y, sample_weight : array of shape (n,)
    loss : str or Loss
        As for `ShapeRegressor`.

    Returns
    -------
    StageOne
        A fixed constant is already set; any other starts at its first candidate, or 0.

    Examples
    --------
    >>> from decomp import F, stage_one
    >>> first = stage_one(F(1), [0, 1], [3, 0])
    >>> first.L.value = 1.0
    >>> _ = first.problem.solve(solver="CLARABEL")
    >>> first.f.values.value.round(4)
    array([2., 1.])
    """
    data = read_data(x, y, sample_weight)
    if isinstance(shape, list | tuple):
        raise ShapeError("A list is a blend of several problems; give stage_one one of them.")
    terms, alone = place(shape, data.X), not isinstance(shape, Additive)
    used = list(dict.fromkeys(j for term in terms for j in term.used))
    data.X.require_known(used)
    rows = Rows.of(data, Settings(settle(read_loss(loss), data)), used)
    posed = [_Term.of(term, rows, alone) for term in terms]
    program, total = Program([(own.stage, own.basis) for own in posed]), rows.w.sum()
    loss_unit = posed[0].stage.loss_unit
    with CVXPY_LOCK:
        unknowns = [part.declared(True).unknown for part in program.parts]
        pairs = [(own, unknown.c) for own, unknown in zip(posed, unknowns, strict=True)]
        intercept = 0.0 if alone else cp.Variable(name="intercept")
        f: Any = sum((own.design[rows.order] @ c for own, c in pairs), intercept)
        cost = rows.w @ rows.loss.expression(rows.y, f)
        cost += sum(cp.sum_squares(own.ties @ c) for own, c in pairs if own.ties.nnz)
        centred = [rows.w @ own.design[rows.order] @ c == 0 for own, c in pairs if own.centred]
        problem, variables = program.pose(lambda _: (loss_unit / total * cost, centred), loss_unit)
        fitted = rows.scale.user(sum((own.design @ c for own, c in pairs), intercept))
    parameters = [L for unknown in unknowns for L in unknown.parameters]
    constants = (constant for own in posed for constant in own.stage.trace.constants)
    for L, constant in zip(parameters, constants, strict=True):
        L.value = (constant.given or [0.0])[0]
    functions = {}
    for term, unknown in zip(terms, map(copy, unknowns), strict=True):
        unknown.lifted = False  # so that any derivative has a value, asked for or not
        functions[term.name] = function_of(unknown)
    return StageOne(problem, functions, parameters, fitted, variables, total / loss_unit)


@dataclass(frozen=True)
class _Term:
    """`design` gives its values at the user's rows, and `ties` the differences that break ties."""

    stage: Stage
    basis: Basis
    design: sparse.csr_array
    ties: sparse.csr_array
    centred: bool

    @staticmethod
    def of(term: Placed, rows: Rows, alone: bool) -> "_Term":
        X, unit = rows.given.X, Scale(alone * rows.scale.origin, rows.scale.unit)
        several = term.shape.joint or len(term.positions) > 1
        stage, basis, design, ties = (_surface if several else _curve)(term, rows, unit)
        found = stage.trace
        if found.choices or term.lenient or (found.roughness and found.roughness.order is None):
            raise ShapeError(
                f"{term.shape!r} chooses among several convex problems, so it has no one stage "
                "one. Give one class of a union, Smooth(k) for Auto(), or unshrunken levels."
            )
        if term.by:
            design = sparse.diags_array(term.by(X.values[term.by.position])) @ design
        free = found.level is None or (found.level.one_sided and found.level.alone)
        return _Term(stage, basis, design, ties, free and not (alone or term.by))


def _curve(term: Placed, rows: Rows, unit: Scale) -> tuple[Stage, Basis, Any, Any]:
    (j,), X = term.positions, rows.given.X
    if isinstance(term.shape, Categorical):
        units = Units(Scale.of_range(X.values[j]), unit, X.columns[j])
        u = np.union1d(units.x.standard(X.values[j]), [1.0])
        found, basis, ties = (
            trace(term.shape, u, units),
            Spline(u, 1),
            sparse.csr_array((1, len(u))),
        )
        stage = Stage(found, units, found.L_units(u, units), rows.loss)
    else:
        axis, stage = Axis.along(rows, j).stage(term.shape, unit)
        sample = axis.sample.pooled()
        basis = stage.trace.basis(sample.x, stage.units, np.inf)
        stiffness = basis.stiffness(sample) * (not basis.interpolates(sample.x))
        ties = sparse.diags_array(np.sqrt(stiffness)) @ basis.differences(1, divided=False)
    return stage, basis, basis.design(stage.units.x.standard(X.values[j])), ties


def _surface(term: Placed, rows: Rows, unit: Scale) -> tuple[Stage, Basis, Any, Any]:
    cloud = Cloud.of(rows, term.positions, unit)
    stage = pose(
        trace(term.shape, cloud.x, cloud.frame), cloud.frame, cloud.x, rows.loss, "clarabel"
    )
    u = cloud.frame.standard(np.column_stack([rows.given.X.values[j] for j in term.positions]))
    if stage.lattice:
        return stage, stage.lattice, stage.lattice.design(u), lattice_ties(stage.lattice, cloud.x)
    design = sparse.eye_array(len(cloud.x), format="csr")[KDTree(cloud.x).query(u)[1]]
    return stage, Scattered(cloud.x), design, sparse.csr_array((1, len(cloud.x)))
