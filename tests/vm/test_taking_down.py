import json
import re
from pathlib import Path

import pytest
from labs import RUINED
from running import rackrail
from vms import CONVERGED, FRESH_VMS, LOSSLESS, NODES, REBOOT_PENDING, SMALL_MODEL, TUNING, WITH_RDMA

from rackrail.lab import cgroups, state

UNINSTALLED = "VMs that Rackrail has left"


def test_uninstall_takes_the_share_its_models_and_the_tuning_away(vms, labs, converge):
    labs.lend(CONVERGED, WITH_RDMA, LOSSLESS, leaves=UNINSTALLED, build=converge)
    vms.role("model", "node2", model_id=SMALL_MODEL, model_path="/mnt/shared/models/small")
    vms.sh("node1", "touch /srv/shared/models/notes.txt")
    rackrail("uninstall", "--yes", "--models", "-i", vms.inventory, "-e", json.dumps(TUNING))
    assert vms.sh("node1", "cd /srv/shared/models; find -type f") == "./notes.txt\n"
    assert vms.sh("node1", "exportfs").split() == ["/srv/theirs", "192.0.2.1"]
    look = "cat /etc/fstab /proc/mounts /boot/grub/grub.cfg; ip -4 address; find /etc -name '*rackrail*'"
    for node in NODES:
        assert re.findall(r".*(?:/mnt/shared|iommu=pt|192\.168\.5[01]\.|rackrail).*", vms.sh(node, look)) == []


@pytest.fixture
def any_vms(labs):
    conditions = (FRESH_VMS, REBOOT_PENDING, CONVERGED, WITH_RDMA, LOSSLESS, UNINSTALLED)
    labs.lend(*conditions, leaves=RUINED, build=lambda: labs.replace("--vm"))


@pytest.mark.usefixtures("any_vms")
def test_down_leaves_nothing():
    lab = state.load()
    pids = cgroups.processes(cgroups.group(lab))
    assert sum("qemu" in Path(f"/proc/{pid}/comm").read_text() for pid in pids) == len(lab.nodes)
    rackrail("lab", "down")
    left = [lab.folder, cgroups.group(lab), Path("/sys/class/net", lab.uplink), *(Path(f"/proc/{pid}") for pid in pids)]
    assert [path for path in left if path.exists()] == []
