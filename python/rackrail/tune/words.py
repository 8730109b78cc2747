"""A search as sentences, and its winner as YAML for the inventory."""

import statistics
from typing import TYPE_CHECKING

import yaml

from ansible_collections.rackrail.vllm.plugins.plugin_utils.engines.ranks import Layout
from rackrail.tune.record import Trial
from rackrail.tune.search import Change

if TYPE_CHECKING:
    from rackrail.tune.running import Tuning


def change(own: Change) -> str:
    parts = [f"layout {Layout(**own['layout'])}"] if own["layout"] else []
    return (
        ", ".join([*parts, *(f"{flag} {value}" for flag, value in own["args"].items())]) or "the inventory's settings"
    )


def outcome(trial: Trial) -> str:
    if trial["failure"]:
        return f"failed: {trial['failure'].splitlines()[0]}"
    return f"{statistics.mean(trial['rates']):,.0f} tokens/s"


def summary(result: "Tuning") -> str:
    """All of it is YAML, so that it can go straight into a file."""
    lines = [f"{change(own['change'])}: {outcome(own)}" for own in result["trials"]]
    lines += [f"Measured again, {change(own['change'])}: {outcome(own)}" for own in result["confirmation"]]
    if not result["is_complete"]:
        lines.append(f"The time ran out. The same command goes on from {result['file']}.")
    if result["settings"]:
        lines.append(f"{result['gain']:.2f} ± {result['noise']:.2f} times as fast. Add this to the service's settings:")
    elif not result["trials"][0]["meets_target"]:
        met = max((own for own in result["trials"] if own["meets_target"]), key=lambda own: own["rates"], default=None)
        lines.append("The inventory's settings miss the latency target, and nothing faster meets it.")
        lines.append(f"The fastest that does: {change(met['change'])}." if met else "Try a lower --concurrency.")
    else:
        lines.append("Keep the inventory's settings: nothing was clearly faster.")
    settings = {"rackrail_services": {result["service"]: result["settings"]}}
    text = yaml.safe_dump(settings, sort_keys=False) if result["settings"] else ""
    return "".join(f"# {part}\n" for line in lines for part in line.splitlines()) + text
