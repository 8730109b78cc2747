"""A plan at a glance: what will change and why, what that costs, and what will then run. It fits a screen."""

from collections import Counter
from collections.abc import Iterable, Iterator, Mapping

from rich.console import Console

from ansible_collections.rackrail.vllm.plugins.plugin_utils.base.problems import listing
from ansible_collections.rackrail.vllm.plugins.plugin_utils.contracts.plan import (
    Edit,
    HostPlan,
    RayClusterPlan,
    ServicePlan,
    Sizing,
)
from rackrail.cautions import cautions
from rackrail.cli.render import new_console, notices, whole_line
from rackrail.cli.render_sizing import pools_text
from rackrail.results import Plan

_COLOURS = {"+": "green", "-": "red", "~": "yellow", "!": "red"}
_VALUE_WIDTH = 80
# What a host's `todo` means. The services have lines of their own.
_HOST_WORK = {
    "amdgpu": "install the amdgpu driver",
    "rocm": "install ROCm",
    "doca": "install DOCA",
    "nvidia": "install the NVIDIA driver",
    "nic_firmware": "flash the NICs",
    "tuning": "tune the kernel",
    "membership": "store the cluster's map",
    "packages": "install packages",
    "docker": "set up Docker",
    "rails": "configure the rails",
    "roce": "configure RoCE",
    "hosts": "update /etc/hosts",
    "firewall": "update the firewall",
    "perftest": "build perftest",
    "spare_addresses": "remove old rail addresses",
    "nfs": "mount the share",
    "nfs_server": "export the share",
    "engine": "install the engine",
    "model": "fetch the model",
    "reboot": "reboot",
}


def overview(result: Plan) -> None:
    console = new_console()
    changes(console, result)
    _cluster(console, result)
    notes(console, result)
    whole_line(console, "\n--details shows every address, rank and command.", style="dim")


def changes(console: Console, result: Plan) -> None:
    hosts, endpoints = result["hosts"], _endpoints(result)
    if not any("todo" in host for host in hosts.values()):
        whole_line(console, "This plan is offline, so it shows what would run but not what would change.", "bold")
        return
    lines = [line for name, planned in endpoints.items() for line in _service_changes(name, planned)]
    lines += (f"~ {listing(names)}: {work}" for work, names in _host_work(hosts).items())
    if outsiders := [host for host in result.get("gateway", {}).get("changes_on", ()) if host not in hosts]:
        lines.append(f"~ {listing(outsiders)}: update the gateway")
    if not lines and (recording := [name for name, host in hosts.items() if host.get("todo")]):
        lines.append(f"~ {listing(recording)}: update the services' records")
    if any(cluster["apps"] for cluster in result["ray_clusters"].values()):
        whole_line(console, "Ray applications are compared with the inventory only in a deployment.", style="dim")
    if unseen := [name for name, host in hosts.items() if "todo" not in host]:
        whole_line(
            console, f"Not compared with the inventory, as this run leaves them out: {listing(unseen)}.", "yellow"
        )
    if not lines:
        whole_line(console, "A deployment will change nothing.", style="bold green")
        return
    whole_line(console, "A deployment will make these changes:\n", style="bold")
    for line in lines:
        whole_line(console, f"  {line}", style=_COLOURS.get(line.lstrip()[0]))
    counts = Counter(map(_verb, endpoints.values()))
    totals = ", ".join(f"{counts[verb]} to {verb}" for verb in ("start", "restart", "update", "stop"))
    whole_line(
        console,
        f"\nServices: {totals}. Nodes: {sum(bool(host.get('todo')) for host in hosts.values())} to change.",
        "bold",
    )


def notes(console: Console, result: Plan) -> None:
    """Without those that stand beside their service. A note that many hosts have is shown once."""
    shown = {notice for planned in _endpoints(result).values() for notice in planned.get("downtime", ())}
    hosts_of: dict[str, list[str]] = {}
    for notice in (notice for notice in result["notices"] if notice not in shown):
        host, __, text = notice.partition(": ")
        if host in result["hosts"]:
            hosts_of.setdefault(text, []).append(host)
        else:
            hosts_of[notice] = []
    if hosts_of:
        console.print()
    notices(console, [f"{listing(hosts)}: {text}" if hosts else text for text, hosts in hosts_of.items()])


def _endpoints(result: Plan) -> dict[str, ServicePlan | RayClusterPlan]:
    return {**result["services"], **result["ray_clusters"]}


