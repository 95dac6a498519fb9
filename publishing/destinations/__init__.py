"""Destination adapters. Add a kind by defining an `Adapter` subclass in a module here."""

from functools import cache
from importlib import import_module
from pkgutil import walk_packages

from publishing.destinations.base import Adapter

__all__ = ["Adapter", "get_adapter_classes"]


@cache
def get_adapter_classes() -> dict[str, type[Adapter]]:
    """Import every module under this package, and return the adapter classes by `kind`.

    A class is included only if its own body sets `kind`, so a shared base class is skipped.
    """
    for module in walk_packages(__path__, "publishing.destinations."):
        import_module(module.name)
    subclasses = Adapter.__subclasses__()
    for subclass in subclasses:  # The list grows, so this visits indirect subclasses too.
        subclasses.extend(subclass.__subclasses__())
    return {subclass.kind: subclass for subclass in subclasses if "kind" in vars(subclass)}
