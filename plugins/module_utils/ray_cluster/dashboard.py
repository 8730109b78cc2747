"""A Ray cluster as its head sees it, through the dashboard's API: its nodes, its jobs, and a proof that it works."""

from __future__ import annotations

import contextlib
import shlex
from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import Any

from ..base import paths
from ..base.system import read_text, tries
from ..contracts.release import Probe
from ..engine.client import Endpoint, Unproven

JOBS = "/api/jobs/"
UNFINISHED = ("PENDING", "RUNNING")
_TASK_ON_EVERY_NODE = """
import ray
from ray.util.scheduling_strategies import NodeAffinitySchedulingStrategy as On
ray.init()
task = ray.remote(num_cpus=0)(lambda: ray.util.get_node_ip_address())
alive = [node["NodeID"] for node in ray.nodes() if node["Alive"]]
print(ray.get([task.options(scheduling_strategy=On(node, soft=False)).remote() for node in alive]))
"""


def runtime_env(requirements: Sequence[str], env: Mapping[str, str]) -> dict[str, Any]:
    """Ray copies its whole venv before pip runs, for which its own ten minutes may not do."""
    packages = {"pip": list(requirements), "config": {"setup_timeout_seconds": 3600}} if requirements else {}
    return {**packages, **({"env_vars": dict(env)} if env else {})}


def dashboard_of(replica_folder: Path, port: int, timeout: float = 30) -> Endpoint:
    token = (read_text(replica_folder / paths.RAY_TOKEN) or "").strip()
    return Endpoint("127.0.0.1", port, token or None, timeout)


def shortfall(dashboard: Endpoint, probe: Probe) -> str | None:
    """What the cluster lacks of its nodes and GPUs."""
    try:
        listed = dashboard.json("/api/v0/nodes?limit=10000")["data"]["result"]["result"]
    except Unproven as failure:
        return f"Ray's dashboard does not answer ({failure})"
    alive = {node["node_ip"]: node["resources_total"].get("GPU", 0) for node in listed if node["state"] == "ALIVE"}
    if absent := [host for host, address in probe["nodes"] if address not in alive]:
        return f"Ray lacks {', '.join(absent)}"
    gpus, wanted = int(sum(alive.values())), probe["ray"]["gpus"]
    return f"Ray has {gpus} of its {wanted} GPUs" if gpus < wanted else None


def run_a_task_on_every_node(dashboard: Endpoint, seconds: float) -> None:
    """It is submitted as a job, to test the path that users' jobs take."""
    entrypoint = shlex.join(["python3", "-c", _TASK_ON_EVERY_NODE])
    job = JOBS + dashboard.json(JOBS, {"entrypoint": entrypoint})["submission_id"]
    for __ in tries(seconds, 0.5):
        if (state := dashboard.json(job))["status"] not in UNFINISHED:
            break
    else:
        dashboard.request(f"{job}/stop", {})
        raise Unproven(f"a job with one task on each node was not done after {seconds:.0f} s")
    dashboard.request(job, method="DELETE")
    if state["status"] != "SUCCEEDED":
        raise Unproven(f"a job with one task on each node failed: {last_words(state['message'])}")


def has_jobs(dashboard: Endpoint) -> bool:
    with contextlib.suppress(Unproven):
        return any(job["type"] == "SUBMISSION" and job["status"] in UNFINISHED for job in dashboard.json(JOBS))
    return False


def last_words(message: str | None) -> str:
    """The cause of a failure: Ray's messages end in a traceback, whose last error is the cause."""
    lines = [line.strip() for line in (message or "").splitlines() if line.strip()]
    errors = [line for line in lines if line.partition(":")[0].endswith(("Error", "Exception"))]
    return (errors or lines or ["Ray gives no reason"])[-1][:500]
