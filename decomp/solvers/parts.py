"""One shape on one basis, compiled for each kind of solver when that is first needed."""

from functools import cached_property
from typing import Any
from weakref import WeakValueDictionary

import cvxpy as cp
import numpy as np
from scipy import sparse

from decomp.arrays import Array, Index
from decomp.bases.lattice import Scattered
from decomp.bases.spline import Spline
from decomp.shapes.base import CVXPY_LOCK
from decomp.shapes.bounds import DerivativeBound, affine_sides
from decomp.shapes.declaration import Declaration
from decomp.shapes.scales import typical
from decomp.shapes.unknown import Basis, Unknown, derivative_unit
from decomp.solvers.banded import Banded
from decomp.solvers.base import Stage
from decomp.solvers.conditioning import broken, conditioned
from decomp.solvers.conic import Conic
from decomp.solvers.linear import LinearRows
from decomp.solvers.verified import compiled

_IN_USE: WeakValueDictionary[Any, "Part"] = WeakValueDictionary()


class Part:
    """Its cvxpy expressions are scaled to suit the coefficients and constants `near`."""

    def __init__(self, stage: Stage, basis: Basis, near: tuple[Array, Array] | None = None) -> None:
        self.stage, self.basis, self.near = stage, basis, near
        self._declared: dict[bool, Declaration] = {}
        self._problems: dict[bool, cp.Problem] = {}

    @staticmethod
    def shared(stage: Stage, basis: Basis) -> "Part":
        """The part that other folds are using, if they have the same basis."""
        sites = basis.knots if isinstance(basis, Spline) else basis.nodes
        key = id(stage.trace), id(stage.units), stage.loss_unit, sites.tobytes()
        with CVXPY_LOCK:
            return _IN_USE.setdefault((*key, getattr(basis, "degree", 0)), Part(stage, basis))

    def declared(self, lifted: bool) -> Declaration:
        """The declaration as the user wrote it."""
        trace = self.stage.trace
        with CVXPY_LOCK:
            if lifted not in self._declared:
                planes = isinstance(self.basis, Scattered) and bool(trace.form and trace.form.bend)
                budgeted = lifted and trace.budgeted
                unknown = Unknown(
                    self.basis, self.stage.units, lifted, budgeted, trace.aligned, planes
                )
                self._declared[lifted] = Declaration.of(trace.shape, unknown)
            return self._declared[lifted]

    @cached_property
    def expressions(self) -> tuple[list[cp.Constraint], cp.Expression | None]:
        """The lifted constraints with their links, and the penalty in standard units."""
        with CVXPY_LOCK:
            declared = self.declared(True)
            constraints, penalty = declared.constraints, declared.penalty
            if self.stage.trace.budgeted:
                c, L = self.near or (typical(declared.unknown), self.stage.L_units)
                constraints = [conditioned(own, declared, L, c) for own in constraints]
                if penalty is not None:
                    penalty = cp.sum(conditioned(penalty, declared, L, c)) / self.stage.loss_unit
            return constraints + declared.unknown.links, penalty

    def conic(self, L: Array, penalised: bool) -> tuple[Conic, list[Index]]:
        """The constraints, with the penalty or 0 to minimise, and where the variables are."""
        with CVXPY_LOCK:
            declared, (constraints, penalty) = self.declared(True), self.expressions
            if penalised not in self._problems:
                cost = np.zeros(self.basis.size) @ declared.unknown.c
                cost = cost + penalty if penalised and penalty is not None else cost
                self._problems[penalised] = cp.Problem(cp.Minimize(cost), constraints)
            declared.assign(L)
            return compiled(self._problems[penalised], declared.unknown.variables)

    def penalty(self, L: Array, c: Array) -> float:
        """Its value in standard units."""
        with CVXPY_LOCK:
            declared = self.declared(True)
            if declared.penalty is None:
                return 0.0
            return float(declared.value(declared.penalty, L, c)[0]) / self.stage.loss_unit

    def broken(self, L: Array, c: Array) -> str | None:
        """What is wrong with a fit by the declared constraints, if anything."""
        if self.stage.trace.only_bounds and not self.stage.trace.variation:
            return None  # they are the rows that the solver's answer was verified on
        with CVXPY_LOCK:
            return broken(self.declared(next(iter(self._declared), False)), L, c)

    @cached_property
    def rows(self) -> LinearRows | None:
        """The constraints, but for a budget, as rows on the coefficients, if they are such."""
        trace = self.stage.trace
        if isinstance(self.basis, Scattered) or not trace.linear:
            return None
        with CVXPY_LOCK:
            return self._bound_rows() if trace.only_bounds else self._compiled_rows()

    @cached_property
    def banded(self) -> Banded | None:
        """The whole declaration for the banded kernel, if it is such."""
        trace, variation = self.stage.trace, self.stage.trace.variation
        if not (self.rows and isinstance(self.basis, Spline)) or (
            trace.penalised and not variation
        ):
            return None
        return Banded.of(self.rows, self.basis, variation.order if variation else None)

    def _bound_rows(self) -> LinearRows:
        units = self.stage.units
        unknown = Unknown(self.basis, units, lifted=False)
        groups: dict[Any, list[DerivativeBound]] = {}
        for bound in self.stage.trace.recognised:
            groups.setdefault((bound.orders, bound.interval), []).append(bound)
        blocks = [bounds[0].rows(unknown) for bounds in groups.values()]
        counts = [block.shape[0] for block in blocks]
        A, sizes = _normalised(sparse.vstack([sparse.csr_array((0, unknown.c.size)), *blocks]))

        def limits(L: Array) -> tuple[Array, Array]:
            ends = np.zeros((2, len(groups)))
            for j, ((orders, _), bounds) in enumerate(groups.items()):
                low = max((-b.at(L) for b in bounds if b.sign > 0), default=-np.inf)
                high = min((b.at(L) for b in bounds if b.sign < 0), default=np.inf)
                origin = 0.0 if any(orders) else units.y.origin
                ends[:, j] = (np.array([low, high]) - origin) / derivative_unit(units, orders)
            low, high = np.repeat(ends, counts, axis=1) / sizes
            return low, high

        # The largest entry for order k is about 1 / (the narrowest cell * width^(k - 1)).
        orders = np.repeat([max(sum(orders), 1) for orders, _ in groups], counts)
        return LinearRows(A, limits, sizes ** (1 - 1 / orders))

    def _compiled_rows(self) -> LinearRows | None:
        declared, units = self.declared(False), self.stage.L_units
        constraints: list[cp.Constraint] = []
        for own in declared.constraints:
            if not declared.unknown.record.uses(own) and not declared.is_explicit(own):
                continue  # its stretch holds no point
            if not (sides := affine_sides(declared, own)):
                continue  # the trace found the others linear, so this is the budget
            equal = isinstance(own, cp.constraints.Equality)
            constraints += [own] if equal else [side <= 0 for side in sides]
        c = declared.unknown.c
        problem, conics = cp.Problem(cp.Minimize(np.zeros(c.size) @ c), constraints), []
        for L in [0 * units, *np.diag(units)]:
            declared.assign(L)
            conics.append(compiled(problem, [c])[0])
        at_zero = conics[0]
        if at_zero.A.shape[1] > c.size or np.isinf(at_zero.b).any():
            return None
        A, sizes = _normalised(at_zero.A)
        slopes = np.reshape([own.b - at_zero.b for own in conics[1:]], (len(units), len(sizes)))
        equalities = np.arange(len(sizes)) < at_zero.dims.zero

        def limits(L: Array) -> tuple[Array, Array]:
            high = (at_zero.b + (L / units) @ slopes) / sizes
            return np.where(equalities, high, -np.inf), high

        return LinearRows(A, limits, np.ones(len(sizes)))


def _normalised(A: Any) -> tuple[sparse.csr_array, Array]:
    """The rows divided by their largest entries, and those."""
    A = sparse.csr_array(A, copy=True)
    A.eliminate_zeros()
    counts, sizes = np.diff(A.indptr), np.ones(A.shape[0])
    if A.nnz:
        sizes[counts > 0] = np.maximum.reduceat(np.abs(A.data), A.indptr[:-1][counts > 0])
    A.data /= np.repeat(sizes, counts)
    return A, sizes
