"""`rackrail_trial`: a layout and flags that one service runs for a while, and that no rollback ever leads to."""

import dataclasses
from collections.abc import Mapping
from dataclasses import dataclass
from typing import Any

from ..base import parsers
from ..base.argv import Flags
from ..base.parsers import read_settings, setting
from ..base.problems import did_you_mean, refusal
from ..engines.ranks import Layout, read_layout
from ..engines.vllm.flags import read_args
from .service import Service


@dataclass(frozen=True)
class Trial:
    service: str = setting(parsers.text, "")
    layout: Layout | None = setting(read_layout)
    args: Flags = setting(read_args, {})


def on_trial(raw: Any, endpoints: Mapping[str, Service]) -> dict[str, Service]:
    """The service with the trial's settings over its own."""
    if raw is None:
        return {}
    trial = read_settings(Trial, raw)
    known = {name: endpoint for name, endpoint in endpoints.items() if endpoint.package == "vllm"}
    if not (service := known.get(trial.service)):
        raise refusal(f"the inventory has no vLLM service {trial.service}", did_you_mean(trial.service, known))
    if service.prefill is not None:
        fix = "Change one pool's settings in the inventory, and use `rackrail bench --compare`."
        raise refusal(f"{trial.service} has prefill and decode pools, which cannot be tuned", fix)
    layout, args = trial.layout or service.layout, {**service.args, **trial.args}
    # The door stays as it was deployed, whichever batch size is tried.
    tried = dataclasses.replace(service, layout=layout, args=args, sequence_limit=service.most_sequences)
    if trial.layout and service.fixed_replicas is None:
        tried = dataclasses.replace(tried, replicas="auto")
    return {trial.service: tried}
