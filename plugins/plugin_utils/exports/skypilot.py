"""A service as a file for `sky serve up`, which adds and removes replicas with the load."""

import math
from collections.abc import Sequence
from typing import Any

from ..base.problems import refusal
from ..serving.replica import Replica
from .documents import yaml_text
from .portable import portable

# Where SkyPilot's catalogue differs from our table of GPUs.
_ACCELERATORS = {"A100-80": "A100-80GB"}
# For the image and the caches.
_SPARE_GIB = 150


def service_file(service: str, launches: Sequence[Replica], max_replicas: int | None, target_qps: float) -> str:
    own = portable(launches[0], rank="$SKYPILOT_NODE_RANK", head='$(echo "$SKYPILOT_NODE_IPS" | head -n 1)')
    launch, least = own.launch, len(launches)
    gpu = launch.nodes[launch.placement.head].gpu
    if not launch.service.from_hub or launch.service.engine.mounts:
        raise refusal(
            "a cloud's machines do not have the nodes' folders", "Use a Hub id as the model, and no `mounts`."
        )
    if gpu is None:
        raise refusal("SkyPilot must be told which GPU to rent", "Set rackrail_gpu_model.")
    if (max_replicas or least) < least:
        raise refusal(f"it has {least} replicas, which is more than the most allowed", "Raise --max-replicas.")
    weights = (launch.fit.summary()["weights_gib"] or 0) * launch.gpu_count
    resources: dict[str, Any] = {"image_id": f"docker:{own.image}", "ports": launch.service.port}
    if gpu.vendor != "cpu":
        resources["accelerators"] = f"{_ACCELERATORS.get(gpu.name, gpu.name)}:{launch.placement.gpus_per_node}"
    if weights:
        resources["disk_size"] = math.ceil(weights) + _SPARE_GIB
    policy = {"min_replicas": least, "max_replicas": max_replicas or 2 * least, "target_qps_per_replica": target_qps}
    task = {
        "resources": resources,
        "num_nodes": len(launch.ranks),
        "service": {
            "readiness_probe": {"path": "/health", "initial_delay_seconds": launch.service.start_timeout},
            "replica_policy": policy,
        },
        **({"secrets": dict.fromkeys(own.secrets)} if own.secrets else {}),
        "run": own.script,
    }
    given = "".join(f" --secret {name}" for name in own.secrets)
    return yaml_text(f"sky serve up {service}.sky.yaml{given}", task)
