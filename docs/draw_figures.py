"""Save the pictures and output of the manual's examples: python docs/draw_figures.py [PAGE ...]

A text block that follows a Python block is what that block prints. A picture that follows either is
the block's `figure`.
"""

import contextlib
import io
import re
import sys
import tempfile
from pathlib import Path

import matplotlib.pyplot as plt
import numpy as np
from gallery_examples import CURVES, SURFACES, example
from matplotlib.figure import Figure
from PIL import Image

from decomp import ShapeRegressor

DOCS = Path(__file__).resolve().parent
EXAMPLE = re.compile(
    r"^(?P<block>```python\n(?P<code>.*?)^```\n)"
    r"(?P<output>\n```text\n.*?^```\n)?"
    r"(?P<picture>\n!\[[^\]]*\]\((?P<path>[^)]*)\)\n)?",
    re.M | re.S,
)


def save(figure: Figure, path: Path) -> None:
    """With a palette, which makes the file a third of the size."""
    figure.savefig(image := io.BytesIO(), dpi=90)
    Image.open(image).convert("RGB").quantize(255, Image.Quantize.MAXCOVERAGE).save(path)
    plt.close("all")


def gallery() -> Figure:
    figure, axes = plt.subplots(5, 4, figsize=(11, 10.5), layout="constrained")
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
    return figure


def refresh(page: Path) -> None:
    namespace = {"__name__": "__main__"}

    def run(found: re.Match) -> str:
        with contextlib.redirect_stdout(io.StringIO()) as printed:
            exec(compile(found["code"], page.name, "exec"), namespace)
        if found["picture"]:
            save(namespace.pop("figure"), page.parent / found["path"])
        lines = "".join(line.rstrip() + "\n" for line in printed.getvalue().splitlines())
        output = f"\n```text\n{lines}```\n" if found["output"] else ""
        return found["block"] + output + (found["picture"] or "")

    with tempfile.TemporaryDirectory() as scratch, contextlib.chdir(scratch):
        page.write_text(EXAMPLE.sub(run, page.read_text("utf-8")), "utf-8")
    if page.name == "gallery.md":
        save(gallery(), DOCS / "figures" / "gallery.png")


if __name__ == "__main__":
    for page in [Path(name).resolve() for name in sys.argv[1:]] or sorted(DOCS.rglob("*.md")):
        refresh(page)
