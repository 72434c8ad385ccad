"""The manual as a site: sphinx-build -W docs site"""

import tomllib
from pathlib import Path
from typing import Any

project = "decomp"
release = tomllib.loads((Path(__file__).parents[1] / "pyproject.toml").read_text())["project"][
    "version"
]

extensions = ["myst_parser", "sphinx.ext.autodoc", "sphinx.ext.napoleon"]
myst_enable_extensions = ["dollarmath"]
myst_heading_anchors = 3

autodoc_member_order = "bysource"
autodoc_typehints = "none"
napoleon_google_docstring = False
napoleon_use_ivar = True
napoleon_use_rtype = False
default_role = "literal"
strip_signature_backslash = True  # or `L_` loses its underscore
smartquotes = False  # options are written as "auto"

html_theme = "furo"
html_title = f"decomp {release}"
html_show_copyright = False


def is_foreign(app: Any, what: str, name: str, member: Any, skip: bool, options: Any) -> bool:
    """Leave out the methods that scikit-learn adds, whose docstrings link into its own site."""
    return skip or (getattr(member, "__module__", None) or "").startswith("sklearn")


def setup(app: Any) -> None:
    app.connect("autodoc-skip-member", is_foreign)
