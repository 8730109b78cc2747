"""Writes the docs' tables of settings from the records that define them. `make docs` runs it.

A page chooses a table's rows and their order. Each row's words are its field's docstring, and its default is the
field's own unless the docstring ends in "Default: ...".
"""

import ast
import dataclasses
import inspect
import itertools
import re
from collections.abc import Iterator, Mapping
from pathlib import Path
from typing import Any

from ansible_collections.rackrail.vllm.plugins.plugin_utils.components.monitoring.settings import Monitoring
from ansible_collections.rackrail.vllm.plugins.plugin_utils.components.webui.settings import WebUi
from ansible_collections.rackrail.vllm.plugins.plugin_utils.engines.vllm.capabilities import Profile
from ansible_collections.rackrail.vllm.plugins.plugin_utils.settings.cluster import PREFIX
from ansible_collections.rackrail.vllm.plugins.plugin_utils.settings.engine import Engine
from ansible_collections.rackrail.vllm.plugins.plugin_utils.settings.gateway import GatewaySettings, NamedKey
from ansible_collections.rackrail.vllm.plugins.plugin_utils.settings.host import HostSettings
from ansible_collections.rackrail.vllm.plugins.plugin_utils.settings.proof import ProofSettings
from ansible_collections.rackrail.vllm.plugins.plugin_utils.settings.ray_cluster import App, RayCluster
from ansible_collections.rackrail.vllm.plugins.plugin_utils.settings.service import Service

DOCS = Path(__file__).parents[1] / "docs"
RECORDS: dict[str, Any] = {
    record.__name__: record
    for record in (
        HostSettings,
        Service,
        ProofSettings,
        Engine,
        Profile,
        RayCluster,
        App,
        WebUi,
        Monitoring,
        GatewaySettings,
        NamedKey,
    )
}
TABLE = re.compile(r"(<!-- `make docs` writes these rows from (\w+)\. -->\n\|.*\n\|.*\n)((?:\|.*\n)+)")
ROW = re.compile(r"^\| `(\w+)` \|.*\n", re.MULTILINE)


def rows_of(record: Any) -> dict[str, str]:
    # What a Ray cluster has in common with a service, its page says in words of its own.
    parts = [record] if record is RayCluster else record.__mro__[:-1]
    words = {name: text for part in parts for name, text in docstrings(part)}
    rows = {}
    for field in dataclasses.fields(record):
        if field.name not in words:
            continue
        name = PREFIX + field.name if record is HostSettings else field.name
        meaning, _, default = words[field.name].removesuffix(".").partition(". Default: ")
        rows[name] = f"| `{name}` | {default or shown(field.default_factory())} | {meaning} |\n"  # type: ignore[operator]
    return rows


def docstrings(record: type) -> Iterator[tuple[str, str]]:
    (definition,) = ast.parse(inspect.getsource(record)).body
    for field, after in itertools.pairwise(ast.iter_child_nodes(definition)):
        if isinstance(field, ast.AnnAssign) and isinstance(after, ast.Expr):
            yield ast.unparse(field.target), " ".join(ast.literal_eval(after.value).split())


def shown(default: object) -> str:
    if default in (None, "") or isinstance(default, bool):
        return str(default).lower() or "none"
    if isinstance(default, (int, float)):
        return f"{default:g}"
    if isinstance(default, tuple):
        return f"`{default[0]}`" if len(default) == 1 else f"`[{', '.join(map(str, default))}]`"
    return f"`{dict(default) if isinstance(default, Mapping) else default}`"


def rewritten(page: str) -> str:
    def table(found: re.Match[str]) -> str:
        rows = rows_of(RECORDS[found[2]])
        return found[1] + ROW.sub(lambda row: rows.get(row[1], row[0]), found[3])

    return TABLE.sub(table, page)


if __name__ == "__main__":
    for path in DOCS.rglob("*.md"):
        path.write_text(rewritten(path.read_text()))
