"""One module a command: a group finds its commands in a package."""

import importlib
import pkgutil
from types import ModuleType

import click


def add_commands(group: click.Group, package: ModuleType) -> None:
    """Add the `command` of each module in `package` that has one."""
    for found in pkgutil.iter_modules(package.__path__):
        module = importlib.import_module(f"{package.__name__}.{found.name}")
        if hasattr(module, "command"):
            group.add_command(module.command)
