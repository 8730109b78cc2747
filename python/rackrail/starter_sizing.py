"""How many nodes a new inventory's model needs, by the estimate of `rackrail fit`."""

import json
import tempfile
import threading
from collections.abc import Callable, Mapping
from concurrent.futures import Future
from functools import partial
from pathlib import Path
from typing import Any, NamedTuple

from ansible_collections.rackrail.vllm.plugins.module_utils.contracts.release import Task
from ansible_collections.rackrail.vllm.plugins.module_utils.models.intake import S3
from rackrail.errors import InputError
from rackrail.fitting import fit
from rackrail.results import Fit

# Where a firewall drops packets, the Hub's library would wait for minutes.
_SECONDS_FOR_A_CONFIG = 15


class Sized(NamedTuple):
    """`task` is None if the model's config could not be had."""

    nodes: int
    notices: list[str]
    task: Task | None = None


def sized(service: Mapping[str, Any], gpu: str, nodes: int | None, gpus_per_node: int) -> Sized:
    """Given `nodes` that cannot hold the model, this raises InputError."""
    model = service["model"]
    if model.startswith(S3):
        unchecked = "Its size has not been checked, since only the nodes read from S3."
        return Sized(nodes or 1, [unchecked, _how_to_check(gpu)])
    with tempfile.TemporaryDirectory() as folder:
        if shape := service.get("model_config"):
            Path(folder, "config.json").write_text(json.dumps(shape))
        engine_version, args = service["engine"].get("version"), service.get("args", {})
        fit_on = partial(
            fit, folder if shape else model, gpu=gpu, gpus_per_node=gpus_per_node, engine_version=engine_version, **args
        )
        try:
            found = _in_time(fit_on, 1)
            # Hosts beyond those that one replica needs get more replicas, or stay free.
            if needed := found["nodes_needed"]:
                found = _in_time(fit_on, min(needed, nodes or needed))
        except InputError as error:
            reason = str(error).partition("\n")[0].removeprefix("--gpu: ")
            return Sized(nodes or 1, [f"Its size has not been checked: {reason}", _how_to_check(gpu)])
    if found["fits"] is False:
        heading = f"{model} cannot run on {nodes or found['nodes']} x {gpus_per_node} {gpu}, so nothing was written."
        raise InputError("\n  ".join([heading, *found["problems"]]))
    verdict = f"By Rackrail's estimate, its weights fit on {found['nodes']} x {gpus_per_node} {gpu}."
    if found["unknown"]:
        verdict = f"Its size is not fully known: {found['unknown']}."
    return Sized(nodes or found["nodes"], [verdict, *found["warnings"]], found["task"])


def _how_to_check(gpu: str) -> str:
    return f"With its config.json, `rackrail fit config.json --gpu {gpu}` says how many nodes it needs."


def _in_time(fit_on: Callable[..., Fit], nodes: int) -> Fit:
    """An executor's thread would keep the command from ending while it waits."""
    result = Future[Fit]()

    def run() -> None:
        try:
            result.set_result(fit_on(nodes=nodes))
        except Exception as error:
            result.set_exception(error)

    threading.Thread(target=run, daemon=True).start()
    try:
        return result.result(_SECONDS_FOR_A_CONFIG)
    except TimeoutError:
        raise InputError(f"its config could not be fetched in {_SECONDS_FOR_A_CONFIG} seconds.") from None
