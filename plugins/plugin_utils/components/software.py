"""Where a host's software comes from, and Docker. The machine's plan has decided on the proxy and on Docker."""

from .api import Component, Context, Part, Work, on_each_host


def _proxy(context: Context) -> Part:
    return Part({host: Work(machine.proxy_differs) for host, machine in context.topology.machines.items()})


def _depot(context: Context) -> Part:
    return on_each_host(context, lambda __, facts: Work(facts["depot"] != context.depot_sha256))


def _docker(context: Context) -> Part:
    return Part({host: Work(machine.docker_differs) for host, machine in context.topology.machines.items()})


# Whatever else runs may have to download, so no tag leaves these two out.
PROXY = Component(name="proxy", phase="downloads", tags=["always"], plan=_proxy)
DEPOT = Component(name="depot", phase="downloads", tags=["always"], plan=_depot)
DOCKER = Component(name="docker", phase="prepare", tags=["docker"], plan=_docker)
