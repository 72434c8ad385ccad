"""The additive models."""

from typing import Any

from decomp.data.tables import Data
from decomp.models.base import Model
from decomp.settings import Settings


def fit_additive(shape: Any, data: Data, settings: Settings) -> Model:
    raise NotImplementedError("Only one covariate is supported so far.")
