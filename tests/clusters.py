"""Settings and facts of made-up clusters."""

import copy
import fnmatch
import pickle

import pytest
from ansible.inventory.manager import split_host_pattern
from machines import host_state
from made_up_nodes import Nodes

from ansible_collections.rackrail.vllm.plugins.module_utils.contracts import roster
from ansible_collections.rackrail.vllm.plugins.module_utils.firewall import nftables
from ansible_collections.rackrail.vllm.plugins.module_utils.network import hosts_file, roce
from ansible_collections.rackrail.vllm.plugins.module_utils.service import releases
from ansible_collections.rackrail.vllm.plugins.module_utils.software import perftest_build
from ansible_collections.rackrail.vllm.plugins.module_utils.storage.folders import unread_folder
from ansible_collections.rackrail.vllm.plugins.plugin_utils.base.problems import Refusal
from ansible_collections.rackrail.vllm.plugins.plugin_utils.components.gateway.reports import gateway_hosts
from ansible_collections.rackrail.vllm.plugins.plugin_utils.components.registry import COMPONENTS
from ansible_collections.rackrail.vllm.plugins.plugin_utils.engines.vllm.capabilities import capabilities_of
from ansible_collections.rackrail.vllm.plugins.plugin_utils.plan.planner import make_plan
from ansible_collections.rackrail.vllm.plugins.plugin_utils.plan.watch_list import watch_list
from ansible_collections.rackrail.vllm.plugins.plugin_utils.rollout import steps
from ansible_collections.rackrail.vllm.plugins.plugin_utils.settings.inventory import (
    HostPatterns,
    InventoryHost,
    read_cluster,
)
from ansible_collections.rackrail.vllm.plugins.plugin_utils.topology.occasion import Occasion

# Its name gives a version, and no maker of GPUs.
IMAGE = "example/vllm-openai:v0.32.0"
MODEL_PATH = "/srv/rackrail/models/org/model"
_HEALTH = {
    **dict.fromkeys(
        ("memory_bytes", "bios", "numa_balancing", "acs_bridges", "kernel_log", "nvidia_smi", "fabric_manager")
    ),
    "clock": 0.0,
    "routes": {},
    "gpus": {},
}
_OF_THE_RUN = ("limit", "hosts", "down", "from_depot", "purpose", "focus", "only")


def service(**keys):
    return {"model": "org/model", "engine": {"image": IMAGE}, **keys}


def cluster_of(hosts=("gpu01", "gpu02"), services=None, host_vars=None, **settings):
    settings = {"rail_interfaces": ["eth2", "eth3"], "gpu_count": 8, **settings}
    settings["services"] = {"llm": service()} if services is None else services
    inventory = {}
    for host in hosts:
        given = {**settings, **(host_vars or {}).get(host, {})}
        ssh_host = given.pop("ssh_host", f"{host}.example.com")
        inventory[host] = InventoryHost({f"rackrail_{name}": value for name, value in given.items()}, ssh_host, "/inv")
    return read_cluster(inventory, patterns_of(hosts), COMPONENTS)


def patterns_of(hosts):
    return HostPatterns(
        split_host_pattern,
        lambda terms: [
            host for term in terms.split(",") for host in fnmatch.filter(hosts, "*" if term == "all" else term)
        ],
    )


class Planned(dict):
    """A plan as Ansible gets it, with the planner's `value` beside it. A run that failed leaves its `ending`."""

    def __init__(self, value):
        super().__init__(value.to_vars())
        self.value, self.steps, self.ending = value, value.rollout.steps, None


def offline(**kwargs):
    return Planned(make_plan(cluster_of(**kwargs), {}))


def refused(action, *args, **kwargs):
    with pytest.raises(Refusal) as caught:
        action(*args, **kwargs)
    return str(caught.value)


def link(*addresses, rdma=None, **more):
    found = {"up": bool(addresses), "mtu": 1500, "addresses": list(addresses), "master": None, "lower": []}
    return {**found, "has_ipv6": False, "rdma_device": rdma, "pci": None, "gateway": None, **more}


def rdma_device(*interfaces, **more):
    found = {"interfaces": list(interfaces), "driver": "mlx5_core", "path": [], "infiniband": False}
    return {**found, "state": "ACTIVE", "rate_gbps": 400.0, **more}


def roce_state(interfaces):
    sysctls = {"sysctl_file": roce.sysctl_text(interfaces), "sysctls": roce.sysctls(interfaces)}
    return {**sysctls, "unit": None, "unit_runs": False, "lossless": {}, "tos": {}}


def engine(vllm="0.32.0", ray="2.56.1", fingerprint="e1", packages=None, **report):
    listed = capabilities_of(version=vllm)
    names = {
        "flags": [f"--{name}" for name in listed.flags],
        "variables": list(listed.variables),
        "choices": {},
        "arity": {},
    }
    return {
        "fingerprint": fingerprint,
        "image_id": "sha256:1",
        "repo_digests": [f"vllm/vllm-openai@sha256:{fingerprint}"],
        "packages": packages or {},
        "report": {"vllm": vllm, "ray": ray, "python": "3.12.3", "runtime": None, **names, **report},
    }


