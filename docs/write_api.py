"""Write api.md from the docstrings: python docs/write_api.py"""

import inspect
import re
from pathlib import Path
from typing import Any

import decomp

PAGE = Path(__file__).with_name("api.md")


def markdown(docstring: str) -> str:
    """A numpydoc docstring as Markdown."""
    lead, *sections = re.split(r"^(\w+)\n-{3,}\n", docstring.replace("``", "`"), flags=re.M)
    blocks = [lead.strip()]
    for title, body in zip(sections[::2], sections[1::2], strict=True):
        if title == "Examples":
            blocks.append(f"```pycon\n{body.strip()}\n```")
            continue
        entries = re.findall(r"^(\S.*)\n?((?: +.*\n?)*)", body, flags=re.M)
        items = (f"- `{name}` {' '.join(text.split())}".rstrip() for name, text in entries)
        blocks.append(f"{title}:\n\n" + "\n".join(items))
    return "\n\n".join(blocks)


def signature(name: str, item: Any) -> str:
    if isinstance(item, property):
        return name
    given = [p for p in inspect.signature(item).parameters.values() if p.name != "self"]
    return name + str(inspect.Signature([p.replace(annotation=p.empty) for p in given]))


def members(cls: type) -> dict[str, Any]:
    """Its documented methods and properties that this library defines."""
    ours = [base for base in cls.__mro__[::-1] if base.__module__.startswith("decomp")]
    return {
        name: item
        for base in ours
        for name, item in vars(base).items()
        if name[0] != "_" and (inspect.isfunction(item) or isinstance(item, property))
        if item.__doc__ and not (issubclass(cls, decomp.Loss) and name not in LOSS_METHODS)
    }


LOSS_METHODS = ("expression", "inverse_link")  # the rest is between a loss and the engines
FIRST = ["ShapeRegressor", "Shape", "Function", "JointShape", "Loss"]  # which others inherit from


def page() -> str:
    names = [*FIRST, *(name for name in decomp.__all__ if name not in FIRST)]
    index = ", ".join(f"[{name}](#{name.lower()})" for name in sorted(names, key=str.lower))
    blocks = [
        "# API reference",
        "Written from the docstrings by `python docs/write_api.py`.",
        index,
    ]
    shown: dict[Any, str] = {}
    for name in names:
        item = getattr(decomp, name)
        blocks.append(f"## {name}")
        if inspect.isfunction(item) or "Parameters\n" in item.__doc__:
            blocks.append(f"`{signature(name, item)}`")
        blocks.append(markdown(inspect.getdoc(item) or ""))
        own = members(item) if inspect.isclass(item) else {}
        for owner in dict.fromkeys(shown[member] for member in own.values() if member in shown):
            same = ", ".join(f"`{key}`" for key in own if shown.get(own[key]) == owner)
            blocks.append(f"As in [{owner}](#{owner.lower()}): {same}.")
        for key, member in own.items():
            if member not in shown:
                shown[member] = name
                blocks.append(f"### `{name}.{signature(key, member)}`")
                blocks.append(markdown(inspect.getdoc(member) or ""))
    return "\n\n".join(blocks) + "\n"


if __name__ == "__main__":
    PAGE.write_text(page(), encoding="utf-8")
