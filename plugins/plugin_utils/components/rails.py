"""The backend NICs' addresses."""

from ...module_utils.discovery import Facts
from ..topology.nodes import Node
from .api import Component, Context, Part, Work, on_each_host


def _plan(context: Context) -> Part:
    def plan_host(node: Node, __: Facts) -> Work:
        is_due = node.lacks_rails and not context.topology.machines[node.name].lacks_nics
        # Under a running engine, they change in its replica's turn.
        return Work(is_due, node.managed_rails, is_deferred=node.name in context.rail_changes)

    return on_each_host(context, plan_host)


COMPONENT = Component(name="rails", phase="fabric", tags=["rails"], plan=_plan)
