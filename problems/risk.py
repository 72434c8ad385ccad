"""The squared error and the risk of `decomp.studies`, with the peers' results cached."""

from functools import partial

from decomp import studies
from problems.cache import cached

squared_error = partial(cached, studies.squared_error)
risk = partial(studies.risk, error=squared_error)
