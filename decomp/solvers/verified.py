"""Solving a cvxpy problem without taking the solver's word for it."""

import threading
import warnings
from collections.abc import Iterator, Sequence
from concurrent.futures import ThreadPoolExecutor
from dataclasses import replace
from itertools import pairwise
from types import SimpleNamespace
from typing import Any

import clarabel
import cvxpy as cp
import numpy as np
import osqp
from cvxpy.reductions.solvers.conic_solvers.clarabel_conif import dims_to_solver_cones
from scipy import sparse

from decomp.arrays import Array, Index
from decomp.errors import EmptyClassError, ShapeError, SolverError
from decomp.shapes.base import CVXPY_LOCK
from decomp.solvers.conic import Cones, Conic, balance, rescaled
from decomp.solvers.dense_cones import solve_dense_cones, suits

# OSQP swaps the process's Ctrl-C handler for a solve; two at once would never put it back.
_OSQP_LOCK = threading.Lock()

_NOT_FINITE = "The class's constraints are not finite on these x; does it divide by an x of 0?"
_LONG = 5000  # rows from which a solve is long enough to be worth interrupting
# On tight clusters of x, the linear solves converge too slowly for Clarabel's own rule to go on.
_PATIENT = {
    "iterative_refinement_max_iter": 100,
    "iterative_refinement_stop_ratio": 1.01,
    "iterative_refinement_reltol": 1e-16,
    "iterative_refinement_abstol": 1e-16,
}
_CLARABEL_ATTEMPTS: tuple[dict[str, Any], ...] = (
    {"static_regularization_constant": 1e-10},
    {"static_regularization_constant": 1e-12, "equilibrate_enable": False},
    {"max_step_fraction": 0.9, "iterative_refinement_max_iter": 30},
    _PATIENT | {"equilibrate_enable": False},
    _PATIENT | {"static_regularization_constant": 1e-9},
)


def solve_in_place(
    problem: cp.Problem, variables: Sequence[cp.Variable], weight: float, solver: str
) -> None:
    """Solve as cvxpy would, but verified. `weight` times the objective must be of a fair size."""
    conic, places = compiled(problem, variables)
    weighted = replace(conic, P=weight * conic.P, q=weight * conic.q)
    x, z = solve_conic(weighted, np.concatenate(places), solver)
    value = x @ (conic.P @ x / 2 + conic.q)
    found = SimpleNamespace(
        status="Solved", x=x, z=z / weight, obj_val=value, solve_time=None, iterations=None
    )
    with CVXPY_LOCK:
        problem.unpack_results(found, *problem.get_problem_data(cp.CLARABEL, solver_opts={})[1:])


def solve_conic(
    problem: Conic, standard: Index, solver: str = "auto", polish: bool = True, rough: bool = False
) -> tuple[Array, Array]:
    """The optimal point and its multipliers. The entries at `standard` must be of order 1.

    Rows and other variables are rescaled, and an answer is returned only if it meets the optimality
    conditions. A named solver falls back on Clarabel. `polish` spends one more factorisation on the
    last digits. A `rough` answer is only for ranking candidates, so three digits fewer will do.
    """
    conic, unit, price = _scaled(problem, standard)
    linear = conic.linear_rows == len(conic.b)
    if solver == "osqp" and not linear:
        raise SolverError("OSQP takes only linear constraints; use solver='clarabel'.")
    statuses, allowed = [], 1e3 if rough else 1
    for status, x, s, z in _attempts(conic, solver, 1e-8 if rough else 1e-11):
        if "PrimalInfeasible" in status and conic.refutes(z):
            raise EmptyClassError(
                "The class is empty: no function on the range of x meets all of its constraints. "
                "Drop or loosen one of them."
            )
        points = [(x, s, z)]
        if linear and np.isfinite(x).all() and (polish or conic.kkt_residual(x, s, z) > allowed):
            points.append(conic.polished(x, s, z))
        residuals = [conic.kkt_residual(*point) for point in points]
        if min(residuals) <= allowed:
            x, _, z = points[-1 if residuals[-1] < 1e-2 else int(np.argmin(residuals))]
            return x * unit, z * price
        statuses.append(status)
    raise SolverError(
        f"No solution passed verification (solver statuses: {', '.join(statuses)}). Try a lower "
        "order, a smaller L, or a transform that spreads x more evenly, such as a logarithm. In "
        "your own class, prefer f.derivative(m) to repeated differences of f.values."
    )


def compiled(problem: cp.Problem, variables: Sequence[cp.Variable]) -> tuple[Conic, list[Index]]:
    """The problem as arrays, and each variable's place. cvxpy keeps its work for the next call."""
    with CVXPY_LOCK:
        data = _problem_data(problem)
    A, size = sparse.csc_array(data["A"]), len(data["c"])
    if not np.isfinite(A.data).all() or not (data["b"] > -np.inf).all():
        raise ShapeError(_NOT_FINITE)
    P = sparse.csc_array(data.get("P", (size, size)))
    offsets = data[cp.settings.PARAM_PROB].var_id_to_col
    places = [offsets[v.id] + np.arange(v.size) for v in variables]
    return Conic(P, data["c"], A, data["b"], Cones.of(data["dims"])), places


