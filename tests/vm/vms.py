"""Looking at the VM nodes as an operator would."""

import contextlib
import json
import shlex
import time

import yaml
from running import run

from rackrail.lab import network, state

NODES = ("node1", "node2")
# As in the scenario, so that a later run has nothing to undo.
TUNING = {"rackrail_kernel_arguments": ["iommu=pt"], "rackrail_memlock": True}
# Nothing runs it, and it is the smallest download that has a config and safetensors.
SMALL_MODEL = "timm/resnet18.a1_in1k"

# The conditions of the lab.
FRESH_VMS = "VMs that nothing has changed"
REBOOT_PENDING = "VMs on which a run has stopped before its reboot"
CONVERGED = "VMs that the scenario has set up"
WITH_RDMA = "the same, with soft-RoCE devices"
LOSSLESS = "the same, with a lossless class and a stand-in for dcb"


class Vms:
    def __init__(self, lab, scratch):
        self._lab, self._scratch = lab, scratch

    @property
    def inventory(self):
        return self._lab.inventory

    def login(self, node, command, **options):
        """A new SSH connection each time."""
        variables = self._lab.variables
        ssh = [*shlex.split(variables["ansible_ssh_common_args"]), "-i", variables["ansible_ssh_private_key_file"]]
        target = f"{variables['ansible_user']}@{self._lab.addresses[node]}"
        return run("ssh", *ssh, "-o", "ConnectTimeout=60", target, command, **options).stdout

    def sh(self, node, script, **options):
        return self.login(node, shlex.join(["sudo", "sh", "-ec", script]), **options)

    def site(self, *options, status=0, **variables):
        argv = ("ansible-playbook", "site.yml", "-i", self.inventory, "-e", json.dumps(TUNING | variables))
        return _one_line(run(*argv, *options, status=status))

    def role(self, name, hosts, *options, status=0, **variables):
        """The role alone, in someone else's playbook."""
        play = {"hosts": hosts, "become": True, "gather_facts": False, "roles": [f"rackrail.vllm.{name}"]}
        playbook = self._scratch / "play.yml"
        playbook.write_text(yaml.safe_dump([{**play, "vars": variables}]))
        return _one_line(run("ansible-playbook", playbook, "-i", self.inventory, *options, status=status))

    @contextlib.contextmanager
    def unplugged(self, port):
        """The node still has a link, and its packets vanish."""
        switch = network.inside(state.load(), network.SWITCH)
        run(*switch, "ip", "link", "set", port, "down")
        try:
            yield
        finally:
            run(*switch, "ip", "link", "set", port, "up")


def _one_line(done):
    """Ansible folds long messages."""
    return " ".join((done.stdout + done.stderr).split())


@contextlib.contextmanager
def within(seconds):
    started = time.monotonic()
    yield
    assert time.monotonic() - started < seconds
