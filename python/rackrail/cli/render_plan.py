"""A plan in detail: nodes by rails, ranks by GPUs, memory, and each node's command."""

import itertools
import re
import shlex
from collections import defaultdict
from collections.abc import Mapping, Sequence

from rich.console import Console

from ansible_collections.rackrail.vllm.plugins.module_utils.contracts.proof import Terms
from ansible_collections.rackrail.vllm.plugins.module_utils.contracts.release import GENERATE
from ansible_collections.rackrail.vllm.plugins.plugin_utils.contracts.plan import (
    HostPlan,
    LayoutPlan,
    NodePlan,
    PoolPlan,
    RayClusterPlan,
    ReplicaPlan,
    ServicePlan,
)
from rackrail.cautions import cautions
from rackrail.cli import render_changes, render_gateway
from rackrail.cli.render import new_console, table, whole_line
from rackrail.cli.render_sizing import pools_text, sizing
from rackrail.results import Plan

_ADAPTER = re.compile(r'^([^{=]+)=|"name": *"([^"]*)"')
_TEMPLATE_SHOWN = 40


def plan(result: Plan) -> None:
    console = new_console()
    render_changes.changes(console, result)
    console.print()
    _hosts(console, result["hosts"])
    _rails(console, result["hosts"])
    sharers = _sharers(result["services"], result["hosts"])
    for name, service in result["services"].items():
        _service(console, name, service, sharers[name])
    for name, cluster in result["ray_clusters"].items():
        _ray_cluster(console, name, cluster)
    if gateway := result.get("gateway"):
        render_gateway.plan(console, gateway)
    if webui := result.get("webui"):
        whole_line(console, f"\nOpen WebUI on {webui['host']}, at {webui['url']}", style="bold")
    if watcher := result.get("monitoring"):
        whole_line(console, f"\nPrometheus on {watcher['host']}, at {watcher['url']}", style="bold")
    render_changes.notes(console, result)


def _hosts(console: Console, hosts: Mapping[str, HostPlan]) -> None:
    rows = [["Host", "Index", "Cluster address", "GPUs", "To do"]]
    for name, host in hosts.items():
        index = f"{host['index']}{'*' if host['provisional'] else ''}"
        gpus = f"{host['gpu_count'] or 'unknown'} {host['gpu_model'] or ''}"
        todo = (", ".join(host["todo"]) or "nothing") if "todo" in host else "not asked"
        rows.append([name, index, host["cluster_address"] or "unknown", gpus, todo])
    table(console, rows)
    if any(host["provisional"] for host in hosts.values()):
        console.print("* Provisional: a node keeps an index that it already has.", style="dim")


def _rails(console: Console, hosts: Mapping[str, HostPlan]) -> None:
    count = max(len(host["rails"]) for host in hosts.values())
    rows = [["Host", *(f"Rail {number}" for number in range(count))]]
    for name, host in hosts.items():
        cells = [f"{rail['interface']} {rail['address']}" for rail in host["rails"]]
        rows.append([name, *cells, *["-"] * (count - len(cells))])
    if count:
        console.print()
        table(console, rows)


def _sharers(services: Mapping[str, ServicePlan], hosts: Mapping[str, HostPlan]) -> Mapping[str, set[str]]:
    """For each service, the others that use one of its GPUs."""
    users = defaultdict[tuple[str, int], set[str]](set)
    for name, service in services.items():
        for node in (node for replica in service["replicas"] for node in replica["nodes"]):
            for gpu in node["gpus"] if hosts[node["host"]]["gpu_vendor"] != "cpu" else ():
                users[node["host"], gpu].add(name)
    sharers = defaultdict[str, set[str]](set)
    for names in users.values():
        for name in names:
            sharers[name] |= names - {name}
    return sharers


def _service(console: Console, name: str, service: ServicePlan, sharers: set[str]) -> None:
    if not service["replicas"]:
        whole_line(console, f"\n{name}: parked, with `replicas: 0`", style="bold")
        return
    pools: Mapping[str, PoolPlan] = service["pools"] or {"": service}
    replicas = {role: [replica for replica in service["replicas"] if (replica["pool"] or "") == role] for role in pools}
    whole_line(console, f"\n{name}: {pools_text(service)}, at {service['url']}", style="bold")
    engine, is_single = service["engine"], len(service["replicas"]) == 1
    version = engine["version"] or f"assumed to be {engine['planned_for']} until the engine is inspected"
    whole_line(console, f"  {engine['image'] or engine['venv']}, vLLM {version}")
    if service["task"] != GENERATE:
        whole_line(console, f"  Task: {service['task']}")
    if adapters := _adapters(service["replicas"][0]["nodes"][0]["argv"]):
        whole_line(console, f"  Adapters: {', '.join(adapters)}")
    if sharers:
        whole_line(console, f"  It shares a GPU with {', '.join(sorted(sharers))}.")
    if len(service["doors"]) > 1:
        whole_line(console, f"  It has front doors on {', '.join(service['doors'])}.")
    if service["certificate_file"]:
        whole_line(console, f"  Clients trust {service['certificate_file']}.")
    for caution in cautions(
        privileged=service["privileged"], trust_remote_code=service["trust_remote_code"], unpinned=service["unpinned"]
    ):
        whole_line(console, f"  {caution}", style="yellow")
    whole_line(console, f"  {_proof(service['proof'])}")
    for role, pool in pools.items():
        if role:
            console.print(f"\n  The {role} pool", style="bold")
        sizing(console, pool["sizing"])
        console.print()
        _ranks(console, pool["layout"], replicas[role], is_single=is_single)
    for replica in service["replicas"]:
        for node in replica["nodes"]:
            _command(console, node, "" if is_single else f", replica {replica['name']}")
    if service["router"]:
        whole_line(console, f"\n  {', '.join(service['doors'])}: the router\n    {shlex.join(service['router'])}")


