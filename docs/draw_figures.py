"""Draw the README's picture, the catalogue and the gallery: python docs/draw_figures.py"""

from pathlib import Path

import matplotlib.pyplot as plt
import numpy as np
from gallery_examples import CURVES, SURFACES, example

from decomp import Bounded, C, F, Periodic, ShapeRegressor, Sigma, Through

FOLDER = Path(__file__).with_name("figures")
EXAMPLES = {
    "C(1)": (C(1), lambda x: np.tanh(8 * x - 4)),
    "C(1) & -C(2) & Through(0, 0)": (C(1) & -C(2) & Through(0, 0), lambda x: 2 * np.sqrt(x)),
    "F(1)": (F(1), lambda x: 1.5 * np.ceil(3 * x) - 4 * x),
    "F(2)": (F(2), lambda x: 2 * np.abs(np.sin(5 * x))),
    "Sigma(3)": (Sigma(3), lambda x: np.sin(8 * x)),
    "F(2) & Bounded(0, 1)": (F(2) & Bounded(0, 1), lambda x: (0.5 + np.sin(7 * x)).clip(0, 1)),
    "Sigma(2) & Periodic(0.4)": (Sigma(2) & Periodic(0.4), lambda x: np.cos(5 * np.pi * x)),
    "a peak at 0.4, by between": (
        C(1).between(None, 0.4) & -C(1).between(0.4, None),
        lambda x: 2 * np.exp(-8 * np.abs(x - 0.4)),
    ),
}

if __name__ == "__main__":
    rng = np.random.default_rng(0)
    x = rng.uniform(0, 1, 600)
    y = rng.normal(0.5 * np.cos(5 * x) + (x > 0.55), 0.12)
    ShapeRegressor(F(1)).fit(x, y).plot(interval=None).savefig(FOLDER / "idea.png", dpi=90)

    figure, axes = plt.subplots(2, 4, figsize=(12, 4.6), layout="constrained")
    x, grid = rng.uniform(0, 1, 250), np.linspace(0, 1, 1000)
    for ax, (title, (shape, truth)) in zip(axes.flat, EXAMPLES.items(), strict=True):
        y = rng.normal(truth(x), 0.2)
        ax.plot(x, y, ".", c="0.7", ms=4)
        ax.plot(grid, ShapeRegressor(shape).fit(x, y).predict(grid), lw=2)
        ax.set(title=title, xticks=[], yticks=[])
    figure.savefig(FOLDER / "classes.png", dpi=90)

    figure, axes = plt.subplots(5, 4, figsize=(12, 11.5), layout="constrained")
    for ax, title in zip(axes.flat, CURVES | SURFACES, strict=True):
        shape, x, y = example(title, 250 if title in CURVES else 600)
        model, grid = ShapeRegressor(shape).fit(x, y), np.linspace(x.min(0), x.max(0), 400)
        if title in SURFACES:
            a, b = np.meshgrid(*grid[::4].T)
            f = model.predict(np.column_stack([a.ravel(), b.ravel()]))
            ax.contourf(a, b, f.reshape(a.shape), 12, cmap="Blues")
        else:
            grid = np.unique(x) if "groups" in title else grid
            ax.plot(x, y, ".", c="0.7", ms=4)
            ax.plot(grid, model.predict(grid), "o" if "groups" in title else "-", lw=2)
        ax.set(title=title, xticks=[], yticks=[])
    figure.savefig(FOLDER / "gallery.png", dpi=80)