def model(**more):
    whole = {"missing": [], "damaged": [], "commit": "c1", "fingerprint": "m1", "linked_folders": {}}
    described = {"config": None, "quantization": None, "checkpoint_bytes": None, "has_pooling": False}
    return {**whole, **described, "weights": None, **more}


def content(files, changed_at=0, moved_at=0):
    return {"files": dict(files), "changed_at": dict.fromkeys(files, changed_at), "moved_at": moved_at}


class Site:
    """Nodes that have their engines and models, and take on whatever a plan tells the roles to do."""

    def __init__(self, hosts=("gpu01", "gpu02"), vendor="amd"):
        self.facts, self.credentials = {}, {}
        self.nodes, self._now = Nodes(self.facts, self.credentials), 0
        for host in hosts:
            self.add(host, vendor)

    def add(self, host, vendor="amd"):
        address = f"10.0.0.{len(self.facts) + 10}"
        gpus = [
            {"vendor": vendor, "pci": f"0000:{bus:02x}:00.0", "architecture": None, "memory_bytes": None}
            for bus in range(8)
        ]
        links = {"eth0": link(f"{address}/24"), "eth2": link(rdma="mlx5_0"), "eth3": link(rdma="mlx5_1")}
        routes = [("0.0.0.0/0", "eth0"), ("10.0.0.0/24", "eth0")]
        self.facts[host] = {
            "hostname": host,
            "host": host_state(),
            "health": copy.deepcopy(_HEALTH),
            "rail_files": {"manager": "netplan", "files": {}},
            "network": {
                "links": links,
                "routes": [{"destination": to, "interface": by, "metric": 0} for to, by in routes],
                "ssh_address": address,
                "ssh_ports": [22],
                "listening_ports": [22],
                "ephemeral_ports": [32768, 60999],
            },
            "hardware": {
                "gpus": gpus,
                "gpus_on_the_bus": gpus,
                "driver": None,
                "has_rdma": True,
                "group_ids": {"render": 992},
            },
            "gpu_paths": {},
            "rdma": {},
            "roce": roce_state([]),
            "perftest": {"runtimes": ["rocm"], "programs": []},
            "docker": {"installed": True, "running": True},
            "files": {str(releases.UNIT_FILE): None},
            "hosts_files": {"/etc/hosts": f"127.0.0.1 localhost\n127.0.1.1 {host}\n"},
            "firewall_rules": None,
            "firewall_kept": False,
            "spare_addresses": {},
            "authority": None,
            "watchdog_is_current": False,
            "site_firewalls": {},
            "mounts": {},
            "folders": {},
            "nfs_client": {"files": {"/etc/fstab": "/dev/sda1 / ext4 defaults 0 1\n"}, "mount_units": []},
            "nfs_server": {"file": None, "active": {}, "others": {}, "running": False},
            "engines": {},
            "models": {},
            "contents": {},
            "membership": None,
            "services": {},
            "settings": {},
            "doors": {},
            "roster": roster.blank_state(),
            "faults": [],
            "needs_a_spare": False,
            "is_being_upgraded": False,
            "maintenance": False,
            "maintenance_record": None,
            "depot": None,
            "gateway": None,
            "webui": None,
            "monitoring": {},
        }

    def plan(self, limit=None, hosts=None, down=(), from_depot=None, purpose="deploy", focus=(), only=(), **kwargs):
        """`limit` leaves hosts out, of which those that are `down` cannot be asked. With no limit they are lost."""
        cluster = cluster_of(hosts=hosts or tuple(self.facts), **kwargs)
        for host in cluster.hosts:
            watch, facts = watch_list(cluster, host), self.facts[host]
            for name, nic in facts["network"]["links"].items():
                if nic["rdma_device"]:
                    facts["rdma"].setdefault(nic["rdma_device"], rdma_device(name, path=[nic["pci"] or ""]))
            for name in watch["images"] + watch["venvs"]:
                facts["engines"].setdefault(name, engine())
            for path in watch["files"]:
                facts["files"].setdefault(path, None)
            for path in watch["models"]:
                facts["models"].setdefault(path, model())
            for path in watch["models"] + watch["named"]:
                facts["contents"].setdefault(path, content({f"{path}/model.safetensors": "w1"}))
            for path in watch["folders"] + watch["venvs"]:
                facts["mounts"].setdefault(path, {"mount_point": "/", "source": "/dev/sda1", "networked": False})
                facts["folders"].setdefault(path, unread_folder(path))
            facts["settings"] = self.nodes.settings_on(host, watch["settings"])
        lost = {host: "No route to host" for host in down if host in cluster.hosts and limit is None}
        in_run = cluster.hosts.keys() - lost.keys() if limit is None else limit
        present = {host: self.facts[host] for host in cluster.hosts if host in in_run}
        asked = [host for host in cluster.hosts if host not in (*present, *down)]
        is_new = not all(facts["membership"] for facts in present.values())
        other_maps = {host: self.facts[host]["membership"] for host in asked if is_new}
        records = (facts["gateway"]["gateway"] for facts in present.values() if facts["gateway"])
        of_gateway = gateway_hosts(cluster.gateway_hosts, records) if cluster.gateway is not None else []
        left_out = {host: None if host in down else self.facts[host] for host in of_gateway if host not in present}
        self._now += 60
        occasion = Occasion(purpose, lost, focus=focus, now=self._now, only=only)
        found = pickle.loads(pickle.dumps(present))
        return Planned(
            make_plan(cluster, found, self.credentials, other_maps, from_depot, left_out=left_out, occasion=occasion)
        )

    def deploy(self, verdicts=(), **kwargs):
        """Return the plan. The run ends where a step refuses, or after the steps for a failure."""
        plan = self.plan(**kwargs)
        settings = {key: value for key, value in kwargs.items() if key not in _OF_THE_RUN}
        self.nodes.cluster = cluster_of(hosts=kwargs.get("hosts") or tuple(self.facts), **settings)
        self.prepare(plan["work"])
        plan.ending = self.nodes.take(plan.steps, verdicts)
        if plan.ending is None and "departure" in plan["work"]["awaits"]:
            self.prepare(self.plan(**kwargs)["work"])
        return plan

    def prepare(self, work):
        """Do what the host components' roles would."""
        for host, variables in copy.deepcopy(work["hosts"]).items():
            facts = self.facts[host]
            facts["membership"] = {**copy.deepcopy(work["shared"]["membership"]), "node": host}
            facts["host"]["packages"] |= {name: ["1"] for name in variables["packages"]}
            if any(run["role"] == "rails" and host in run["hosts"] for run in work["phases"]["fabric"]):
                self.nodes.set_rails(host, variables["rails"])
            facts["roce"] = roce_state(variables["roce"]["interfaces"])
            perftest = variables["perftest"]
            facts["perftest"]["programs"] = [str(perftest_build.program_of(perftest["commit"], perftest["runtime"]))]
            entries = work["shared"]["hosts"]
            facts["hosts_files"]["/etc/hosts"] = hosts_file.with_entries(facts["hosts_files"]["/etc/hosts"], entries)
            for of_component in variables.values():
                facts["files"] |= of_component.get("files", {}) if isinstance(of_component, dict) else {}
            if watchdog := variables.get("watchdog"):
                stored = {
                    **copy.deepcopy(work["shared"]["watchdog"]["roster"]),
                    "node": host,
                    "watch": watchdog["watch"],
                }
                facts["roster"].update(stored=stored, token="token", is_unsure=False)
                facts["watchdog_is_current"] = True
                self.nodes.fence(facts, **watchdog["lag"])
            facts["firewall_rules"] = None
            facts["files"] |= dict.fromkeys(map(str, nftables.FILES))
            if (ports := variables["firewall"])["closed"]:
                rules = nftables.rules_of(work["shared"]["firewall"], ports["closed"], ports["open"])
                facts.update(firewall_rules=rules, firewall_kept=True)
                facts["files"] |= nftables.files_for(rules)


