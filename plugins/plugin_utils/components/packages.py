"""The system's packages that the services will need, so that apt or dnf runs once, and before any outage."""

from functools import partial

from ...module_utils.discovery import Facts
from ...module_utils.software.resolve import native_names
from ..base.problems import fault
from ..metal.work import SYSTEMS
from ..serving.artifacts import venv_packages
from ..settings.cluster import Cluster, Needs
from ..topology.nodes import Node
from .api import Component, Context, Part, Work, on_each_host
from .firewall import planned_doors, port_blocks


def _needs(cluster: Cluster, host: str, __: Facts | None) -> Needs:
    return Needs(packages=["python3-venv", "nftables", "haproxy", *_for_venvs(cluster, host)])


def _for_venvs(cluster: Cluster, host: str) -> list[str]:
    engines = (service.engine for service in cluster.services_on(host).values())
    return [name for engine in engines if engine.venv for name in venv_packages(engine)]


def _is_spare(context: Context, host: str) -> bool:
    pools = map(context.topology.of_pool, context.cluster.services_on(host))
    return any(replicas and all(host not in placed.gpus for placed in replicas.values()) for replicas in pools)


def _plan_host(context: Context, node: Node, facts: Facts) -> Work:
    installed, system = facts["host"]["packages"], facts["host"]["machine"]["system"]
    downloads = [fetch for fetch in context.fetches_on[node.name] if fetch.downloads]
    # A repair must not depend on a package mirror.
    is_spare = _is_spare(context, node.name)
    needs = {
        "python3-venv": any(fetch.kind == "model" for fetch in downloads),
        "nftables": bool(node.settings.firewall and (is_spare or port_blocks(context, node))),
        "haproxy": is_spare or bool(planned_doors(context, node.name)),
    }
    wanted = {*_for_venvs(context.cluster, node.name), *(name for name, needed in needs.items() if needed)}
    missing = sorted(name for name in wanted if not installed.keys() >= set(native_names([name], system["manager"])))
    if missing and not system["manager"]:
        raise fault(f"packages are installed with apt or dnf, and it runs {system['name']}", f"Use {SYSTEMS}.")
    return Work(bool(missing), missing)


def _plan(context: Context) -> Part:
    return on_each_host(context, partial(_plan_host, context))


COMPONENT = Component(name="packages", phase="prepare", tags=["packages"], needs=_needs, plan=_plan)
