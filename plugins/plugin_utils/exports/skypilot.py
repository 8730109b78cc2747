"""A service as a file for `sky serve up`, which adds and removes replicas with the load."""

import math
from collections.abc import Sequence
from typing import Any

from ..base.problems import listing, refusal
from ..serving.replica import Replica
from .documents import yaml_text
from .portable import portable

# Where SkyPilot's catalogue differs from our table of GPUs.
_ACCELERATORS = {"A100-80": "A100-80GB"}
# For the image and the caches.
_SPARE_GIB = 150


def service_file(service: str, replicas: Sequence[Replica], max_replicas: int | None, target_qps: float) -> str:
    exported = portable(replicas[0], rank="$SKYPILOT_NODE_RANK", head='$(echo "$SKYPILOT_NODE_IPS" | head -n 1)')
    replica, least = exported.replica, len(replicas)
    gpu = replica.nodes[replica.placement.head].gpu
    downloaded = [path for path, model in replica.models.items() if model.from_hub]
    if local := [path for path in replica.mounted_paths if path not in downloaded]:
        fix = "Use a Hub id for each model and adapter, and name no other file of the nodes."
        raise refusal(f"a cloud's machines do not have {listing(local)}", fix)
    if gpu is None:
        raise refusal("SkyPilot must be told which GPU to rent", "Set rackrail_gpu_model.")
    if (max_replicas or least) < least:
        raise refusal(f"it has {least} replicas, which is more than the most allowed", "Raise --max-replicas.")
    weights = (replica.fit.summary()["weights_gib"] or 0) * replica.gpu_count
    resources: dict[str, Any] = {"image_id": f"docker:{exported.image}", "ports": replica.service.port}
    if gpu.vendor != "cpu":
        resources["accelerators"] = f"{_ACCELERATORS.get(gpu.name, gpu.name)}:{replica.placement.gpus_per_node}"
    if weights:
        resources["disk_size"] = math.ceil(weights) + _SPARE_GIB
    policy = {"min_replicas": least, "max_replicas": max_replicas or 2 * least, "target_qps_per_replica": target_qps}
    task = {
        "resources": resources,
        "num_nodes": len(replica.ranks),
        "service": {
            "readiness_probe": {"path": "/health", "initial_delay_seconds": replica.service.start_timeout},
            "replica_policy": policy,
        },
        **({"secrets": dict.fromkeys(exported.secrets)} if exported.secrets else {}),
        "run": exported.script,
    }
    given = "".join(f" --secret {name}" for name in exported.secrets)
    return yaml_text(f"sky serve up {service}.sky.yaml{given}", task)