def nodes_of(plan, name="llm"):
    return plan["services"][name]["replicas"][0]["nodes"]


def option(node, flag):
    argv = node["argv"]
    return argv[argv.index(flag) + 1] if flag in argv else None


def steps_of(plan, kind, subject=None):
    """Of a plan or a rollback, without the steps for a failure."""
    return [step for step in plan.steps if type(step) is kind and subject in (None, step.subject)]


def subjects_of(plan, kind):
    return [step.subject for step in steps_of(plan, kind)]


def releases_started(plan):
    return {step.subject: step.release for step in steps_of(plan, steps.Start)}


def fallback_of(plan, replica="llm"):
    """The step that starts the previous release if the new one fails."""
    on_failure = steps_of(plan, steps.Prove, replica)[0].on_failure
    return next((step for step in on_failure if isinstance(step, steps.Start)), None)


def blocker_of(plan):
    (block,) = steps_of(plan, steps.Block)
    return block.message


def final_door(plan, name="llm"):
    return steps_of(plan, steps.ConfigureDoor, name)[-1].door


def artifacts_of(plan, name):
    """By host, the variables with which it fetches that engine or model."""
    return {host: work["artifacts"][name] for host, work in plan["work"]["hosts"].items() if name in work["artifacts"]}


def todo_of(plan):
    return {host: planned["todo"] for host, planned in plan["hosts"].items() if planned.get("todo")}
