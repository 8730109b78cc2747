"""A search as sentences, and its winner as YAML for the inventory."""

import statistics

import yaml

from ansible_collections.rackrail.vllm.plugins.module_utils.contracts.release import Task
from ansible_collections.rackrail.vllm.plugins.plugin_utils.engines.ranks import Layout
from rackrail.bench.loads import WORKLOADS
from rackrail.bench.words import figure
from rackrail.tune.record import Trial, Tuning
from rackrail.tune.search import Change


def change(tried: Change) -> str:
    parts = [f"layout {Layout(**tried['layout'])}"] if tried["layout"] else []
    parts += [f"{flag} {value}" for flag, value in tried["args"].items()]
    return ", ".join(parts) or "the inventory's settings"


def outcome(trial: Trial, task: Task) -> str:
    if trial["failure"]:
        return f"failed: {trial['failure'].splitlines()[0]}"
    return f"{figure(statistics.mean(trial['rates']))} {WORKLOADS[task].unit}"


def summary(result: Tuning) -> str:
    """All of it is YAML, so that it can go straight into a file."""
    task = result["task"]
    lines = [f"{change(trial['change'])}: {outcome(trial, task)}" for trial in result["trials"]]
    lines += [f"Measured again, {change(trial['change'])}: {outcome(trial, task)}" for trial in result["confirmation"]]
    if not result["is_complete"]:
        lines.append(f"The time ran out. Run the same command again to resume from {result['file']}.")
    if result["settings"]:
        lines.append(f"{result['gain']:.2f} ± {result['noise']:.2f} times as fast. Add this to the service's settings:")
    elif not result["trials"][0]["meets_target"]:
        within_target = [trial for trial in result["trials"] if trial["meets_target"]]
        met = max(within_target, key=lambda trial: trial["rates"], default=None)
        lines.append("The inventory's settings miss the latency target, and nothing faster meets it.")
        lines.append(
            f"The fastest trial that meets it: {change(met['change'])}." if met else "Try a lower --concurrency."
        )
    else:
        lines.append("Keep the inventory's settings: nothing was clearly faster.")
    settings = {"rackrail_services": {result["service"]: result["settings"]}}
    text = yaml.safe_dump(settings, sort_keys=False) if result["settings"] else ""
    return "".join(f"# {part}\n" for line in lines for part in line.splitlines()) + text
