"""Where Docker comes from, on a node that has none."""

from ...module_utils.software.resolve import package
from ..base.problems import fault
from ..base.tables import table
from .work import MachineWork, Server


def docker(server: Server) -> MachineWork:
    work = MachineWork()
    if "podman-docker" in server.state["packages"]:
        raise fault("its `docker` command is Podman's", "Remove podman-docker, so that Docker can be installed.")
    # Debian's Docker only recommends the parser, and starts no container without it on a kernel with AppArmor.
    lacks_parser = server.state["has_apparmor"] and "apparmor_parser" not in server.state["programs"]
    parser = [package("apparmor")] if lacks_parser else []
    if "docker" in server.state["programs"]:
        if parser and "docker.io" in server.state["packages"]:
            work.install(parser)
        return work
    if server.system["manager"] == "dnf":
        version = server.settings.docker_version or table("drivers")["defaults"]["docker"]
        packages = [package("docker-ce", version=version), package("docker-ce-cli", version=version)]
        work.install(packages, server.repository("docker"))
    else:
        work.install([package("docker.io"), *parser])
    return work


def serves_nvidia(server: Server) -> bool:
    return bool(server.gpus("nvidia")) and "nvidia-ctk" in server.state["programs"]
