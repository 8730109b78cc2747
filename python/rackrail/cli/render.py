"""Results, for people. Names and log lines are text here, never markup."""

import math
import time
from collections.abc import Sequence

from rich.console import Console
from rich.control import strip_control_codes

from ansible_collections.rackrail.vllm.plugins.module_utils.base.names import pool_of
from ansible_collections.rackrail.vllm.plugins.module_utils.contracts.capacity import Capacity
from ansible_collections.rackrail.vllm.plugins.module_utils.contracts.proof import Summary
from ansible_collections.rackrail.vllm.plugins.module_utils.contracts.release import GENERATE
from ansible_collections.rackrail.vllm.plugins.module_utils.proof.words import summary_rows
from ansible_collections.rackrail.vllm.plugins.plugin_utils.contracts.status import (
    GatewayStatus,
    ReplicaStatus,
    ServiceStatus,
)
from rackrail.cli.try_it import curl_line
from rackrail.results import Endpoint, Outcome, Status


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
        verdict, colour = ("healthy", "green") if service["healthy"] else ("NOT healthy", "red")
        console.print(f"{name} is {verdict} on {', '.join(service['hosts'])}: {service['detail']}", style=colour)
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


def _gateway(console: Console, gateway: GatewayStatus) -> None:
    verdict, colour = ("healthy", "green") if gateway["healthy"] else ("NOT healthy", "red")
    where = f" on {', '.join(gateway['hosts'])}" if gateway["hosts"] else ""
    console.print(f"The gateway is {verdict}{where}: {gateway['detail']}", style=colour)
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
            console.print(f"  {name} was proved at {_local_time(summary['time'])}, in {summary['seconds']:.0f} s:")
            proof(console, summary, "    ")
        else:
            console.print(f"  {name} has had only the quick check. `rackrail evaluate` tries it at length.")


def proof(console: Console, summary: Summary, indent: str) -> None:
    for check, outcome, detail in summary_rows(summary):
        whole_line(console, f"{indent}{check:<12} {outcome:<9} {detail}", None if outcome == "proved" else "yellow")


def _local_time(seconds: float) -> str:
    return time.strftime("%Y-%m-%d %H:%M:%S", time.localtime(seconds))


def _apps(console: Console, cluster: ServiceStatus) -> None:
    rows = [["Application", "State", "URL", "Replicas"]]
    for name, app in cluster.get("apps", {}).items():
        counts = ", ".join(f"{count} {deployment}" for deployment, count in app["replicas"].items())
        rows.append([name, app["state"], cluster["url"] + app["route"], counts])
    if rows[1:]:
        table(console, rows, "  ")


def _replicas(console: Console, replicas: Sequence[ReplicaStatus]) -> None:
    rows = [["Replica", "Node", "Release", "Restarts", "State"]]
    for replica in replicas:
        for node in replica["nodes"]:
            state = f"{node['state']} {node['detail']}".rstrip()
            if node["maintenance"]:
                state = f"{node['state']} (in maintenance, until `rackrail resume`)"
            rows.append([replica["name"], node["host"], str(node["release"] or "-"), str(node["restarts"]), state])
    table(console, rows, "  ")
    for replica in replicas:
        if failure := replica["last_failure"]:
            when = _local_time(failure["time"])
            console.print(f"  {replica['name']} last failed at {when}, on {failure['host']}: {failure['text']}")


def outcome(result: Outcome, *, check: bool = False) -> None:
    console = new_console()
    counts = ", ".join(f"{count} on {host}" for host, count in result["changed"].items() if count)
    console.print(f"{'Changes to make' if check else 'Changes'}: {counts or 'none'}.")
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
