"""Find a package's modules, so that adding one needs no registry."""

import importlib
import pkgutil


def module_names(package: str) -> list[str]:
    """The names of the public modules directly inside `package`, without importing them."""
    found = pkgutil.iter_modules(importlib.import_module(package).__path__)
    return [module.name for module in found if not module.name.startswith("_")]
