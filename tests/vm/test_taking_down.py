from pathlib import Path

import pytest
from labs import RUINED
from running import rackrail
from vms import CONVERGED, FRESH_VMS, LOSSLESS, REBOOT_PENDING, WITH_RDMA

from rackrail.lab import cgroups, state


@pytest.fixture
def any_vms(labs):
    conditions = (FRESH_VMS, REBOOT_PENDING, CONVERGED, WITH_RDMA, LOSSLESS)
    labs.lend(*conditions, leaves=RUINED, build=lambda: labs.replace("--vm"))


@pytest.mark.usefixtures("any_vms")
def test_down_leaves_nothing():
    lab = state.load()
    pids = cgroups.processes(cgroups.group(lab))
    assert sum("qemu" in Path(f"/proc/{pid}/comm").read_text() for pid in pids) == len(lab.nodes)
    rackrail("lab", "down")
    left = [lab.folder, cgroups.group(lab), Path("/sys/class/net", lab.uplink), *(Path(f"/proc/{pid}") for pid in pids)]
    assert [path for path in left if path.exists()] == []
