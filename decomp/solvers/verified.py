"""Solving a cvxpy problem without taking the solver's word for it."""

import threading
from collections.abc import Iterator, Sequence
from concurrent.futures import ThreadPoolExecutor
from typing import Any

import clarabel
import cvxpy as cp
import numpy as np
import osqp
from cvxpy.reductions.solvers.conic_solvers.clarabel_conif import dims_to_solver_cones
from scipy import sparse

from decomp.arrays import Array
from decomp.errors import EmptyClassError, ShapeError, SolverError
from decomp.shapes.base import CVXPY_LOCK
from decomp.solvers.conic import Conic, balance, rescaled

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


def solve_verified(
    problem: cp.Problem,
    variables: Sequence[cp.Variable],
    solver: str = "auto",
    polish: bool = True,
    rough: bool = False,
) -> list[Array]:
    """The optimal values of `variables`, which must be of order 1.

    The problem is compiled once and kept by cvxpy. Its rows and other variables are rescaled, and
    an answer is returned only if it meets the optimality conditions. OSQP falls back on Clarabel.
    `polish` spends one more factorisation on the last digits. A `rough` answer is only for ranking
    candidates, so three digits fewer will do.
    """
    with CVXPY_LOCK:
        data = _compiled(problem)
    offsets = data[cp.settings.PARAM_PROB].var_id_to_col
    places = [offsets[v.id] + np.arange(v.size) for v in variables]
    standard = np.zeros(len(data["c"]), bool)
    standard[np.concatenate(places)] = True
    conic, unit = _scaled(data, standard)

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
        if linear and np.isfinite(x).all() and (polish or conic.breach(x, s, z) > allowed):
            points.append(conic.polished(x, s, z))
        breaches = [conic.breach(*point) for point in points]
        if min(breaches) <= allowed:
            best = points[-1 if breaches[-1] < 1e-2 else int(np.argmin(breaches))][0] * unit
            return [
                best[at].reshape(v.shape, order="F")
                for v, at in zip(variables, places, strict=True)
            ]
        statuses.append(status)
    raise SolverError(
        f"No solution passed verification (solver statuses: {', '.join(statuses)}). Try a lower "
        "order, a smaller L, or a transform that spreads x more evenly, such as a logarithm. In "
        "your own class, prefer f.derivative(m) to repeated differences of f.values."
    )


def _compiled(problem: cp.Problem) -> dict[str, Any]:
    try:
        return problem.get_problem_data(cp.CLARABEL, enforce_dpp=True)[0]
    except cp.error.DCPError as error:
        at = [j + 1 for j, c in enumerate(problem.constraints) if not c.is_dcp()]
        raise ShapeError(
            f"{f'Constraint {at[0]} of the class' if at else 'The loss'} is not convex by cvxpy's "
            "rules (DCP). A constraint must read convex <= concave, or affine == affine."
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


def _scaled(data: dict[str, Any], standard: np.ndarray) -> tuple[Conic, Array]:
    """The problem in well-scaled variables, and their units."""
    A, b, dims = data["A"].tocsc(), data["b"], data["dims"]
    if not (np.isfinite(A.data).all() and np.isfinite(b).all()):
        raise ShapeError(_NOT_FINITE)
    rows, columns = balance(A, standard, dims)
    equal, unequal = slice(dims.zero), slice(dims.zero, dims.zero + dims.nonneg)
    # Constraints may push f far from y, or lie so far off that they swamp the rest.
    forced = np.append(np.abs(rows * b)[equal], -(rows * b)[unequal]).max(initial=0.0)
    size = max(forced / 10, 1.0)
    rows[unequal] /= np.maximum((rows * b)[unequal] / (100 * size), 1.0)
    P = data["P"].tocsc() if "P" in data else sparse.csc_array((len(columns), len(columns)))
    P, A = rescaled(P, columns, columns), rescaled(A, rows, columns)
    q = data["c"] * columns / (size if P.nnz else 1.0)
    return Conic(P, q, A, b * rows / size, dims), columns * size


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


def _interruptibly(model: Any) -> Any:
    """Clarabel ignores Ctrl-C, so it runs on another thread, and is told to stop."""
    stop = threading.Event()
    model.set_termination_callback(lambda _: stop.is_set())
    with ThreadPoolExecutor(1) as pool:
        try:
            return pool.submit(model.solve).result()
        finally:
            stop.set()
