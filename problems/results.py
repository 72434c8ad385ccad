"""Where the commands write."""

from pathlib import Path


def result_path(name: str) -> Path:
    """The path of `name` under results/ in the working directory, which is made if need be."""
    folder = Path("results")
    folder.mkdir(exist_ok=True)
    return folder / name
