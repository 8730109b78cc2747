"""The burn-in: which GPUs take it, and which of them are wrong, or slower than their peers."""

from collections import Counter
from collections.abc import Iterator, Mapping, Sequence
from itertools import permutations
from statistics import median
from typing import TypedDict

from ...module_utils.hardware.gpu_health import is_in_use
from ...module_utils.probes.burn import BurnJob, Burnt, Engine, Reading
from ..base.secrecy import is_secret
from ..rollout.states import is_running
from ..serving.containers import bind_mount, options_for
from ..settings.service import Service
from ..topology.needs import DEVICE_VARIABLES
from .subject import Subject
from .verdicts import Verdict, by_value, failed, not_applicable, passed, unknown, warned

_UNITS = {"products": "TFLOP/s", "memory": "GB/s in memory", "copies": "GB/s"}
_RESULTS = {"products": "matrix products", "memory": "blocks of memory", "copies": "copies"}
_REPLACE_IT = "Drain the node and power-cycle it. If a second burn-in says the same, have the GPU replaced."


class Figures(TypedDict):
    """One GPU's. `copy_gbs` is that of its slowest copy to another."""

    tflops: float | None
    memory_gbs: float | None
    copy_gbs: float | None


def job_for(node: Subject) -> BurnJob | None:
    """None if no GPU is idle."""
    specs = [state["spec"] for state in node.facts["services"].values() if is_running(state) and state["spec"]]
    if node.cpu_only:
        idle = [] if specs else list(range(node.settings.gpu_count or 1))
    else:
        taken = {gpu for spec in specs for gpu in spec["gpus"]}
        in_use = {pci for pci, state in node.states.items() if is_in_use(state)}
        idle = [number for number, pci in enumerate(node.offered) if number not in taken and pci not in in_use]
    job: BurnJob = {
        "engines": [_engine(node, service) for service in node.services.values()],
        "gpus": idle,
        "on_cpu": node.cpu_only,
        "seconds": node.settings.burn_seconds,
        "vendor": node.vendor if len(idle) == len(node.offered) else None,
        "model": node.baseline.name,
    }
    return job if idle else None


def _engine(node: Subject, service: Service) -> Engine:
    options = options_for(node.vendor or "cpu", node.facts["hardware"], privileged=service.engine.privileged)
    env = {
        name: value
        for name, value in {**service.env, **node.settings.engine_env}.items()
        if value is not None and name not in DEVICE_VARIABLES and not is_secret(name, value)
    }
    return {
        "image": service.engine.image,
        "venv": service.engine.venv,
        "options": [*options, *map(bind_mount, service.engine.mounts)],
        "env": {**env, "CUDA_DEVICE_ORDER": "PCI_BUS_ID"},
    }


def verdicts(node: Subject, nodes: Sequence[Subject], burnt: Mapping[str, Burnt]) -> dict[str, Verdict]:
    """`burnt` has the nodes that had an idle GPU."""
    if (own := burnt.get(node.name)) is None:
        return {"burn_results": unknown("a burn-in", "no GPU is idle", "`rackrail drain` frees the node.")}
    alike = [other for other in nodes if other.name in burnt and _kind(other, burnt) == _kind(node, burnt)]
    peers = {other.name: burnt[other.name]["readings"] for other in alike}
    return {"burn_results": _results(node, own), "burn_speed": _speed(node, peers), "burn_vendor": _vendor(own)}


def figures(node: Subject, burnt: Burnt) -> dict[str, Figures]:
    def slowest(test: str, gpu: int) -> float | None:
        rates = (one["rate"] for one in burnt["readings"] if one["test"] == test and one["gpus"][0] == gpu)
        return min((round(rate, 3) for rate in rates), default=None)

    return {
        _name(node, [gpu]): Figures(
            tflops=slowest("products", gpu), memory_gbs=slowest("memory", gpu), copy_gbs=slowest("copies", gpu)
        )
        for gpu in sorted({reading["gpus"][0] for reading in burnt["readings"]})
    }


def _kind(node: Subject, burnt: Mapping[str, Burnt]) -> object:
    """Another build of PyTorch has another speed, and so has a partition."""
    return {gpu["id"] for gpu in node.gpus}, len(node.offered) > len(set(node.offered)), burnt[node.name]["engine"]


def _name(node: Subject, gpus: Sequence[int]) -> str:
    return " to ".join(f"GPU {gpu}" if node.cpu_only else f"GPU {gpu} ({node.offered[gpu]})" for gpu in gpus)


