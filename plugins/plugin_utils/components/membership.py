"""The membership map on each host."""

from ...module_utils.discovery import Facts
from ..topology.membership import is_stored
from ..topology.nodes import Node
from .api import Component, Context, Part, Work, on_each_host


def _plan(context: Context) -> Part:
    membership = context.topology.membership(context.cluster)

    def plan_host(node: Node, facts: Facts) -> Work:
        return Work(not is_stored(membership, node.name, facts), {"adopt": node.name in context.cluster.adopted})

    return on_each_host(context, plan_host, shared=membership.record())


COMPONENT = Component(name="membership", phase="prepare", tags=["always"], plan=_plan)
