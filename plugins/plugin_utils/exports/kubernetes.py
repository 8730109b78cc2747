"""A service as a LeaderWorkerSet, with its script and the Service in front of its leaders."""

import re
from collections.abc import Sequence
from pathlib import PurePosixPath
from typing import Any

from ...module_utils.base.system import digest
from ..serving.replica import Replica
from .documents import yaml_text
from .portable import Portable, portable

_DEVICES = {"amd": "amd.com/gpu", "nvidia": "nvidia.com/gpu"}
_LABEL = "leaderworkerset.sigs.k8s.io"
_PROBE_SECONDS = 10


def object_name(service: str) -> str:
    """A Service's name starts with a letter, and a pod's label must have room for its numbers."""
    name = re.sub(r"[^a-z0-9]+", "-", service.lower())
    name = name if name[0].isalpha() else f"vllm-{name}"
    is_valid = name == service and len(name) <= 40 and name[-1] != "-"
    return name if is_valid else f"{name[:33].rstrip('-')}-{digest(service)[:6]}"


def manifest(service: str, replicas: Sequence[Replica], rdma_resource: str | None) -> str:
    exported, name = portable(replicas[0], rank="$LWS_WORKER_INDEX", head="$LWS_LEADER_ADDRESS"), object_name(service)
    replica = exported.replica
    port, worker = replica.service.port, _pod(name, exported, rdma_resource)
    leader, health = _pod(name, exported, rdma_resource), {"httpGet": {"path": "/health", "port": port}}
    tries = -(-replica.service.start_timeout // _PROBE_SECONDS)
    leader["spec"]["containers"][0] |= {
        "ports": [{"name": "http", "containerPort": port}],
        "startupProbe": {**health, "periodSeconds": _PROBE_SECONDS, "failureThreshold": tries},
        "readinessProbe": {**health, "periodSeconds": _PROBE_SECONDS, "timeoutSeconds": 5},
    }
    group = {
        "size": len(replica.ranks),
        # A rank that restarts alone never rejoins.
        "restartPolicy": "RecreateGroupOnPodRestart",
        "leaderTemplate": leader,
        "workerTemplate": worker,
    }
    leaders = {f"{_LABEL}/name": name, f"{_LABEL}/worker-index": "0"}
    members = {"matchLabels": {f"{_LABEL}/name": name}}
    # vLLM's own ports, and Ray's, have no key.
    ingress = [{"from": [{"podSelector": members}]}, {"ports": [{"port": port}]}]
    comment = f"{service} for Kubernetes, with LeaderWorkerSet installed."
    if exported.secrets:
        sources = " ".join(f"--from-file={key}" for key in exported.secrets)
        comment += f"\nFirst: kubectl create secret generic {name} {sources}"
    return yaml_text(
        comment,
        # Kubernetes would expand $(...) in a container's arguments.
        _object("v1", "ConfigMap", name, data={"start.sh": exported.script}),
        _object(
            "leaderworkerset.x-k8s.io/v1",
            "LeaderWorkerSet",
            name,
            spec={"replicas": len(replicas), "leaderWorkerTemplate": group},
        ),
        # LeaderWorkerSet makes a headless Service of its own name.
        _object("v1", "Service", f"{name}-api", spec={"selector": leaders, "ports": [{"name": "http", "port": port}]}),
        _object("networking.k8s.io/v1", "NetworkPolicy", name, spec={"podSelector": members, "ingress": ingress}),
    )


def _object(version: str, kind: str, name: str, **fields: Any) -> dict[str, Any]:
    return {"apiVersion": version, "kind": kind, "metadata": {"name": name}, **fields}


def _pod(name: str, exported: Portable, rdma_resource: str | None) -> dict[str, Any]:
    replica = exported.replica
    node = replica.nodes[replica.placement.head]
    limits = {_DEVICES[node.gpu_vendor]: replica.placement.gpus_per_node} if node.gpu_vendor in _DEVICES else {}
    capabilities = ["SYS_PTRACE"] if node.gpu_vendor == "amd" else []
    if rdma_resource:
        capabilities.append("IPC_LOCK")
    volumes: dict[str, Any] = {
        "/rackrail": {"configMap": {"name": name}},
        "/dev/shm": {"emptyDir": {"medium": "Memory"}},
    }
    volumes |= _storage(replica)
    keys: dict[str, Any] = {key: {"name": name, "key": key} for key in exported.secrets}
    keys.setdefault("HF_TOKEN", {"name": name, "key": "HF_TOKEN", "optional": True})
    container = {
        "name": "vllm",
        "image": exported.image,
        "command": ["sh", "/rackrail/start.sh"],
        "env": [{"name": key, "valueFrom": {"secretKeyRef": source}} for key, source in keys.items()],
        "resources": {"limits": limits | ({rdma_resource: 1} if rdma_resource else {})},
        "securityContext": {
            "runAsUser": 0,
            **({"privileged": True} if replica.service.engine.privileged else {}),
            **({"capabilities": {"add": capabilities}} if capabilities else {}),
            **({"seccompProfile": {"type": "Unconfined"}} if node.gpu_vendor == "amd" else {}),
        },
        "volumeMounts": [{"name": f"v{number}", "mountPath": path} for number, path in enumerate(volumes)],
    }
    return {
        # So that a changed script rolls the pods.
        "metadata": {"annotations": {"rackrail/script": digest(exported.script)}},
        "spec": {
            # A Service named vllm would set VLLM_PORT, which vLLM reads.
            "enableServiceLinks": False,
            "terminationGracePeriodSeconds": replica.service.drain_timeout,
            "containers": [container],
            "volumes": [{"name": f"v{number}", **source} for number, source in enumerate(volumes.values())],
        },
    }


def _storage(replica: Replica) -> dict[str, Any]:
    """The volumes of the models and other files: the NFS share that the nodes mount now, or else their local disks."""
    settings, volumes = replica.nodes[replica.placement.head].settings, dict[str, Any]()
    for path in replica.mounted_paths:
        if settings.nfs_source and PurePosixPath(path).is_relative_to(settings.storage_path):
            server, __, exported = settings.nfs_source.partition(":/")
            volumes[settings.storage_path] = {"nfs": {"server": server, "path": f"/{exported}"}}
        elif model := replica.models.get(path):
            volumes[path] = {"hostPath": {"path": path, "type": "DirectoryOrCreate" if model.from_hub else "Directory"}}
        else:
            volumes[path] = {"hostPath": {"path": path}}
    return volumes
