"""The build of ib_write_bw, with which the fabric's bandwidth is tested."""

from ...module_utils.discovery import Facts
from ...module_utils.software import perftest_build
from ..base.tables import table
from ..metal.work import mirrored
from ..settings.cluster import Cluster, Needs
from ..settings.fabric import reaches
from ..settings.host import HostSettings
from ..topology.nodes import Node
from .api import Component, Context, Part, Work, on_each_host


def perftest_source(settings: HostSettings) -> dict[str, str]:
    pinned = table("fabric")["perftest"]
    return {
        "repository": settings.perftest_repository or mirrored(pinned["repository"], settings.mirrors),
        "commit": settings.perftest_commit or pinned["commit"],
    }


def perftest_of(node: Node, facts: Facts) -> tuple[str, str]:
    """The full path of the node's ib_write_bw, and the runtime in whose memory it works."""
    if given := node.settings.perftest_program:
        return given, {"amd": "rocm", "nvidia": "cuda"}.get(node.gpu_vendor or "", "host")
    runtime = perftest_build.runtime_for(_vendor(node, facts), facts["perftest"])
    return str(perftest_build.program_of(perftest_source(node.settings)["commit"], runtime)), runtime


def wants_perftest(cluster: Cluster, settings: HostSettings) -> bool:
    return reaches(settings, "bandwidth") and "bandwidth" not in settings.waive and len(cluster.hosts) > 1


def _vendor(node: Node, facts: Facts) -> str | None:
    """A node with no service has no planned GPUs."""
    return node.gpu_vendor or next((gpu["vendor"] for gpu in facts["hardware"]["gpus"]), None)


def _plan(context: Context) -> Part:
    def plan_host(node: Node, facts: Facts) -> Work:
        program, runtime = perftest_of(node, facts)
        is_lacking = not node.settings.perftest_program and program not in facts["perftest"]["programs"]
        is_wanted = wants_perftest(context.cluster, node.settings) and bool(node.devices)
        return Work(is_wanted and is_lacking, {**perftest_source(node.settings), "runtime": runtime})

    return on_each_host(context, plan_host)


def may_build_perftest(cluster: Cluster, settings: HostSettings) -> bool:
    return settings.gpu_model != "CPU" and not settings.perftest_program and wants_perftest(cluster, settings)


def _needs(cluster: Cluster, host: str, __: Facts | None) -> Needs:
    if not may_build_perftest(cluster, cluster.hosts[host]):
        return Needs()
    return Needs(packages=table("fabric")["perftest"]["packages"])


COMPONENT = Component(name="perftest", phase="fabric", tags=["perftest"], needs=_needs, plan=_plan)
