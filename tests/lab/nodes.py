"""Looking at the lab as an operator would."""

import itertools
import json
import re
import shlex
import time
from pathlib import Path

import yaml
from running import rackrail, rackrail_json, run

from rackrail.lab import network, state

NODES = ("node1", "node2")

_SCAN = """
import socket, sys
from concurrent.futures import ThreadPoolExecutor

def is_open(port):
    with socket.socket() as probe:
        probe.settimeout(2)
        return probe.connect_ex((sys.argv[1], int(port))) == 0

with ThreadPoolExecutor(100) as pool:
    print(*(port for port, reached in zip(sys.argv[2:], pool.map(is_open, sys.argv[2:])) if reached))
"""
# It changes with a release, a restart of an engine, a door's settings, the rails, the firewall or maintenance.
_FINGERPRINT = """
set +e; exec 2>/dev/null; cd /var/lib/rackrail
find doors maintenance.json services/*/proven.json /etc/rackrail /etc/hosts -type f -exec cksum {} + | sort
readlink /var/lib/rackrail/services/*/current
systemctl list-units --plain --no-legend --state=running 'rackrail-*@*' 'rackrail-firewall*'
docker ps -q; nft list tables | sort; ip -brief -4 address
"""


class Lab:
    def __init__(self, scratch):
        self._files = (scratch / f"{number}.yml" for number in itertools.count())

    def read(self, inventory):
        self.inventory = Path(inventory)
        group = yaml.safe_load(self.inventory.read_text())["gpu_nodes"]
        self.variables = group["vars"]
        self.addresses = {node: host["ansible_host"] for node, host in group["hosts"].items()}

    @property
    def smol(self):
        """The service that the lab's inventory has."""
        return self.variables["rackrail_services"]["smol"]

    def sh(self, node, script, **options):
        login = f"{self.variables['ansible_user']}@{self.addresses[node]}"
        ssh = [
            "ssh",
            *shlex.split(self.variables["ansible_ssh_common_args"]),
            "-i",
            self.variables["ansible_ssh_private_key_file"],
        ]
        return run(*ssh, "-o", "ConnectTimeout=5", login, shlex.join(["sudo", "sh", "-ec", script]), **options).stdout

    def options(self, variables):
        path = next(self._files)
        path.write_text(json.dumps(variables))
        return ("-i", self.inventory, "-e", f"@{path}")

    def site(self, *options, status=0, **variables):
        return run("ansible-playbook", "site.yml", *self.options(variables), *options, status=status).stdout

    def refusal(self, status, **variables):
        """The one message with which a deployment ends."""
        return rackrail_json("deploy", *self.options(variables), status=status)["error"]

    def rackrail(self, verb, *arguments, **options):
        return rackrail(verb, "-i", self.inventory, *arguments, **options)

    def status(self, status=0):
        return json.loads(self.rackrail("status", "--json", status=status).stdout)["services"]

    def key(self, service):
        return (self.inventory.parent / f"credentials/{service}.key").read_text().strip()

    def services(self):
        """The names of those that any node has, running or not."""
        folders = "".join(self.sh(node, "ls /var/lib/rackrail/services 2>/dev/null || true") for node in NODES)
        return {replica.partition(".")[0] for replica in folders.split()}

    def remove_services(self, keep=()):
        """Their keys go too, so that the next service of the same name does not inherit one."""
        if not keep and any(self.sh(node, "ls -d /etc/rackrail/gateway 2>/dev/null || true") for node in NODES):
            self.site("--tags=gateway", rackrail_gateway=False, rackrail_services={})
        if names := sorted(self.services() - set(keep)):
            self.rackrail("remove", *names)
        for name in names:
            (self.inventory.parent / f"credentials/{name}.key").unlink(missing_ok=True)

    def next_release(self, service):
        """A number is never given twice, even if its release failed or was rolled back."""
        find = f"find /var/lib/rackrail -maxdepth 4 -path '*/services/{service}*/releases/*' -printf '%f '"
        return 1 + max(int(number) for node in NODES for number in self.sh(node, find).split())

    def fingerprint(self):
        return [self.sh(node, _FINGERPRINT) for node in NODES]

    def engine_pids(self, service):
        """For each node, the process ID of the supervisor, or 0 where it does not run."""
        return [int(self.sh(node, f"systemctl show --value -p MainPID rackrail-engine@{service}")) for node in NODES]

    def supervisor(self, node, replica):
        """What the node's supervisor last wrote down, read with no Ansible run."""
        return json.loads(self.sh(node, f"cat /var/lib/rackrail/services/{replica}/supervisor.json"))

    @property
    def shared(self):
        """The folder that the nodes have as /mnt/shared."""
        return self.inventory.parents[1] / "shared"

    def controller_address(self):
        """As the nodes see it."""
        return self.sh("node1", "ss -Htn state established sport = :22").split()[3].rpartition(":")[0]

    def listening(self, node):
        return set(map(int, re.findall(r":(\d+) ", self.sh(node, "ss -Hltn"))))

    def open_to_a_stranger(self, node):
        """The listening ports that an outsider reaches, on the first rail or the management network."""
        on_switch = network.inside(state.load(), network.SWITCH)
        run(*on_switch, "ip", "address", "replace", "192.168.50.200/24", "dev", "bridge1")
        ports, rail_address = self.listening(node), f"192.168.50.{NODES.index(node) + 2}"
        found = run(*on_switch, "python", "-c", _SCAN, rail_address, *ports).stdout
        found += run("python", "-c", _SCAN, self.addresses[node], *ports).stdout
        return set(map(int, found.split()))


class Deployment:
    """Services that several tests need, and that some of those tests change."""

    def __init__(self, lab, variables, keep=()):
        """A service in `keep` is mended in place, which may spare a start. Any other is removed first."""
        self._lab, self._variables, self._keep = lab, variables, keep
        self._fingerprint = self.began = None

    def ensure(self):
        """Deploy, unless the nodes are still as the last deployment left them."""
        if self._lab.fingerprint() != self._fingerprint:
            self._lab.remove_services(self._keep)
            self.began = time.time()
            self._lab.site(**self._variables)
            self.record()

    def record(self):
        """Take the nodes to have this deployment now."""
        self._fingerprint = self._lab.fingerprint()


def changes_in(output):
    return [int(count) for count in re.findall(r"^node\d +: ok=\d+ +changed=(\d+)", output, re.MULTILINE)]


def molecule(action, scenario):
    return run("molecule", action, "--scenario-name", scenario).stdout