def _problem_data(problem: cp.Problem) -> dict[str, Any]:
    try:
        return problem.get_problem_data(cp.CLARABEL, enforce_dpp=True)[0]
    except cp.error.DCPError as error:
        at = [j + 1 for j, c in enumerate(problem.constraints) if not c.is_dcp()]
        raise ShapeError(
            f"{f'Constraint {at[0]} of the class' if at else 'The loss or the penalty'} is not "
            "convex by cvxpy's rules (DCP). A constraint must read convex <= concave, or affine == "
            "affine, and a penalty's weight must not be signed."
        ) from error
    except cp.error.DPPError as error:
        raise ShapeError(
            "The class is not DPP, so cvxpy would compile it again for every L. Do not multiply "
            "a Parameter by another, or by an expression that holds one; use plain numbers."
        ) from error
    except cp.error.SolverError as error:
        raise ShapeError("The class is not convex: it has integer variables.") from error
    except ValueError as error:
        raise ShapeError(f"cvxpy says: {error}. {_NOT_FINITE}") from error


def _scaled(problem: Conic, standard: Index) -> tuple[Conic, Array, Array]:
    """The problem in well-scaled variables, their units, and the units of its multipliers."""
    dims, known, b = problem.dims, np.zeros(len(problem.q), bool), problem.b
    known[standard] = True
    rows, columns = balance(problem.A, known, dims)
    equal, unequal = slice(dims.zero), slice(dims.zero, dims.zero + dims.nonneg)
    if (unbounded := np.isinf(b)).any():  # such a row becomes 0 <= 1
        if unbounded.sum() > unbounded[unequal].sum():
            raise ShapeError(_NOT_FINITE)
        rows[unbounded], b = 0.0, np.where(unbounded, 0.0, b)
    # Constraints may push f far from y, or lie so far off that they swamp the rest.
    forced = np.append(np.abs(rows * b)[equal], -(rows * b)[unequal]).max(initial=0.0)
    size = max(forced / 10, 1.0)
    rows[unequal] /= np.maximum((rows * b)[unequal] / (100 * size), 1.0)
    P, A = rescaled(problem.P, columns, columns), rescaled(problem.A, rows, columns)
    shrink = size if P.nnz else 1.0
    conic = Conic(P, problem.q * columns / shrink, A, b * rows / size + unbounded, dims)
    return conic, columns * size, rows * shrink


def _attempts(
    conic: Conic, solver: str, tolerance: float
) -> Iterator[tuple[str, Array, Array, Array]]:
    """Each solver's status, point, slacks and multipliers, for as long as more are wanted."""
    upper = sparse.triu(conic.P, format="csc")
    if solver == "osqp":
        low = np.where(np.arange(len(conic.b)) < conic.dims.zero, conic.b, -np.inf)
        model = osqp.OSQP()
        model.setup(
            sparse.csc_matrix(upper), conic.q, sparse.csc_matrix(conic.A), low, conic.b,
            verbose=False, eps_abs=1e-8, eps_rel=1e-8, max_iter=20_000, adaptive_rho_interval=50,
        )  # fmt: skip
        with _OSQP_LOCK:
            result = model.solve(raise_error=False)
        if result.info.status_val == osqp.SolverStatus.OSQP_SIGINT:
            raise KeyboardInterrupt
        yield f"OSQP {result.info.status}", result.x, conic.slack(result.x), result.y
    elif solver not in ("auto", "clarabel") and conic.dims.is_quadratic:
        yield from _named(conic, solver)
    elif solver == "auto" and suits(conic) and (point := solve_dense_cones(conic)):
        yield "dense interior point", *point
    cones = dims_to_solver_cones(conic.dims)
    for options in _CLARABEL_ATTEMPTS:
        settings = clarabel.DefaultSettings()
        chosen = {"verbose": False, "direct_solve_method": "qdldl", **options}
        chosen |= dict.fromkeys(["tol_gap_abs", "tol_gap_rel", "tol_feas"], tolerance)
        for name, value in chosen.items():
            setattr(settings, name, value)
        model = clarabel.DefaultSolver(upper, conic.q, conic.A, conic.b, cones, settings)
        found = _interruptibly(model) if len(conic.b) > _LONG else model.solve()
        yield str(found.status), np.array(found.x), np.array(found.s), np.array(found.z)


def _named(conic: Conic, solver: str) -> Iterator[tuple[str, Array, Array, Array]]:
    """Any solver that cvxpy knows, on the scaled problem."""
    dims = conic.dims
    with CVXPY_LOCK, warnings.catch_warnings():
        warnings.simplefilter("ignore")  # of inaccuracy, which is judged here
        x = cp.Variable(len(conic.q))
        ends = np.cumsum([0, dims.zero, dims.nonneg, *dims.soc])
        slacks = [
            (j, conic.b[a:b] - conic.A[a:b] @ x) for j, (a, b) in enumerate(pairwise(ends)) if b > a
        ]
        cones = [
            -s == 0 if j == 0 else s >= 0 if j == 1 else cp.SOC(s[0], s[1:]) for j, s in slacks
        ]
        cost = conic.q @ x + (cp.quad_form(x, conic.P, assume_PSD=True) / 2 if conic.P.nnz else 0)
        problem = cp.Problem(cp.Minimize(cost), cones)
        try:
            problem.solve(solver=solver.upper())
        except cp.error.SolverError as error:
            if "failed" not in str(error):
                raise SolverError(f"cvxpy says: {error} Use solver='clarabel'.") from error
    if x.value is not None:
        z = np.concatenate([[], *(np.ravel(v.value) for c in cones for v in c.dual_variables)])
        point = np.asarray(x.value)
        yield f"{solver} {problem.status}", point, conic.slack(point), z


def _interruptibly(model: Any) -> Any:
    """Clarabel ignores Ctrl-C, so it runs on another thread, and is told to stop."""
    stop = threading.Event()
    model.set_termination_callback(lambda _: stop.is_set())
    with ThreadPoolExecutor(1) as pool:
        try:
            return pool.submit(model.solve).result()
        finally:
            stop.set()
