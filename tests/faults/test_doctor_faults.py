"""Faults planted under real vLLM, and what the doctor makes of each."""

import tarfile
import time

import pytest
from clients import gpt2
from nodes import Deployment
from running import eventually, rackrail_json, run

from rackrail.lab import network, state

MODEL = "/mnt/shared/models/distilbert/distilgpt2"
RESTART = "systemctl restart rackrail-engine@llm"
SQUAT = "systemd-run --collect --unit=squatter python3 -m http.server -d /var/empty 20000"


def services(lab, args=(), **keys):
    llm = gpt2(lab, {"api-server-count": 1, **dict(args)}, layout={"data": 2}, api_key="open-sesame")
    return {"rackrail_services": {"llm": {**llm, "env": {**llm["env"], **keys}}}}


@pytest.fixture(scope="module")
def deployment(lab):
    return Deployment(lab, services(lab))


@pytest.fixture
def serving(deployment):
    """With no fault since its deployment began."""
    deployment.ensure()


@pytest.fixture
def head_stopped(lab, deployment):
    """The service is deployed, and nothing of it runs on node1, so its port there is free."""
    if not lab.services():
        deployment.ensure()
    lab.sh("node1", "systemctl stop rackrail-engine@llm")


@pytest.fixture
def doctor(lab):
    """It reads the logs from the start of the test on."""
    since = f"--since=@{time.time():.0f}"

    def ask(*options, status=1, **variables):
        return rackrail_json("doctor", *lab.options(services(lab) | variables), since, *options, status=status)

    return ask


def first(diagnosis):
    return diagnosis["findings"][0]["kind"], diagnosis["findings"][0]["source"]


def until_head(lab, phase, detail=""):
    eventually(lambda: (head := lab.supervisor("node1", "llm"))["phase"] == phase and detail in head["detail"], 200, 1)


@pytest.mark.usefixtures("serving")
def test_a_healthy_cluster_shows_nothing_and_its_bundle_has_no_secret(lab, deployment, doctor, tmp_path):
    token = lab.sh("node1", "cat /var/lib/rackrail/services/llm/group.token").strip()
    assert doctor(f"--since=@{deployment.began:.0f}", f"--bundle={tmp_path}/b.tar.gz", status=0)["unexplained"] == {}
    with tarfile.open(tmp_path / "b.tar.gz") as bundle:
        texts = {file.name: bundle.extractfile(file).read().decode() for file in bundle if file.isfile()}
    assert "Application startup complete" in texts["rackrail-doctor/node1/llm.log"]
    assert "192.168.50.3/24" in texts["rackrail-doctor/node2/state.txt"]
    assert [name for name, text in texts.items() if "open-sesame" in text or token in text] == []


@pytest.mark.usefixtures("serving")
def test_a_node_that_is_away(doctor):
    assert first(doctor(ansible_port="{{ 2222 if inventory_hostname == 'node2' else 22 }}")) == ("liveness", "node2")


@pytest.mark.usefixtures("serving")
def test_a_link_that_is_down_is_traced_to_its_port(lab, doctor):
    port = (*network.inside(state.load(), network.SWITCH), "ip", "link", "set", "node2-eth2")
    run(*port, "down")
    try:
        lab.sh("node1", RESTART)
        until_head(lab, "waiting", "eth2")
        diagnosis = doctor()
    finally:
        lab.sh("node1", "systemctl stop rackrail-engine@llm")
        run(*port, "up")
    assert first(diagnosis) == ("roce-fabric", "the fabric")
    assert diagnosis["findings"][0]["cause"].startswith("node2 eth2")


@pytest.mark.usefixtures("head_stopped")
@pytest.mark.parametrize(
    ("plant", "mend", "phase", "kind"),
    [
        (f"mv {MODEL} {MODEL}.away", f"mv {MODEL}.away {MODEL}", "waiting", "model-files"),
        (
            f"cd {MODEL}; mv model.safetensors whole; head -c 99999 whole >model.safetensors",
            f"cd {MODEL}; mv whole model.safetensors",
            "waiting",
            "model-files",
        ),
        (SQUAT, "systemctl stop squatter", "resting", "ports-firewall"),
    ],
    ids=["model_gone", "shard_cut_short", "port_taken"],
)
def test_a_start_that_cannot_succeed(lab, doctor, plant, mend, phase, kind):
    lab.sh("node1", f"{plant}; {RESTART}")
    try:
        until_head(lab, phase, "" if phase == "resting" else "storage" if ".away" in plant else "its own files")
        assert first(doctor())[0] == kind
    finally:
        lab.sh("node1", f"systemctl stop rackrail-engine@llm; {mend}")


@pytest.mark.usefixtures("head_stopped")
def test_a_deployment_that_changes_nothing_and_fails_names_the_cause(lab):
    lab.site(**services(lab))
    lab.sh("node1", f"systemctl stop rackrail-engine@llm; {SQUAT}; {RESTART}")
    try:
        said = rackrail_json("deploy", *lab.options(services(lab)), status=1)
    finally:
        lab.sh("node1", "systemctl stop rackrail-engine@llm squatter")
    assert first(said["diagnosis"])[0] == "ports-firewall"


@pytest.mark.usefixtures("head_stopped")
def test_a_failed_deployment_ends_with_the_diagnosis(lab, doctor):
    broken = lab.options(services(lab, GLOO_SOCKET_IFNAME="nope0") | {"rackrail_waive": ["all_reduce"]})
    said = rackrail_json("deploy", *broken, status=1)
    assert "\n  GLOO_SOCKET_IFNAME or NCCL_SOCKET_IFNAME names a NIC that this node lacks" in said["error"]
    assert first(said["diagnosis"])[0] == "interface-selection"
    assert first(doctor(status=0))[0] == "interface-selection"
