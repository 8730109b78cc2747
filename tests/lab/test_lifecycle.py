import signal
import subprocess
import time
from pathlib import Path

import pytest
from running import BIN, rackrail, rackrail_json, run

from rackrail.lab import cgroups, state


def footprint():
    """All that a lab could leave on this machine."""
    return {
        "namespaces": sorted(run("lsns", "--noheadings", "--output=NS", "--type=net", "--type=pid").stdout.split()),
        "mounts": Path("/proc/self/mounts").read_text(),
        "links": sorted(path.name for path in Path("/sys/class/net").iterdir()),
        "cgroups": list(cgroups.hierarchy().glob("rackrail-*")),
        "files": state.run_folder().exists(),
    }


@pytest.fixture
def footprint_before(no_lab):
    return footprint()


def test_up_is_idempotent_and_down_leaves_nothing(footprint_before):
    first = rackrail_json("lab", "up")
    holders = cgroups.processes(cgroups.group(state.load(), "node1", "network"))
    assert rackrail_json("lab", "up") == first
    assert cgroups.processes(cgroups.group(state.load(), "node1", "network")) == holders != []
    assert "has no node" in rackrail("lab", "crash", "node9", status=2).stderr

    pids = cgroups.processes(cgroups.group(state.load()))
    with subprocess.Popen(["sleep", "infinity"]) as bystander:
        rackrail("lab", "down")
        spared = bystander.poll() is None
        bystander.kill()
    assert spared
    assert footprint() == footprint_before
    assert not [pid for pid in pids if Path(f"/proc/{pid}").exists()]


@pytest.mark.parametrize("interruption", [signal.SIGINT, signal.SIGKILL])
@pytest.mark.slow
def test_an_interrupted_start_leaves_nothing(footprint_before, interruption):
    # A job that a script starts in the background ignores SIGINT, and so would its children.
    command = ["env", "--default-signal=INT", BIN / "rackrail", "lab", "up"]
    with subprocess.Popen(command, stderr=subprocess.PIPE, text=True) as starting:
        assert any("booting node2" in line for line in starting.stderr)
        time.sleep(0.3)
        starting.send_signal(interruption)
    assert starting.returncode != 0
    if interruption == signal.SIGKILL:
        assert footprint() != footprint_before
        rackrail("lab", "down")
    assert footprint() == footprint_before
