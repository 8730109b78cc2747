"""What leaves a node that another cluster adopts."""

from types import SimpleNamespace

from ansible_collections.rackrail.vllm.plugins.module_utils import adoption
from ansible_collections.rackrail.vllm.plugins.module_utils.base import paths, systemd
from ansible_collections.rackrail.vllm.plugins.module_utils.base.changes import Changes
from ansible_collections.rackrail.vllm.plugins.module_utils.door import front_door
from ansible_collections.rackrail.vllm.plugins.module_utils.webui import files as webui

SECRETS = ("SERVICES/llm.r2/ray.token", "SERVICES/llm.r2/group.token", "DOORS/llm/api.key", "webui/admin.password")


def test_its_services_stop_and_their_secrets_go_but_not_the_chats(tmp_path, monkeypatch):
    for name in ("SERVICES", "DOORS", "CACHES", "UNITS", "RAY_LOGS"):
        monkeypatch.setattr(paths, name, tmp_path / name)
    monkeypatch.setattr(paths, "STATE", tmp_path)
    monkeypatch.setattr(front_door, "_FOLDER", tmp_path / "front-door")
    monkeypatch.setattr(front_door, "_ROUTER_CONTROLLER", tmp_path / "keeper.py")
    monkeypatch.setattr(webui, "FOLDER", tmp_path / "webui")
    monkeypatch.setattr(webui, "DATA", tmp_path / "webui/data")
    stopped = set()
    monkeypatch.setattr(systemd, "state", lambda unit: {"active": False, "enabled": False})
    monkeypatch.setattr(systemd, "shut_down", lambda __, unit: stopped.add(unit))
    for name in (*SECRETS, f"UNITS/{webui.UNIT}", "webui/data/webui.db"):
        (tmp_path / name).parent.mkdir(parents=True, exist_ok=True)
        (tmp_path / name).write_text("old")
    adoption.leave_cluster(Changes(SimpleNamespace(check_mode=False)))
    assert stopped >= {"rackrail-engine@llm.r2.service", "rackrail-door@llm.service", webui.UNIT}
    (left,) = (path for path in tmp_path.rglob("*") if path.is_file())
    assert left.match("webui-until-*/webui.db")
