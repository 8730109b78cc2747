"""Results, for people. Names and log lines are text here, never markup."""

import math
import time
from collections.abc import Mapping, Sequence

from rich.console import Console
from rich.control import strip_control_codes

from ansible_collections.rackrail.vllm.plugins.module_utils.base.names import pool_of
from ansible_collections.rackrail.vllm.plugins.module_utils.contracts.capacity import Capacity
from ansible_collections.rackrail.vllm.plugins.module_utils.contracts.proof import Summary
from ansible_collections.rackrail.vllm.plugins.module_utils.contracts.release import GENERATE
from ansible_collections.rackrail.vllm.plugins.module_utils.proof.words import summary_rows
from ansible_collections.rackrail.vllm.plugins.module_utils.service.node_report import GpuReport, Load
from ansible_collections.rackrail.vllm.plugins.plugin_utils.contracts.status import (
    GatewayStatus,
    Machine,
    ReplicaStatus,
    ServiceStatus,
)
from rackrail.cli.try_it import curl_line
from rackrail.results import Endpoint, Outcome, Status

_COLOURS = {"healthy": "green", "degraded": "yellow", "down": "red"}


def new_console() -> Console:
    return Console(markup=False, emoji=False, highlight=False, soft_wrap=True)


def whole_line(console: Console, text: str, style: str | None = None) -> None:
    """Only styled lines go through Rich, which would take most of a second to print a large plan."""
    if style and console.is_terminal:
        console.print(text, style=style)
    else:
        print(strip_control_codes(text), file=console.file)


def table(console: Console, rows: Sequence[Sequence[str]], indent: str = "", *, naming: int = 1) -> None:
    """Rich's own tables cut cells to the terminal's width, and half an address is of no use.

    This one folds, and each block repeats the first `naming` columns.
    """
    widths = [max(map(len, column)) for column in zip(*rows, strict=True)]
    blocks: list[list[int]] = []
    for column in range(naming, len(widths)):
        if not blocks or len(indent) + sum(widths[shown] + 2 for shown in (*blocks[-1], column)) - 2 > console.width:
            blocks.append(list(range(naming)))
        blocks[-1].append(column)
    for block in blocks:
        for number, row in enumerate(rows):
            line = indent + "  ".join(row[column].ljust(widths[column]) for column in block)
            whole_line(console, line.rstrip(), None if number else "bold")


def status(result: Status) -> None:
    console = new_console()
    if not result["services"]:
        console.print("There are no services.")
    for name, service in result["services"].items():
        if service["parked"]:
            console.print(f"{name} is parked, with `replicas: 0`.", style="dim")
            continue
        condition, where = service["condition"], ", ".join(service["hosts"])
        console.print(f"{name} is {condition} on {where}: {service['detail']}", style=_COLOURS[condition])
        _runs(console, service["replicas"])
        if service["task"] not in (GENERATE, None):
            console.print(f"  Task: {service['task']}")
        if service["adapters"]:
            console.print(f"  Adapters: {', '.join(service['adapters'])}")
        _replicas(console, service["replicas"])
        if service["kind"] == "ray":
            _apps(console, service)
            continue
        _memory(console, service["replicas"])
        _proofs(console, service["replicas"])
        if any(replica["healthy"] for replica in service["replicas"]):
            _endpoint(console, service)
    if gateway := result.get("gateway"):
        _gateway(console, gateway)
    _nodes(console, result["nodes"])


def _runs(console: Console, replicas: Sequence[ReplicaStatus]) -> None:
    for runs in {str(replica["runs"]): replica["runs"] for replica in replicas}.values():
        if runs and runs["model_path"]:
            revision = f" at {runs['revision'][:12]}" if runs["revision"] else ""
            console.print(f"  Runs: {runs['model_path']}{revision}, in {runs['engine']}")


def _nodes(console: Console, nodes: Mapping[str, Machine]) -> None:
    """Only those of which the services' tables do not tell all."""
    for host, node in nodes.items():
        state = "" if node["state"] == "in service" or node["reason"].startswith(node["state"]) else node["state"]
        if state or node["reason"]:
            console.print(f"{host} is {': '.join(filter(None, (state, node['reason'])))}", style="yellow")
        elif not node["replicas"] and any(other["replicas"] for other in nodes.values()):
            console.print(f"{host} is spare.", style="dim")
        if node["behind"]:
            what = ", ".join(node["behind"])
            console.print(
                f"{host} has missed a change. These take no requests until a deployment reaches it: {what}",
                style="yellow",
            )
        for fault in node["faults"]:
            text = f"{host}: {fault['what']} on {fault['device']}, since {local_time(fault['since'])}"
            console.print(text, style="red" if fault["is_fatal"] else "yellow")


def _gpus(gpus: Sequence[GpuReport]) -> str:
    """Their numbers, their mean load, their memory together, and the hottest."""
    busy = [gpu["busy_percent"] for gpu in gpus if gpu["busy_percent"] is not None]
    used, hottest = (
        sum(gpu["memory_used_gib"] or 0 for gpu in gpus),
        max((gpu["temperature"] or 0 for gpu in gpus), default=0),
    )
    figures = [
        f"{sum(busy) / len(busy):.0f}%" if busy else "",
        f"{used:.0f} GiB" * bool(used),
        f"{hottest} C" * bool(hottest),
    ]
    return " ".join(filter(None, [",".join(str(gpu["number"]) for gpu in gpus), *figures])) or "-"


