"""Function classes, each defined by its cvxpy constraints."""
