"""A fit's summary, for a terminal or a notebook."""

from dataclasses import dataclass
from html import escape
from typing import Any

import pandas as pd


@dataclass(frozen=True, repr=False)
class Summary:
    """Labelled `facts`, and a table of `parts` if the model has terms or candidates.

    `coefficients` has its slopes and contrasts, if there are any.
    """

    facts: dict[str, Any]
    parts: pd.DataFrame | None = None
    coefficients: pd.DataFrame | None = None

    def __repr__(self) -> str:
        width = max(map(len, self.facts))
        lines = [f"{label:<{width}}  {_shown(value)}" for label, value in self.facts.items()]
        for table in self._tables():
            lines += ["", table.to_string(index=False, float_format=_shown, na_rep="")]
        return "\n".join(lines)

    def _repr_html_(self) -> str:
        cell = '<{0} style="text-align: left">{1}</{0}>'.format
        rows = (
            f"<tr>{cell('th', escape(label))}{cell('td', escape(_shown(value)))}</tr>"
            for label, value in self.facts.items()
        )
        html = f"<table>{''.join(rows)}</table>"
        for table in self._tables():
            html += table.to_html(index=False, float_format=_shown, na_rep="", border=0)
        # These classes keep a notebook from reading dollar signs in names as maths.
        return f'<div class="tex2jax_ignore mathjax_ignore">{html}</div>'

    def _tables(self) -> list[pd.DataFrame]:
        tables = [] if self.parts is None else [self.parts]
        if self.coefficients is not None and len(self.coefficients):
            tables.append(self.coefficients.rename_axis("coefficient").reset_index())
        return [
            table.assign(p_value=table["p_value"].map(_p_value)) if "p_value" in table else table
            for table in tables
        ]


def _p_value(p: float) -> str:
    return "" if pd.isna(p) else "<1e-16" if p < 1e-16 else f"{p:.3g}"


def _shown(value: Any) -> str:
    return f"{value:.4g}" if isinstance(value, float) else str(value)
