"""Run each notebook, and after it the code of its worked answers. No file is changed.

python notebooks/check_answers.py [NOTEBOOK ...]
"""

import re
import sys
from pathlib import Path

import nbformat
from nbclient import NotebookClient

FOLDER = Path(__file__).parent


def answers(notebook):
    """The code that is folded away in a notebook's text."""
    folded = (cell.source for cell in notebook.cells if "<details>" in cell.source)
    return [code for text in folded for code in re.findall(r"```python\n(.*?)```", text, re.S)]


if __name__ == "__main__":
    for path in sys.argv[1:] or sorted(FOLDER.glob("*.ipynb")):
        notebook = nbformat.read(path, as_version=4)
        cells = [nbformat.v4.new_code_cell(code) for code in answers(notebook)]
        notebook.cells += cells
        NotebookClient(notebook, timeout=60).execute(cwd=FOLDER)
        print(f"{Path(path).name}: ran, with {len(cells)} answers")