def _verb(planned: ServicePlan | RayClusterPlan) -> str | None:
    if planned.get("refusal"):
        return "refuse"
    if not planned["doors"]:
        return "stop" if planned.get("downtime") else None
    if (change := planned.get("change", "none")) != "none":
        return change
    return "update" if planned.get("updates") or planned.get("edits") or planned.get("downtime") else None


def _service_changes(name: str, planned: ServicePlan | RayClusterPlan) -> Iterator[str]:
    if not (verb := _verb(planned)):
        return
    if refusal := planned.get("refusal"):
        yield from f"! {refusal}".splitlines()
        return
    release = f" as release {planned['release']}" if planned.get("release") else ""
    heading = {
        "start": f"+ {name} will start{release}",
        "restart": f"~ {name} will restart{release}",
        "update": f"~ {name} will change with no restart",
        "stop": f"- {name} will stop",
    }[verb]
    pending = f", once its {' and '.join(planned['pending'])} can be checked" if planned.get("pending") else ""
    why = "; ".join([*planned.get("reasons", ()), *planned.get("updates", ())])
    yield heading + pending + (f": {why}" if why else "")
    yield from (f"    {_edit(edit)}" for edit in planned.get("edits", ()))
    if verb != "start" or planned.get("downtime"):
        yield f"    Downtime: {' '.join(planned.get('downtime', ())) or 'none.'}"


def _edit(edit: Edit) -> str:
    before, after = (value and _shortened(value) for value in (edit["before"], edit["after"]))
    if before is None:
        return f"+ {edit['setting']} {after}".rstrip()
    if after is None:
        return f"- {edit['setting']}"
    return f"~ {edit['setting']} {before or '(set)'} -> {after or '(set)'}"


def _shortened(value: str) -> str:
    line = " ".join(value.split())
    return line if len(line) <= _VALUE_WIDTH else f"{line[:_VALUE_WIDTH]} ..."


def _host_work(hosts: Mapping[str, HostPlan]) -> dict[str, list[str]]:
    alike: dict[str, list[str]] = {}
    for name, host in hosts.items():
        if work := [_HOST_WORK.get(one, f"update the {one}") for one in host.get("todo", ()) if one != "service"]:
            alike.setdefault(", ".join(work), []).append(name)
    return alike


def _cluster(console: Console, result: Plan) -> None:
    console.print()
    alike: dict[str, list[str]] = {}
    for name, host in result["hosts"].items():
        alike.setdefault(_hardware(host), []).append(name)
    for hardware, names in alike.items():
        whole_line(console, f"{listing(names)}: {hardware}")
    for name, service in result["services"].items():
        first, *rest = _service(name, service)
        whole_line(console, first, style="bold")
        for line in rest:
            whole_line(console, f"  {line}")
    for name, cluster in result["ray_clusters"].items():
        where = listing(node["host"] for node in cluster["nodes"])
        whole_line(console, f"{name}: a Ray cluster on {where}, at {cluster['url']}", style="bold")
    addons = {
        "The gateway": result.get("gateway"),
        "Open WebUI": result.get("webui"),
        "Prometheus": result.get("monitoring"),
    }
    for title, addon in addons.items():
        if addon:
            whole_line(console, f"{title} is at {addon['url']}", style="bold")


def _hardware(host: HostPlan) -> str:
    rails = host["rails"]
    nics = f"rails on {', '.join(rail['interface'] for rail in rails)}" if rails else "no rails"
    return f"{host['gpu_count'] or 'unknown'} x {host['gpu_model'] or 'GPU'}, {nics}"


def _service(name: str, service: ServicePlan) -> Iterable[str]:
    if not service["replicas"]:
        return [f"{name}: parked, with `replicas: 0`"]
    engine, hosts = service["engine"], (node["host"] for one in service["replicas"] for node in one["nodes"])
    return [
        f"{name}: {pools_text(service)}, at {service['url']}",
        f"{engine['image'] or engine['venv']}, on {listing(hosts)}",
        *filter(None, [_memory(service["sizing"])]),
        *cautions(
            privileged=service["privileged"],
            trust_remote_code=service["trust_remote_code"],
            unpinned=service["unpinned"],
        ),
    ]


def _memory(sizing: Sizing) -> str | None:
    if sizing["weights_gib"] is None:
        return None
    cache = f", and a KV cache of about {sizing['kv_tokens']:,} tokens" if sizing["kv_tokens"] else ""
    return f"{sizing['weights_gib']:.1f} GiB of weights on each GPU{cache}"