def _load(load: Load | None) -> str:
    return f"{load['running']} + {load['waiting']} waiting, cache {load['kv_cache']:.0%}" if load else "-"


def _gateway(console: Console, gateway: GatewayStatus) -> None:
    where = f" on {', '.join(gateway['hosts'])}" if gateway["hosts"] else ""
    console.print(
        f"The gateway is {gateway['condition']}{where}: {gateway['detail']}", style=_COLOURS[gateway["condition"]]
    )
    if gateway["hosts"]:
        console.print(f"  Endpoint: {gateway['url']}")
        rows = [[name, ", ".join(gateway["models"][name]), file] for name, file in gateway["key_files"].items()]
        table(console, [["Key", "Models", "File"], *rows], "  ")


def _memory(console: Console, replicas: Sequence[ReplicaStatus]) -> None:
    """Of each pool, the replica with the least room."""
    known = [(replica["name"], replica["memory"]) for replica in replicas if replica["memory"]]
    roomiest_first = sorted(known, key=lambda entry: -(entry[1]["engine"]["kv_tokens"] or math.inf))
    rows = [["Memory", "Weights, GiB", "KV cache, GiB", "KV tokens", "Full requests"]]
    for name, memory in {pool_of(entry[0]): entry for entry in roomiest_first}.values():
        rows.append([f"Engine of {name}" if len(replicas) > 1 else "Engine", *_figures(memory["engine"])])
        if memory["estimate"]:
            rows.append(["Estimate", *_figures(memory["estimate"])])
    if rows[1:]:
        table(console, rows, "  ")


def _figures(found: Capacity) -> list[str]:
    figures = (found["weights_gib"], 2), (found["kv_gib"], 2), (found["kv_tokens"], 0), (found["concurrency"], 1)
    return ["-" if figure is None else f"{figure:,.{places}f}" for figure, places in figures]


def _proofs(console: Console, replicas: Sequence[ReplicaStatus]) -> None:
    """Replicas that were proved for the same are shown once."""
    alike: dict[object, list[ReplicaStatus]] = {}
    for replica in (replica for replica in replicas if replica["release"]):
        rows = summary_rows(replica["proof"]) if replica["proof"] else []
        alike.setdefault((replica["release"], *(row[:2] for row in rows)), []).append(replica)
    for first, *others in alike.values():
        name = f"Release {first['release']}"
        if len(alike) > 1:
            name += f" of {', '.join(replica['name'] for replica in (first, *others))}"
        if summary := first["proof"]:
            console.print(f"  {name} was proved at {local_time(summary['time'])}, in {summary['seconds']:.0f} s:")
            proof(console, summary, "    ")
        else:
            console.print(f"  {name} has had only the quick check. `rackrail evaluate` runs the full tests.")


def proof(console: Console, summary: Summary, indent: str) -> None:
    for check, outcome, detail in summary_rows(summary):
        whole_line(console, f"{indent}{check:<12} {outcome:<9} {detail}", None if outcome == "proved" else "yellow")


def local_time(seconds: float) -> str:
    return time.strftime("%Y-%m-%d %H:%M:%S", time.localtime(seconds))


def _apps(console: Console, cluster: ServiceStatus) -> None:
    rows = [["Application", "State", "URL", "Replicas"]]
    for name, app in cluster.get("apps", {}).items():
        counts = ", ".join(f"{count} {deployment}" for deployment, count in app["replicas"].items())
        rows.append([name, app["state"], cluster["url"] + app["route"], counts])
    if rows[1:]:
        table(console, rows, "  ")


def _replicas(console: Console, replicas: Sequence[ReplicaStatus]) -> None:
    rows = [["Replica", "Node", "Release", "Restarts", "Requests", "GPUs", "State"]]
    for replica in replicas:
        for node in replica["nodes"]:
            state = f"{node['state']} {node['detail']}".rstrip()
            if node["maintenance"]:
                state = f"{node['state']} (in maintenance, until `rackrail resume`)"
            counts = str(node["release"] or "-"), str(node["restarts"])
            load = _load(replica["load"]) if node is replica["nodes"][0] else "-"
            rows.append([replica["name"], node["host"], *counts, load, _gpus(node["gpus"]), state])
    # A column with nothing in it is left out.
    columns = [column for column in zip(*rows, strict=True) if column[0] == "Release" or set(column[1:]) != {"-"}]
    table(console, list(zip(*columns, strict=True)), "  ", naming=2)
    for replica in replicas:
        if failure := replica["last_failure"]:
            when = local_time(failure["time"])
            console.print(f"  {replica['name']} last failed at {when}, on {failure['host']}: {failure['text']}")


def outcome(result: Outcome, *, check: bool = False) -> None:
    console = new_console()
    counts = ", ".join(f"{count} on {host}" for host, count in result["changed"].items() if count)
    console.print(f"{'Nothing was changed. Changes to make' if check else 'Changes'}: {counts or 'none'}.")
    for name, endpoint in result["services"].items():
        console.print(f"{name} has answered correctly.", style="green")
        _endpoint(console, endpoint)
    notices(console, result["notices"])


def _endpoint(console: Console, endpoint: Endpoint) -> None:
    console.print(f"  Endpoint: {endpoint['url']}")
    console.print(f"  Try it:   {curl_line(endpoint)}")


def notices(console: Console, texts: list[str]) -> None:
    for notice in texts:
        console.print(f"Note: {notice}", style="yellow")
