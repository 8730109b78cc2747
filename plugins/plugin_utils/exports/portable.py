"""One script for all nodes of a replica, on a platform that chooses the machines and tells each its rank and head."""

import dataclasses
import inspect
import json
from dataclasses import dataclass
from pathlib import Path

from ...module_utils.door.bundle import RULES
from ...module_utils.models.intake import S3
from ...module_utils.relay.routes import MODELS, POST_PATHS
from ..base.problems import refusal
from ..engines.vllm.command import listening_openly
from ..serving.door import limits_of
from ..serving.replica import Replica
from ..topology.placement import Placement
from . import gate
from .engines import download_arguments, home_lines, secret_flags, split_environment, start_lines
from .shell import command, exports, required, script, variable, word, write_files

API_KEY = "API_KEY"
# Prints the head's address, and the address and NIC that reach it. It is retried until the head's name resolves.
_FIND_THE_WAY = """
import socket, sys, psutil
head = socket.gethostbyname(sys.argv[1])
with socket.socket(socket.AF_INET, socket.SOCK_DGRAM) as probe:
    probe.connect((head, 1))
    local = probe.getsockname()[0]
print(head, local, next(nic for nic, held in psutil.net_if_addrs().items() if local in [one.address for one in held]))
"""


@dataclass(frozen=True)
class Portable:
    """`secrets` are the variables that the platform must give the script."""

    replica: Replica
    image: str
    script: str
    secrets: list[str]


def portable(planned: Replica, *, rank: str, head: str) -> Portable:
    """`rank` and `head` are shell expressions that give the node's rank and the head's name on that platform."""
    service = planned.service
    if planned.role:
        raise refusal("prefill and decode are exported only as scripts", "Export another service, or as `scripts`.")
    if not service.engine.image or service.engine.file:
        raise refusal("this platform pulls the engine as an image", "Give the service {image: NAME}.", "engine")
    if planned.is_hybrid:
        what = "hybrid balancing has an API server on every node, and this platform sends requests only to the first"
        raise refusal(what, "Leave out data-parallel-hybrid-lb, or export as `scripts`.", "args")
    if in_s3 := [model.model for model in planned.models.values() if model.model.startswith(S3)]:
        what = f"{in_s3[0]} would be downloaded inside the engine's image, which need not have a client for S3"
        raise refusal(what, "Name a Hub id, or for Kubernetes a folder on the nodes, or export as `scripts`.")
    replica = _anywhere(planned)
    env, secrets = split_environment(replica, replica.placement.head)
    if "VLLM_HOST_IP" in env:
        env["VLLM_HOST_IP"] = variable("ADDRESS")
    secrets += dict.fromkeys(name for host in replica.placement.hosts for name in secret_flags(replica, host))
    if service.api_key.first is not False:
        secrets.append(API_KEY)
    ranks = [f'case "{rank}" in']
    for node in replica.ranks:
        lines = start_lines(replica, node.host, _serve(replica, node.node_rank), "  ")
        ranks += [f"{node.node_rank})", *(f"  {line}" for line in lines), "  ;;"]
    text = script(
        f"{replica.name}, on each of its {len(replica.ranks)} nodes.",
        required(secrets),
        [
            f'until way=$(python3 -c {word(_FIND_THE_WAY)} "{head}"); do sleep 2; done',
            "set -- $way",
            "HEAD=$1 ADDRESS=$2 NIC=$3",
        ],
        [
            command(["python3", *download_arguments(model, path)])
            for path, model in replica.models.items()
            if model.from_hub
        ],
        exports({**env, **gate_variables(replica)}),
        [*home_lines(replica, env), *write_files(gate_files(Path(replica.home)))],
        [f'export PYTHONPATH={word(replica.home)}"${{PYTHONPATH:+:$PYTHONPATH}}"'],
        [*ranks, "esac"],
    )
    return Portable(replica, service.engine.image, text, secrets)


def _anywhere(replica: Replica) -> Replica:
    """Without this cluster's addresses, NICs and choice of GPUs."""
    placement, count = replica.placement, replica.placement.gpus_per_node
    nodes = {
        host: dataclasses.replace(
            replica.nodes[host],
            address=variable("HEAD" if host == placement.head else "ADDRESS"),
            interface=variable("NIC"),
            rails=[],
            ports=[],
            gpu_count=count,
        )
        for host in placement.hosts
    }
    whole = Placement({host: list(range(count)) for host in placement.hosts}, placement.first_port)
    return dataclasses.replace(replica, nodes=nodes, placement=whole)


def _serve(replica: Replica, rank: int) -> list[str] | None:
    """The head takes the front door's place."""
    argv = replica.argv(replica.placement.hosts[rank])
    return listening_openly(argv, replica.service.port, "rackrail_gate.Gate") if argv and rank == 0 else argv


def gate_files(folder: Path) -> dict[Path, str]:
    """The package `rackrail_gate`, for vLLM to load. It keeps the collection's layout, which its imports need."""
    package = folder / "rackrail_gate"
    names = {module: module.__name__.rpartition(".plugins.")[2].replace(".", "/") for module in (gate, *RULES)}
    sources = {package / f"{name}.py": inspect.getsource(module) for module, name in names.items()}
    return {package / "__init__.py": "from .plugin_utils.exports.gate import Gate\n", **sources}


def gate_variables(replica: Replica) -> dict[str, str]:
    routes = [f"GET{MODELS}", *(f"POST{path}" for path in POST_PATHS)]
    return {
        "GATE_ROUTES": " ".join(routes),
        "GATE_LIMITS": json.dumps(limits_of(replica)),
        "GATE_BODY_LIMIT": str(replica.service.body_limit),
    }
