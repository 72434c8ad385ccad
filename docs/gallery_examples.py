"""The gallery's classes, read from the page itself, each with a function that suits it."""

import re
from pathlib import Path
from typing import Any

import numpy as np

PAGE = (Path(__file__).parent / "guides" / "gallery.md").read_text(encoding="utf-8")
BLOCKS = re.findall(r"^```python\n(.*?)^```", PAGE, re.M | re.S)[:-1]

# The class, for x in units of a and y in units of b; and the truth on [0, 1].
CURVES = {
    "total variation": ("TotalVariation()", lambda x: np.floor(4 * x) % 2 + (x > 0.6)),
    "trend filter 1": ("TrendFilter(1)", lambda x: 2 * np.abs(np.abs(4 * x - 2) - 1)),
    "trend filter 2": ("TrendFilter(2)", lambda x: np.sin(8 * x**2)),
    "trend filter 3": ("TrendFilter(3)", lambda x: np.sin(8 * x**2)),
    "Sobolev ball": ("SobolevBall()", lambda x: np.sin(7 * x)),
    "Hoelder ball": ("HoelderBall()", lambda x: 3 * np.sqrt(np.abs(x - 0.4))),
    "nearly isotonic": ("NearlyIsotonic()", lambda x: 3 * x - 0.8 * (x > 0.5)),
    "an L that varies": ("Quickening()", lambda x: np.sin(12 * x**2)),
    "unimodal": ("unimodal", lambda x: 2 * np.exp(-8 * np.abs(x - 0.4))),
    "S-shaped": ("s_shaped", lambda x: np.tanh(8 * x - 4)),
    "completely monotone": ("CompletelyMonotone()", lambda x: 2 / (1 + 8 * x)),
    "log-convex": ("LogConvex()", lambda x: np.exp(4 * (x - 0.55) ** 2)),
    "symmetric": (
        "Symmetric(a / 2) & C(1).between(None, a / 2)",
        lambda x: 2 * np.exp(-12 * (x - 0.5) ** 2),
    ),
    "Lorenz curve": ("lorenz(a, 2 * b)", lambda x: 2 * x**2.5),
    "bounded elasticity": ("Inelastic()", lambda x: 2.5 * np.minimum(x**0.7, 0.7)),
    "option price": ("call_price(3 * b / a)", lambda x: 0.3 * np.logaddexp(0, 6 - 10 * x)),
    "ordered dose groups": ("AboveControl()", lambda x: np.sin(4 * x)),
}
SURFACES = {
    "Lipschitz": ("lipschitz", lambda X: 3 * np.hypot(*(X - 0.5).T)),
    "supermodular": ("Supermodular()", lambda X: 3 * X.prod(axis=1) - 2 * X[:, 0] ** 2),
    "homogeneous": ("Homogeneous()", lambda X: 2 * np.sqrt((X + 0.5).prod(axis=1))),
}


def example(name: str, n: int, a: float = 1.0, b: float = 1.0) -> tuple[Any, Any, Any]:
    """A class, and data in unit scale. The class is for ``a * x`` and ``b * y``."""
    names: dict[str, Any] = {"a": a, "b": b}
    for block in BLOCKS:
        exec(block, names)
    rng, (code, truth) = np.random.default_rng(n), (CURVES | SURFACES)[name]
    x = np.sort(rng.random(n)) if name in CURVES else rng.random((n, 2))
    x = np.floor(8 * x) / 7 if "groups" in name else x
    y = rng.normal(truth(x), 0.2)
    return eval(code, names), x + 0.5 * (name == "homogeneous"), y
