"""Additive models: an intercept plus a function of each column."""

from decomp.data.tables import Data
from decomp.models.additive.default import fit_default
from decomp.models.additive.explicit import fit_sum
from decomp.models.additive.model import AdditiveModel, Term
from decomp.settings import Settings
from decomp.shapes.sums import Additive

__all__ = ["AdditiveModel", "Term", "fit_additive"]


def fit_additive(shape: Additive | None, data: Data, settings: Settings) -> AdditiveModel:
    return fit_default(data, settings) if shape is None else fit_sum(shape, data, settings)
