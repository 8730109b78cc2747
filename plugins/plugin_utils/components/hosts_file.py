"""The nodes' names in /etc/hosts."""

import re
from collections import Counter
from collections.abc import Iterable, Mapping

from ...module_utils.base.system import NodeError
from ...module_utils.discovery import Facts
from ...module_utils.network.hosts_file import with_entries
from ..base.problems import fault
from ..topology.nodes import Node, ip_literal
from .api import Component, Context, Part, Work, on_each_host

_HOST_NAME = re.compile(r"(?!\d+$|localhost\b)[A-Za-z0-9_][\w.-]*", re.ASCII)


def hosts_entries(nodes: Iterable[Node]) -> dict[str, list[str]]:
    """Each node's inventory name and real name, on its cluster address. A name that two share is left out."""
    names = {node.address: dict.fromkeys([node.name, node.hostname or node.name]) for node in nodes if node.address}
    uses = Counter(name for aliases in names.values() for name in aliases)
    entries = {
        address: [name for name in aliases if uses[name] == 1 and _HOST_NAME.fullmatch(name) and not ip_literal(name)]
        for address, aliases in names.items()
    }
    return {address: aliases for address, aliases in entries.items() if aliases}


def _differs(facts: Facts, entries: Mapping[str, list[str]]) -> bool:
    try:
        return any(with_entries(text, entries) != text for text in facts["hosts_files"].values())
    except NodeError as error:
        raise fault("its hosts file cannot be edited safely", str(error)) from error


def _plan(context: Context) -> Part:
    entries = hosts_entries(context.topology.nodes.values())
    # The names get their new addresses only after every node's rails have changed.
    is_deferred = bool(context.rail_changes) and not context.check_mode

    def plan_host(node: Node, facts: Facts) -> Work:
        is_wanted = node.settings.hosts_file
        return Work(_differs(facts, entries if is_wanted else {}), {"is_wanted": is_wanted}, is_deferred=is_deferred)

    return on_each_host(context, plan_host, shared=entries)


COMPONENT = Component(name="hosts", phase="fabric", tags=["hosts"], plan=_plan)