def _results(node: Subject, burnt: Burnt) -> Verdict:
    expected, readings = "every result right", burnt["readings"]
    if not burnt["engine"]:
        return unknown(expected, "no engine is installed here", "`rackrail deploy --tags engine` installs one.")
    errors = {_name(node, _at_fault(one, readings)): one["text"] for one in readings if one["test"] == "error"}
    measured = [one for one in readings if one["test"] != "error"]
    # If no GPU got anywhere, the engine is the likelier cause.
    if not measured:
        why = by_value(errors) or burnt["last"] or "it said nothing"
        return failed(expected, f"the test did not run: {why}", f"Check that {burnt['engine']} suits these GPUs.")
    wrong = [
        f"{one['wrong']} of {one['of']} {_RESULTS[one['test']]} wrong on {_name(node, one['gpus'])}"
        for one in measured
        if one["wrong"]
    ]
    if wrong or errors:
        return failed(expected, "; ".join(filter(None, [*wrong, by_value(errors)])), _REPLACE_IT)
    if unfinished := _unfinished(burnt):
        found = f"the test ended early on {_name(node, unfinished)}: {burnt['last'] or 'it said nothing'}"
        return failed(expected, found, "Run it again. If it ends at the same GPU, drain the node and power-cycle it.")
    counts = Counter[str]()
    for one in measured:
        counts[_RESULTS[one["test"]]] += one["of"]
    tested = len({one["gpus"][0] for one in measured})
    return passed(expected, f"on {tested} GPUs: {', '.join(f'{count} {what}' for what, count in counts.items())}")


def _at_fault(error: Reading, readings: Sequence[Reading]) -> Sequence[int]:
    """One process makes all the copies, in order, so its error is that of the first pair with no result."""
    return _first_uncopied(error["gpus"], readings) or error["gpus"][:1]


def _first_uncopied(gpus: Sequence[int], readings: Sequence[Reading]) -> Sequence[int]:
    copied = {tuple(one["gpus"]) for one in readings if one["test"] == "copies"}
    return next((pair for pair in permutations(gpus, 2) if pair not in copied), ())


def _unfinished(burnt: Burnt) -> Sequence[int]:
    """The first GPU or pair that lacks a result. The test of its memory is a GPU's last."""
    ended = {one["gpus"][0] for one in burnt["readings"] if one["test"] == "memory"}
    return [gpu for gpu in burnt["gpus"] if gpu not in ended][:1] or _first_uncopied(burnt["gpus"], burnt["readings"])


def _speed(node: Subject, peers: Mapping[str, Sequence[Reading]]) -> Verdict:
    expected = f"at least {node.settings.burn_evenness:.0%} of its peers' speed"
    compared = list(_beside_peers(node.name, peers))
    slow = [(one, usual) for one, usual in compared if one["rate"] < usual * node.settings.burn_evenness]
    told = (
        f"{one['rate']:.3g} {_UNITS[one['test']]} on {_name(node, one['gpus'])}, and {usual:.3g} on its peers"
        for one, usual in slow
    )
    if slow:
        # With no other node to go by, a slow copy may be the board's own design.
        is_certain = len(peers) > 1 or any(one["test"] != "copies" for one, __ in slow)
        fix = f"See the checks temperature and gpu_links. {_REPLACE_IT}"
        return (failed if is_certain else warned)(expected, "; ".join(told), fix)
    if not compared:
        return not_applicable("no other GPU of its kind was tested")
    return passed(expected, f"the slowest has {min(one['rate'] / usual for one, usual in compared):.0%}")


def _beside_peers(host: str, peers: Mapping[str, Sequence[Reading]]) -> Iterator[tuple[Reading, float]]:
    """Each of a host's readings, with the others' median. A copy is held against the same pair on other nodes."""
    for one in (one for one in peers[host] if one["test"] != "error"):
        others = [other for readings in peers.values() for other in readings if other["test"] == one["test"]]
        others = [other for other in others if other is not one]
        same_pair = [other for other in others if one["test"] == "copies" and other["gpus"] == one["gpus"]]
        if others:
            yield one, median(other["rate"] for other in same_pair or others)


def _vendor(burnt: Burnt) -> Verdict:
    if not (run := burnt["vendor"]):
        return not_applicable("it needs dcgmi or rvs, and all of the node's GPUs idle")
    expected = f"{run['tool']} passes"
    if run["failures"]:
        return failed(expected, "; ".join(run["failures"][:4]), f"Run {run['tool']} on the node for its whole report.")
    if not run["has_passed"]:
        return unknown(
            expected, f"it did not finish a test: {run['last']}", f"Run {run['tool']} on the node to see why."
        )
    return passed(expected)
