"""Single-index models: a function of one linear combination of the columns."""

from decomp.models.single_index.model import SingleIndexModel, fit_single_index

__all__ = ["SingleIndexModel", "fit_single_index"]