def _adapters(argv: Sequence[str]) -> list[str]:
    """vLLM takes each as NAME=PATH, or as JSON with a name."""
    following = argv[argv.index("--lora-modules") + 1 :] if "--lora-modules" in argv else []
    modules = itertools.takewhile(lambda word: not word.startswith("--"), following)
    return ["".join(found.groups("")) for word in modules if (found := _ADAPTER.search(word))]


def _proof(terms: Terms | None) -> str:
    if not terms:
        return "A new release gets only the quick check, since `proof` is false."
    questions = f", and {seconds} s more for your questions" if (seconds := terms["questions_seconds"]) else ""
    floor = f" It must get {100 * terms['floor']:g} % of them right." if terms["floor"] else ""
    skipped = f" It skips {', '.join(terms['skip'])}." if terms["skip"] else ""
    traded = f" It may lose accuracy by a change of {', '.join(terms['accept'])}." if terms["accept"] else ""
    budget = f"up to {terms['seconds']} s for each replica{questions}"
    return f"A new release is proved at length and under load before it gets clients: {budget}.{floor}{skipped}{traded}"


def _ray_cluster(console: Console, name: str, cluster: RayClusterPlan) -> None:
    engine, gpus = cluster["engine"], sum(len(node["gpus"]) for node in cluster["nodes"])
    whole_line(console, f"\n{name}: a Ray cluster of {gpus} GPUs, at {cluster['url']}", style="bold")
    whole_line(console, f"  {engine['image'] or engine['venv']}, Ray {engine['ray_version'] or 'not yet asked'}")
    for caution in cautions(privileged=cluster["privileged"]):
        whole_line(console, f"  {caution}", style="yellow")
    for app, url in cluster["apps"].items():
        whole_line(console, f"  {app} at {url}")
    for node in cluster["nodes"]:
        whole_line(console, f"\n  {node['host']}: GPUs {', '.join(map(str, node['gpus']))}")
        _variables(console, node["env"])
        whole_line(console, f"    {shlex.join(node['argv'])}")


def _variables(console: Console, env: Mapping[str, str]) -> None:
    variables = " ".join(f"{name}={shlex.quote(value)}" for name, value in env.items())
    whole_line(console, f"    export {variables}", style="dim")


def _ranks(console: Console, layout: LayoutPlan, replicas: list[ReplicaPlan], *, is_single: bool) -> None:
    nodes = [(replica["name"], node) for replica in replicas for node in replica["nodes"]]
    gpus = sorted({gpu for _, node in nodes for gpu in node["gpus"]})

    def label(rank: int) -> str:
        rest, tensor = divmod(rank, layout["tensor"])
        data, stage = divmod(rest, layout["pipeline"])
        parts = (("d", data, layout["data"]), ("p", stage, layout["pipeline"]), ("t", tensor, layout["tensor"]))
        return "".join(f"{letter}{number}" for letter, number, size in parts if size > 1) or "t0"

    rows = [["Ranks", *(f"GPU {gpu}" for gpu in gpus)]]
    for replica, node in nodes:
        on_gpu = dict(zip(node["gpus"], node["ranks"], strict=True))
        title = node["host"] if is_single else f"{replica} on {node['host']}"
        rows.append([title, *(label(on_gpu[gpu]) if gpu in on_gpu else "-" for gpu in gpus)])
    table(console, rows, "  ")


def _command(console: Console, node: NodePlan, replica: str) -> None:
    first, last = node["ranks"][0], node["ranks"][-1]
    ranks = f"ranks {first} to {last}" if first < last else f"rank {first}"
    whole_line(console, f"\n  {node['host']}: {ranks}{replica}")
    _variables(console, node["env"])
    if node.get("ray_argv", node["argv"]) != node["argv"]:
        whole_line(console, f"    {shlex.join(node['ray_argv'])}")
    whole_line(console, f"    {shlex.join(_shortened(node['argv']))}")


def _shortened(argv: Sequence[str]) -> list[str]:
    """A chat template may be given whole, and be hundreds of lines long."""
    words = []
    for before, word in itertools.pairwise(["", *argv]):
        is_template = "--chat-template" in (before, word.partition("=")[0]) and "{" in word
        if is_template and ("\n" in word or len(word) > 2 * _TEMPLATE_SHOWN):
            words.append(f"{' '.join(word.split())[:_TEMPLATE_SHOWN]} ... (--json has all {len(word):,} characters)")
        else:
            words.append(word)
    return words
