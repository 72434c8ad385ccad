"""Candidates of one covariate, combined by their held-out predictions."""

from decomp.models.aggregate.fit import fit_aggregate
from decomp.models.aggregate.model import AggregateModel

__all__ = ["AggregateModel", "fit_aggregate"]
