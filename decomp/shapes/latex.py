"""Pieces of LaTeX for showing a class in a notebook."""

import re
from typing import Any


def text(value: Any) -> str:
    """A user's name or value as inert text: whatever LaTeX or HTML would act on is spelled out."""
    parts = re.split(r"([^A-Za-z0-9 .,:()=+-])", str(value))
    return "".join(
        rf"\unicode{{{ord(part)}}}" if at % 2 else rf"\text{{{part}}}"
        for at, part in enumerate(parts)
        if part
    )


def derivative(f: str, k: int) -> str:
    return f + ("'" * k if k <= 3 else f"^{{({k})}}")
