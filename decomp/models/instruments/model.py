"""A fit with instruments, and what its first stage showed."""

from dataclasses import dataclass
from typing import Any

from decomp.arrays import Index
from decomp.models.instruments.first_stage import WEAK, Strength
from decomp.models.instruments.space import Space
from decomp.models.wrapped import Wrapped


@dataclass(frozen=True)
class InstrumentedModel(Wrapped):
    """It names the `excluded` instruments and `exogenous` columns, and keeps its `rows`."""

    strength: Strength
    excluded: list[str]
    exogenous: list[str]
    rows: Index
    space: Space

    def facts(self) -> dict[str, Any]:
        strength, facts = self.strength, self.inner.facts()
        verdict = "weak instruments: under {:g}" if strength.weak else "{:g} or more is enough"
        if self.excluded:
            facts["instruments"] = f"{', '.join(self.excluded)} ({strength.functions} in the basis)"
        if self.exogenous:
            facts["exogenous"] = ", ".join(self.exogenous)
        facts["first-stage F"] = f"{strength.F:.4g} ({verdict.format(WEAK)})"
        facts["first-stage R²"] = strength.explained
        if strength.functions == 1:
            facts["identified"] = "a level and a slope only; any bend comes from the class"
        return facts
