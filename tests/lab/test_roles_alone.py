import json
import socket
import time
from http.server import BaseHTTPRequestHandler

import pytest
import yaml
from labs import FRESH, REWIRED, RUINED, USED
from nodes import changes_in, molecule
from running import run
from standins.background_server import BackgroundServer

from rackrail.lab import state

pytestmark = pytest.mark.usefixtures("roles_scenario")

MODEL = "/srv/local $models/smol"


@pytest.fixture(scope="module")
def lab_to_ruin(labs):
    """The scenario sets rails of its own, so it can also follow a file that has changed them."""
    return labs.lend_without_services(FRESH, USED, REWIRED, leaves=RUINED)


@pytest.fixture(scope="module")
def lab(lab_to_ruin):
    return lab_to_ruin


@pytest.fixture(scope="module")
def roles_scenario(lab):
    molecule("test", "roles")


@pytest.fixture
def play(lab, tmp_path):
    def run_role(role, *options, status=0, **variables):
        playbook = [{"hosts": "node2", "become": True, "gather_facts": False, "roles": [f"rackrail.vllm.{role}"]}]
        (tmp_path / "play.yml").write_text(yaml.safe_dump(playbook))
        return run("ansible-playbook", tmp_path / "play.yml", *lab.options(variables), *options, status=status).stdout

    return run_role


class GatedHub(BaseHTTPRequestHandler):
    """Stands in for the hub, with one gated model that no disk can hold."""

    def do_GET(self):
        allowed = self.headers["Authorization"] == "Bearer hf_hunter2"
        files = [{"type": "file", "oid": "1", "path": "model.safetensors", "size": 2**50}]
        self.send_response(200 if allowed else 401)
        self.send_header("X-Error-Code", "" if allowed else "GatedRepo")
        self.end_headers()
        self.wfile.write(json.dumps(files if "/tree/" in self.path else {"id": "big/model", "sha": "a" * 40}).encode())

    def log_message(self, *_):
        pass


def accepts_ssh(address):
    with socket.socket() as probe:
        probe.settimeout(1)
        return probe.connect_ex((address, 22)) == 0


def test_a_download_takes_up_where_it_stopped_at_the_commit_that_it_began_with(lab, play):
    lab.sh("node2", f"cd '{MODEL}'; rm tokenizer.json; touch .cache/incoming/x.incomplete")
    weights = f"stat -c '%i %Y' '{MODEL}/model.safetensors'"
    before = lab.sh("node2", weights)
    play("model", model_id=lab.smol["model"], model_path=MODEL, model_revision="no-such-branch")
    assert (
        lab.sh("node2", f"test -s '{MODEL}/tokenizer.json'; find '{MODEL}' -name '*.incomplete'; {weights}") == before
    )


@pytest.mark.slow
def test_the_token_reaches_the_hub_and_no_log_and_free_space_is_checked_first(lab, play):
    with BackgroundServer((str(state.load().controller_address), 0), GatedHub) as hub:
        endpoint = {"HF_ENDPOINT": "http://{}:{}".format(*hub.server_address)}
        model = {"model_id": "big/model", "model_path": "/srv/big", "model_env": endpoint, "status": 2}
        without, given = play("model", **model), play("model", "-vvv", rackrail_hub_token="hf_hunter2", **model)
    assert "The model is gated" in without
    assert "It needs 1048576.0 GiB more" in given
    assert "hunter2" not in given + lab.sh("node2", "journalctl --all; grep -r '' /run/rackrail")


@pytest.mark.slow
def test_rails_that_cannot_be_read_back_are_put_back(lab, play):
    before = lab.sh(
        "node2", "ip -brief -4 address show eth2; cat /sys/class/net/eth2/mtu /etc/netplan/90-rackrail.yaml"
    )
    rail = {"interface": "eth2", "address": "192.168.71.8/24", "mtu": 70000}
    assert "did not take their settings" in play("rails", rails_wanted=[rail], status=2)
    assert (
        lab.sh("node2", "ip -brief -4 address show eth2; cat /sys/class/net/eth2/mtu /etc/netplan/90-rackrail.yaml")
        == before
    )


@pytest.mark.slow
def test_an_image_is_loaded_from_its_file_once(lab, play):
    image = {f"engine_{key}": value for key, value in lab.variables["lab_engine_file"].items()}
    assert [changes_in(play("engine", **image)) for _ in range(2)] == [[1], [0]]
    assert image["engine_image"] in lab.sh("node2", "docker image ls --format '{{.Repository}}:{{.Tag}}'")


def test_a_controller_that_returns_in_the_middle_of_the_undo_keeps_nothing(lab):
    # The action plugin is left out, so that this test chooses the moment at which the controller returns.
    script = """
import sys, time
from unittest.mock import Mock
sys.path.insert(0, "/tmp/undo")
sys.modules["module_utils.base.changes"] = Mock()
from module_utils.base import system
from module_utils.network import rails
wanted = [{"interface": "eth2", "address": "192.168.73.8/24", "mtu": 1400}]
rails.try_out(Mock(check_mode=False), wanted, 3, {})
while system.attempt(["systemctl", "is-active", "rackrail-rails-undo.service"]).returncode:
    time.sleep(0.05)
time.sleep(0.5)
try:
    rails.keep(Mock(check_mode=False), wanted)
except system.NodeError as error:
    print(error)
time.sleep(3)
"""
    archive = run("sh", "-c", "tar -C plugins -cz module_utils | base64").stdout
    lab.sh("node2", "mkdir /tmp/undo; base64 -d | tar -C /tmp/undo -xz", stdin=archive)
    assert "were put back" in lab.sh("node2", "timeout 60 python3 -", stdin=script)
    assert "192.168.73." not in lab.sh("node2", "ip -4 address")


def test_a_node_that_a_change_cuts_off_undoes_it(lab, play):
    rail = {"interface": "eth0", "address": "192.168.72.8/24", "mtu": 1400}
    output = play("rails", rails_wanted=[rail], rails_revert_after=10, status=2)
    assert "undo the change by itself" in output or "were put back" in output
    deadline = time.monotonic() + 60
    while not accepts_ssh(lab.addresses["node2"]):
        assert time.monotonic() < deadline
        time.sleep(1)
    after = lab.sh("node2", "sleep 3; ip -4 address; cat /etc/netplan/90-rackrail.yaml")
    assert ("192.168.72." in after, "192.168.70.8/24" in after, "mtu 1400" in after) == (False, True, False)
