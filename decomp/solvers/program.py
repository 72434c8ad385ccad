"""The one assembler of stage one for cvxpy's solvers, for any shapes on any bases."""

from collections.abc import Callable, Sequence
from typing import Any

import cvxpy as cp
import numpy as np
from scipy import sparse
from scipy.sparse.linalg import lsqr

from decomp.arrays import Array
from decomp.bases.spline import Spline
from decomp.errors import SolverError
from decomp.shapes.base import CVXPY_LOCK
from decomp.shapes.trace import Trace
from decomp.shapes.unknown import Basis
from decomp.solvers.base import Stage
from decomp.solvers.branching import Branches, Found
from decomp.solvers.conic import Cones, Conic
from decomp.solvers.linear import solve_dense, solve_generating
from decomp.solvers.parts import Part
from decomp.solvers.verified import compiled, solve_conic

# From the parts' coefficients: what to minimise, or that and a list of further constraints.
Objective = Callable[[list[cp.Variable]], Any]

_MOST_DENSE = 500  # coefficients: DAQP's time grows as their cube
_FEWEST_BANDED = 60  # below which DAQP is as quick, and gives every digit
_RESCALINGS = 3


class Program:
    """Minimises an objective plus ``n`` times the parts' penalties, under their constraints.

    Coefficients, objectives and penalties are in standard units. Each of `Ls` has a part's
    constants in the USER's units, as everywhere. `n` is the total weight of the rows, by which the
    objective exceeds a mean loss; it is needed only if a penalty counts. A `rough` answer is for
    ranking candidates. Any other is checked against the declared constraints in the user's units.
    `name` says which solver gave the last answer.
    """

    def __init__(self, parts: Sequence[tuple[Stage, Basis]], solver: str = "auto") -> None:
        self.parts: list[Part] = []
        for stage, basis in parts:
            part = Part.shared(stage, basis)
            self.parts.append(Part(stage, basis) if part in self.parts else part)
        self.solver = solver.lower()
        self.name = self._conic_name = (
            "Clarabel"
            if self.solver in ("auto", "clarabel")
            else f"{solver.upper()}, then Clarabel if needed"
        )
        self._posed: tuple[Any, cp.Problem, list[cp.Variable]] | None = None
        self._equations: tuple[Any, Any, Any] = None, None, None
        self._binding = np.empty(0, np.intp)
        self._union: tuple[int, Branches, dict[Trace, Program]] | None = None
        for j, (stage, basis) in enumerate(parts):
            if stage.trace.choices:
                x = basis.breaks if isinstance(basis, Spline) else basis.nodes
                self._union = j, Branches(stage, x), {}

    def solve_quadratic(
        self,
        H: Any,
        b: Array,
        Ls: Sequence[Array],
        maps: Sequence[Any] | None = None,
        constraints_only: bool = False,
        n: float | None = None,
        rough: bool = False,
    ) -> Array:
        """The beta that minimises beta'H beta - 2 b'beta, if part j is ``maps[j] @ beta``.

        By default the parts' coefficients lead beta, in order. With `constraints_only` the declared
        penalties are left out. Matrices are dense or sparse.
        """
        weight = 0.0 if constraints_only else self._weight(n)
        Ms = self._leading(len(b)) if maps is None else list(maps)
        if self._union:

            def branch(program: Program) -> Found:
                beta = program.solve_quadratic(H, b, Ls, maps, constraints_only, n, rough)
                found = [beta if M is None else M @ beta for M in Ms]
                return beta @ (H @ beta - 2 * b) + program._penalty(weight, Ls, found), beta

            return self._best(branch, rough)
        budgets = any(
            p.stage.trace.variation and p.stage.trace.variation.budget for p in self.parts
        )
        small = len(b) <= _MOST_DENSE // (1 + sparse.issparse(H))  # Clarabel gains from sparsity
        plain, first = self.solver == "auto" and not (weight or budgets), self.parts[0]
        if plain and Ms[0] is None and first.stage.trace.paired and first.rows:
            self.name = "Clarabel with constraint generation"
            c, self._binding = solve_generating(H, b, first.rows, Ls[0], self._binding, rough)
            return c
        if plain and small:
            rows = [part.rows for part in self.parts]
            if all(rows):
                dense = H.toarray() if sparse.issparse(H) else H
                beta = solve_dense(dense, b, list(zip(filter(None, rows), Ls, Ms, strict=True)))
                if beta is not None:
                    self.name = "DAQP"
                    return beta

        def solve() -> tuple[Array, list[Array]]:
            beta = self._solve_lifted(H, b, Ls, Ms, weight, rough)
            return beta, [beta if M is None else M @ beta for M in Ms]

        return self._checked(solve, Ls, not rough)

    def solve_banded(self, G: Array, b: Array, L: Array, n: float, rough: bool = False) -> Array:
        """`solve_quadratic` for one spline, where ``G[i, d]`` is the entry (i, i + d) of H."""
        (part,) = self.parts
        stage, variation = part.stage, part.stage.trace.variation
        if (
            self.solver == "auto"
            and (variation or len(b) >= _FEWEST_BANDED)
            and not stage.trace.paired
            and part.banded
        ):
            c = part.banded.solve(self._factored(G, b), L, rough, *stage.variation(L, n))
            if c is not None and (rough or not part.broken(L, c)):
                self.name = "banded interior point"
                return c
        offsets = range(1 - G.shape[1], G.shape[1])
        H = sparse.diags_array([G[: len(b) - abs(d), abs(d)] for d in offsets], offsets=offsets)
        return self.solve_quadratic(H, b, [L], n=n, rough=rough)

    def solve(
        self,
        objective: Objective,
        Ls: Sequence[Array],
        constraints_only: bool = False,
        n: float | None = None,
        rough: bool = False,
    ) -> list[Array]:
        """Each part's coefficients. The objective's own variables get their values too.

        Those should be of order 1. The problem is compiled again only for another objective.
        """
        weight = 0.0 if constraints_only else self._weight(n)
        if self._union:

            def branch(program: Program) -> Found:
                found = program.solve(objective, Ls, constraints_only, n, rough)
                assert program._posed is not None
                _, problem, variables = program._posed
                return float(problem.objective.expr.value), (
                    found,
                    [(v, v.value) for v in variables],
                )

            with CVXPY_LOCK:  # the objective's value is read from shared variables
                best, values = self._best(branch, rough)
            for variable, value in values:
                variable.save_value(value)
            return best

        def solve() -> tuple[list[Array], list[Array]]:
            with CVXPY_LOCK:
                if not self._posed or self._posed[0] != (objective, weight, *self.parts):
                    self._posed = (objective, weight, *self.parts), *self.pose(objective, weight)
                _, problem, variables = self._posed
                for part, L in zip(self.parts, Ls, strict=True):
                    part.declared(True).assign(L)
                conic, places = compiled(problem, variables)
            x = solve_conic(conic, np.concatenate(places), self.solver, not rough, rough)[0]
            with CVXPY_LOCK:
                for variable, at in zip(variables, places, strict=True):
                    variable.save_value(x[at].reshape(variable.shape, order="F"))
                unknowns = [part.declared(True).unknown for part in self.parts]
                found = [
                    u.coefficients([np.asarray(v.value) for v in u.variables]) for u in unknowns
                ]
            return found, found

        return self._checked(solve, Ls, not rough)

    def pose(self, objective: Objective, weight: float) -> tuple[cp.Problem, list[cp.Variable]]:
        """The cvxpy problem with this weight on the penalties, and its variables of order 1."""
        unknowns = [part.declared(True).unknown for part in self.parts]
        built = objective([unknown.c for unknown in unknowns])
        cost, further = built if isinstance(built, tuple) else (built, [])
        own = [v for tree in (cost, *further) for v in tree.variables()]
        constraints = []
        for part, unknown in zip(self.parts, unknowns, strict=True):
            declared, penalty = part.expressions
            constraints += declared
            cost = cost + weight * penalty if weight and penalty is not None else cost
            own += unknown.variables
        problem = cp.Problem(cp.Minimize(cost), constraints + list(further))
        return problem, list({variable.id: variable for variable in own}.values())

    def _factored(self, G: Array, b: Array) -> Any:
        if self._equations[0] is not G or self._equations[1] is not b:
            assert self.parts[0].banded is not None
            self._equations = G, b, self.parts[0].banded.factored(G, b)
        return self._equations[2]

    def _best(self, solve: Callable[["Program"], Found], rough: bool) -> Any:
        """The best answer over the branches of one union. Their programs deal with any other."""
        assert self._union is not None
        j, branches, programs = self._union

        def branch(stage: Stage) -> Found:
            if stage.trace not in programs:
                parts = [(part.stage, part.basis) for part in self.parts]
                parts[j] = stage, parts[j][1]
                programs[stage.trace] = Program(parts, self.solver)
            found = solve(programs[stage.trace])
            self.name = f"{programs[stage.trace].name}, in the best branch"
            return found

        return branches.best(branch, rough)

    def _penalty(self, weight: float, Ls: Sequence[Array], found: Sequence[Array]) -> float:
        each = zip(self.parts, Ls, found, strict=True)
        return weight and weight * sum(part.penalty(L, c) for part, L, c in each)

    def _weight(self, n: float | None) -> float:
        if not any(part.stage.trace.penalised for part in self.parts):
            return 0.0
        if n is None:
            raise TypeError("A program with a penalty needs n, the total weight of its rows.")
        return n

    def _leading(self, size: int) -> list[Any]:
        sizes = [part.basis.size for part in self.parts]
        if sizes == [size]:
            return [None]
        starts = np.cumsum([0, *sizes])
        return [sparse.eye_array(m, size, k=starts[j], format="csr") for j, m in enumerate(sizes)]

    def _checked(
        self, solve: Callable[[], tuple[Any, list[Array]]], Ls: Sequence[Array], check: bool
    ) -> Any:
        """A broken budget means that the fit is far from typical, so scale to it and try again."""
        self.name = self._conic_name
        for _ in range(_RESCALINGS):
            answer, found = solve()
            each = list(zip(self.parts, Ls, found, strict=True))
            faults = [part.broken(L, c) if check else None for part, L, c in each]
            if not any(faults):
                return answer
            self.parts = [Part(part.stage, part.basis, (c, L)) for part, L, c in each]
        raise SolverError(
            f"No solution passed verification: {next(filter(None, faults))}, in your units. Prefer "
            "f.derivative, f.norm and f.variation to differences of f.values."
        )

    def _solve_lifted(
        self, H: Any, b: Array, Ls: Sequence[Array], Ms: Sequence[Any], weight: float, rough: bool
    ) -> Array:
        """The variables are beta, and then all that each part has besides its coefficients."""
        pieces = [part.conic(L, weight > 0) for part, L in zip(self.parts, Ls, strict=True)]
        size = len(b) + sum(len(conic.q) - len(places[0]) for conic, places in pieces)
        P = sparse.block_diag([2 * sparse.csc_array(H), sparse.csc_array((size - len(b),) * 2)])
        q, start = np.append(-2 * b, np.zeros(size - len(b))), len(b)
        standard, rows, spreads = [np.arange(len(b))], [], []
        for (conic, places), M in zip(pieces, Ms, strict=True):
            M = sparse.eye_array(len(b), format="coo") if M is None else sparse.coo_array(M)
            rest = np.delete(np.arange(len(conic.q)), places[0])
            columns = start + np.arange(len(rest))
            at = np.append(places[0][M.row], rest), np.append(M.col, columns)
            S = sparse.csr_array((np.append(M.data, np.ones(len(rest))), at), (len(conic.q), size))
            standard += [columns[np.searchsorted(rest, place)] for place in places[1:]]
            if weight:
                P, q = P + weight * (S.T @ conic.P @ S), q + weight * (conic.q @ S)
            rows.append(conic.A @ S)
            spreads.append(S)
            start += len(rest)
        order = np.argsort(np.concatenate([conic.dims.kinds for conic, _ in pieces]), kind="stable")
        A = sparse.vstack(rows, format="csr")[order].tocsc()
        limits = np.concatenate([conic.b for conic, _ in pieces])[order]
        whole = Conic(P.tocsc(), q, A, limits, sum((conic.dims for conic, _ in pieces), Cones()))
        x = solve_conic(whole, np.concatenate(standard), self.solver, not rough, rough)[0]
        beta = x[: len(b)]
        for part, (_, places), S, M in zip(self.parts, pieces, spreads, Ms, strict=True):
            if part.stage.trace.budgeted and len(places) > 1:
                own = S @ x
                c = part.declared(True).unknown.coefficients([own[at] for at in places])
                beta = c if M is None else beta + lsqr(M, c - M @ beta, atol=1e-12, btol=1e-12)[0]
        return beta
