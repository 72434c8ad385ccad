"""Run the manual's examples, and save their pictures and output: python docs/draw_figures.py [PAGE ...]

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
from matplotlib.figure import Figure
from PIL import Image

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


def refresh(page: Path) -> None:
    namespace = {"__name__": "__main__"}

    def run(example: re.Match) -> str:
        with contextlib.redirect_stdout(io.StringIO()) as printed:
            exec(compile(example["code"], page.name, "exec"), namespace)
        if example["picture"]:
            save(namespace.pop("figure"), page.parent / example["path"])
        lines = "".join(line.rstrip() + "\n" for line in printed.getvalue().splitlines())
        output = f"\n```text\n{lines}```\n" if example["output"] else ""
        return example["block"] + output + (example["picture"] or "")

    with tempfile.TemporaryDirectory() as scratch, contextlib.chdir(scratch):
        page.write_text(EXAMPLE.sub(run, page.read_text("utf-8")), "utf-8")


if __name__ == "__main__":
    for page in [Path(name).resolve() for name in sys.argv[1:]] or sorted(DOCS.rglob("*.md")):
        refresh(page)
