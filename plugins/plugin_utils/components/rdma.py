"""Wanted against actual, for the roles that the fabric needs besides its addresses."""

from __future__ import annotations

import dataclasses
from typing import Any

from ...module_utils.discovery import Facts
from ...module_utils.network import roce
from ...module_utils.software import perftest_build
from ..base.problems import listing, refusal
from ..base.tables import table
from ..metal.work import mirrored
from ..settings.cluster import Cluster, HostSettings
from ..settings.fabric import DEPTHS, TESTS, FabricSettings
from ..topology.nodes import Node


def reaches(settings: FabricSettings, test: str) -> bool:
    return DEPTHS.index(settings.fabric_depth) >= DEPTHS.index(TESTS[test])


def roce_work(node: Node, facts: Facts) -> dict[str, Any]:
    """An adopted rail keeps its provider's sysctls."""
    asked, qos = node.settings.roce_qos, None
    devices = {
        port.rail.interface: port.device for port in node.ports if port.rail and port.device and not port.infiniband
    }
    if asked and asked.configure and devices:
        if pollaras := [name for name, device in devices.items() if facts["rdma"][device]["driver"] == "ionic"]:
            fix = "Set it with nicctl, and use {configure: false}, which gives the engines the class."
            raise refusal(
                f"a Pollara takes its QoS from its own tool alone: {listing(pollaras)}", fix, "rackrail_roce_qos"
            )
        qos = {
            "devices": devices,
            **{key: value for key, value in dataclasses.asdict(asked).items() if key != "configure"},
        }
    return {"interfaces": [rail.interface for rail in node.rails if not rail.adopted], "qos": qos}


def roce_differs(facts: Facts, work: dict[str, Any]) -> bool:
    return roce.differs(facts["roce"], work["interfaces"], work["qos"])


def perftest_source(settings: HostSettings) -> dict[str, str]:
    pinned = table("fabric")["perftest"]
    return {
        "repository": settings.perftest_repository or mirrored(pinned["repository"], settings.mirrors),
        "commit": settings.perftest_commit or pinned["commit"],
    }


def perftest_of(node: Node, facts: Facts) -> tuple[str, str]:
    """The full path of the node's ib_write_bw, and the runtime in whose memory it works."""
    if own := node.settings.perftest_program:
        return own, {"amd": "rocm", "nvidia": "cuda"}.get(node.gpu_vendor or "", "host")
    runtime = perftest_build.runtime_for(_vendor(node, facts), facts["perftest"])
    return str(perftest_build.program_of(perftest_source(node.settings)["commit"], runtime)), runtime


def lacks_perftest(node: Node, facts: Facts) -> bool:
    return not node.settings.perftest_program and perftest_of(node, facts)[0] not in facts["perftest"]["programs"]


def wants_perftest(cluster: Cluster, settings: HostSettings) -> bool:
    return reaches(settings, "bandwidth") and "bandwidth" not in settings.waive and len(cluster.hosts) > 1


def must_build_perftest(cluster: Cluster, node: Node, facts: Facts) -> bool:
    return wants_perftest(cluster, node.settings) and bool(node.devices) and lacks_perftest(node, facts)


def _vendor(node: Node, facts: Facts) -> str | None:
    """A node with no service has no planned GPUs."""
    return node.gpu_vendor or next((gpu["vendor"] for gpu in facts["hardware"]["gpus"]), None)
