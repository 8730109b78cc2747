"""A program that stays on a node, as the files of a package: its module, and all of ours that this imports."""

from __future__ import annotations

import ast
import importlib
import inspect
from collections.abc import Iterator
from importlib.util import resolve_name
from types import ModuleType

PACKAGE = "rackrail_node"


def name_on_node(module: ModuleType) -> str:
    return f"{PACKAGE}.{module.__name__.rpartition('module_utils.')[2]}"


def package_files(*roots: ModuleType) -> dict[str, str]:
    files: dict[str, str] = {}
    pending = list(roots)
    while pending:
        module = pending.pop()
        path = name_on_node(module).replace(".", "/") + ".py"
        if path not in files:
            files[path] = inspect.getsource(module)
            pending += _imports_of(module, files[path])
    return files


def _imports_of(module: ModuleType, source: str) -> Iterator[ModuleType]:
    for statement in ast.parse(source).body:
        if isinstance(statement, ast.ImportFrom) and statement.level:
            name = resolve_name("." * statement.level + (statement.module or ""), module.__package__)
            origin = importlib.import_module(name)
            # Our packages are only folders, so what is taken from one is a module.
            is_package = hasattr(origin, "__path__")
            yield from (getattr(origin, alias.name) for alias in statement.names) if is_package else [origin]
