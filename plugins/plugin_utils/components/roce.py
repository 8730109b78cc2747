"""What RoCE needs of a host besides its addresses."""

from ...module_utils.discovery import Facts
from ...module_utils.network.roce import Qos, differs
from ..base.problems import listing, refusal
from ..topology.nodes import Node
from .api import Component, Work, on_each_host


def _plan_host(node: Node, facts: Facts) -> Work:
    """An adopted rail keeps its provider's sysctls."""
    asked = node.settings.roce_qos
    qos: Qos | None = None
    devices = {
        port.rail.interface: port.device for port in node.ports if port.rail and port.device and not port.infiniband
    }
    if asked and asked.configure and devices:
        if pollaras := [name for name, device in devices.items() if facts["rdma"][device]["driver"] == "ionic"]:
            fix = "Set it with nicctl, and use {configure: false}, which only tells the engines the traffic class."
            what = f"the QoS of a Pollara NIC can be set only with its own tool: {listing(pollaras)}"
            raise refusal(what, fix, "rackrail_roce_qos")
        qos = Qos(
            devices=devices,
            dscp=asked.dscp,
            priority=asked.priority,
            cnp_dscp=asked.cnp_dscp,
            cnp_priority=asked.cnp_priority,
        )
    interfaces = [rail["interface"] for rail in node.managed_rails]
    return Work(differs(facts["roce"], interfaces, qos), {"interfaces": interfaces, "qos": qos})


COMPONENT = Component(
    name="roce", phase="fabric", tags=["rails", "roce"], plan=lambda context: on_each_host(context, _plan_host)
)
