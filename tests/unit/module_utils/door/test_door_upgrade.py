"""What a node is told to do when its door changes. Files are real, in a folder of the test's, and systemd is not."""

from types import SimpleNamespace

import pytest

from ansible_collections.rackrail.vllm.plugins.module_utils.base import paths, systemd
from ansible_collections.rackrail.vllm.plugins.module_utils.base.changes import Changes
from ansible_collections.rackrail.vllm.plugins.module_utils.contracts.door import completed
from ansible_collections.rackrail.vllm.plugins.module_utils.door import front_door, haproxy_parts, router

DOOR = {"port": 8000, "engines": ["192.168.50.2:20000"], "prefill": [], "supervised": True, "keyed": False}
DOOR = completed(DOOR | {"tls": False, "body_limit": 64, "router": None})


class Node(Changes):
    def __init__(self):
        super().__init__(SimpleNamespace(check_mode=False))
        self.active, self.steps = set(), []

    def run(self, *argv):
        unit = argv[-1]
        if argv[0] == "systemctl" and argv[1] not in ("enable", "disable"):
            self.steps.append(f"{argv[1]} {unit.removeprefix('rackrail-').partition('@')[0]}")
            (self.active.discard if argv[1] == "stop" else self.active.add)(unit)

    def configure(self, **keys):
        self.steps, self.changed = [], False
        front_door.configure(self, "llm", DOOR | keys, {"keys": [], "certificate": "", "key": ""}, runs_here=True)
        assert front_door.read_door("llm")["is_current"]
        return self.steps


@pytest.fixture
def node(tmp_path, monkeypatch):
    node = Node()
    places = [
        (paths, "DOORS"),
        (paths, "UNITS"),
        (front_door, "_FOLDER"),
        (front_door, "_ROUTER_CONTROLLER"),
        (router, "VENV"),
    ]
    for module, name in places:
        monkeypatch.setattr(module, name, tmp_path / name)
    for module, name in ((haproxy_parts, "output"), (haproxy_parts, "attempt"), (systemd, "attempt")):
        monkeypatch.setattr(module, name, lambda _: SimpleNamespace(stdout=""))
    monkeypatch.setattr(systemd, "state", lambda unit: dict.fromkeys(("active", "enabled"), unit in node.active))
    monkeypatch.setattr(router, "await_streams", lambda _: node.steps.append("await streams"))
    return node


def test_the_relay_is_up_before_haproxy_uses_it_and_the_router_goes_last(node, tmp_path):
    for path in ("_FOLDER/llm.cfg", "_FOLDER/llm.router.json", "VENV/bin/vllm-router"):
        (tmp_path / path).parent.mkdir(parents=True, exist_ok=True)
        (tmp_path / path).write_text("From before the relay.")
    node.active = {front_door.door_unit("llm"), front_door.router_unit("llm")}
    assert node.configure() == ["start relay", "reload-or-restart door", "await streams", "stop router"]
    assert not router.is_installed()
    assert (node.configure(), node.changed) == ([], False)


def test_only_what_has_changed_is_reloaded_and_nothing_is_left_behind(node, tmp_path):
    assert node.configure() == ["start relay", "start door"]
    assert node.configure(body_limit=1) == ["reload-or-restart relay"]
    assert node.configure(body_limit=1, port=9000) == ["reload-or-restart door"]
    assert node.configure(routes=["/a"]) == ["reload-or-restart door", "stop relay"]
    node.configure()
    front_door.remove(node, "llm")
    assert (node.active, [path for path in tmp_path.rglob("*") if path.is_file()]) == (set(), [])
