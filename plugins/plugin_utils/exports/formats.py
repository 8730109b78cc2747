"""The plan's services as files for other tools: a shell, Kubernetes, SkyPilot, or a site's Prometheus or LiteLLM."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from pathlib import Path

from ...module_utils.discovery import Facts
from ..base import parsers
from ..base.parsers import setting
from ..base.problems import Problems, did_you_mean, listing, refusal
from ..serving.door import door_of
from ..serving.pools import paired
from ..serving.replica import Replica
from ..serving.replicas import plan_replicas
from ..settings.cluster import Cluster
from ..settings.ray_cluster import RayCluster
from ..topology.build import build_topology
from . import kubernetes, litellm, monitoring, skypilot
from .engines import secret_flags, split_environment
from .scripts import pem_file, scripts

FORMATS = ("scripts", "kubernetes", "skypilot", "monitoring", "litellm")


@dataclass(frozen=True)
class Request:
    format: str = setting(parsers.one_of(*FORMATS), FORMATS[0])
    services: tuple[str, ...] = setting(parsers.list_of(parsers.text), ())
    rdma_resource: str | None = setting(parsers.matching(r"[a-z0-9.-]+/[\w.-]+", "a resource's name", "rdma/hca"))
    max_replicas: int | None = setting(parsers.integer(1, 4096))
    target_qps: float = setting(parsers.number(0.001, 10**6), 2.0)


def export(cluster: Cluster, facts: Mapping[str, Facts], request: Request) -> tuple[dict[str, str], list[str]]:
    """The files by their names, and notices about them."""
    if request.format == "monitoring":
        return monitoring.files(cluster, facts)
    known = [name for name, service in cluster.endpoints.items() if not isinstance(service, RayCluster)]
    for name in request.services or known or [""]:
        if name not in known:
            what = f"there is no vLLM service {name}" if name else "the inventory has no vLLM service"
            raise refusal(what, did_you_mean(name, known) if known else "Add one to rackrail_services.")
    topology, problems, services = build_topology(cluster, facts), Problems(), dict[str, list[Replica]]()
    parked = []
    for name in request.services or known:
        if absent := [host for host in cluster.endpoint_hosts(name) if facts and host not in facts]:
            raise refusal(f"{name} runs on {listing(absent)} too, which this run leaves out", "Run without --limit.")
        if not all(map(topology.of_pool, cluster.pools(name))):
            parked.append(f"{name}: it is parked, with no replicas, so it is left out.")
            continue
        planned = (plan_replicas(pool, cluster, topology) for pool in cluster.pools(name))
        services[name] = paired([replica for replicas, __ in planned for replica in replicas])

    if request.format == "litellm":
        files, notices = litellm.files(cluster, services)
        return files, parked + notices
    files = scripts(cluster, topology.nodes, services) if request.format == "scripts" else {}
    for name, replicas in services.items():
        with problems.collect(f"services.{name}"):
            if request.format == "kubernetes":
                files[f"{name}.yaml"] = kubernetes.manifest(name, replicas, request.rdma_resource)
            elif request.format == "skypilot":
                files[f"{name}.sky.yaml"] = skypilot.service_file(
                    name, replicas, request.max_replicas, request.target_qps
                )
    problems.raise_any()
    return files, parked + [
        f"{name}: {notice}"
        for name, planned in services.items()
        for notice in (
            *_notices(planned[0], request),
            *_tls_notices(name, planned, cluster, request),
            *_secret_notices(planned),
        )
    ]


def _secret_notices(replicas: Sequence[Replica]) -> list[str]:
    nodes = [(replica, host) for replica in replicas for host in replica.placement.hosts]
    names = dict.fromkeys(name for node in nodes for name in (*split_environment(*node)[1], *secret_flags(*node)))
    return [f"the files hold no secret, so provide these variables: {', '.join(names)}."] if names else []


def _tls_notices(name: str, replicas: Sequence[Replica], cluster: Cluster, request: Request) -> list[str]:
    if not door_of(replicas, cluster)["tls"]:
        return []
    if request.format != "scripts":
        return ["The platform must terminate TLS. The engine speaks plain HTTP."]
    return [
        f"its front door speaks TLS, so put a certificate and its key in {pem_file(name)} first. "
        "`tls: false` turns TLS off."
    ]


def _notices(replica: Replica, request: Request) -> list[str]:
    notices, head = [], replica.nodes[replica.placement.head]
    if replica.under_serve:
        notices.append("it is exported on Ray, without Ray Serve.")
    if request.format == "scripts":
        if head.settings.roce_qos:
            notices.append("the scripts do not set the rails' QoS.")
    elif len(replica.ranks) > 1 and head.gpu_vendor != "cpu":
        slow = "it spans nodes and is given no RDMA, so its ranks would talk over TCP."
        if request.format == "skypilot":
            notices.append(f"{slow} SkyPilot's network_tier asks for it.")
        elif not request.rdma_resource:
            notices.append(f"{slow} --rdma-resource names the device plugin's resource.")
    return notices


def write_files(folder: Path, files: Mapping[str, str], *, force: bool, check_mode: bool = False) -> bool:
    """Return whether any differed. A file that someone may have edited is not overwritten unasked."""
    try:
        wanted = {folder / name: text.encode() for name, text in files.items()}
        differing = {path: text for path, text in wanted.items() if not path.exists() or path.read_bytes() != text}
        if not force and (there := [str(path) for path in differing if path.exists()]):
            raise refusal(
                f"this would overwrite {listing(there)}", "Nothing was written. Use another folder, or --force."
            )
        if check_mode:
            return bool(differing)
        for path, text in differing.items():
            path.parent.mkdir(parents=True, exist_ok=True)
            path.write_bytes(text)
            path.chmod(0o755 if path.suffix == ".sh" else 0o644)
    except OSError as error:
        raise refusal(f"cannot write to {folder} ({error})", "Choose another folder.") from error
    return bool(differing)
