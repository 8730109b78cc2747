"""A replica on loopback: real supervisors from a real release folder, with short deadlines and a stand-in engine."""

import json
import socket
import subprocess
import sys

from running import ROOT, eventually

from ansible_collections.rackrail.vllm.plugins.module_utils.base.system import record_text
from ansible_collections.rackrail.vllm.plugins.module_utils.engine.client import Endpoint
from ansible_collections.rackrail.vllm.plugins.module_utils.supervision import bundle
from ansible_collections.rackrail.vllm.plugins.plugin_utils.settings.verify import checks_of

DEFAULT_CHECKS = checks_of((), "generate")

NODES = {"head": "127.0.0.1", "worker": "127.0.0.2"}
_DRIVER = """
import signal, sys
from pathlib import Path
folder = Path(sys.argv[1])
sys.path.insert(0, str(folder))
from rackrail_node.models import hashes
from rackrail_node.supervision import process, release, supervisor

class Garbage:
    def __del__(self):
        signal.raise_signal(signal.SIGTERM)

class Engine(process.EngineProcess):
    def argv(self):
        if (folder.parents[1] / "sigterm-in-a-finaliser").exists():
            Garbage()
        return [sys.executable, str(folder / "launch.py")]

hashes.STORE = folder.parents[1] / "hashes"
current = release.Release.read(folder, folder.parents[1] / "maintenance")
node = (supervisor.Head if current.host == "head" else supervisor.Worker)(current, Engine(current))
node.tick, node.lost_after, node.first_rest = 0.03, 1, 0.05
node.listen(current.spec["address"])
node.run()
"""


def _free_port():
    with socket.create_server(("127.0.0.1", 0)) as listener:
        return listener.getsockname()[1]


class Group:
    def __init__(self, root):
        self.folders, self.processes = {host: root / host for host in NODES}, {}
        self.watch_port, self.engine_port = _free_port(), _free_port()
        for host, folder in self.folders.items():
            release = folder / "releases/1"
            record = record_text({"number": 1, "spec": self._spec(host)})
            for name, text in {**bundle.files(), "release.json": record, "secrets.json": '{"env": {}}'}.items():
                (release / name).parent.mkdir(parents=True, exist_ok=True)
                (release / name).write_text(text)
            (folder / "group.token").write_text("token")
            (folder / "model").touch()

    def _spec(self, host):
        folder, address = self.folders[host], NODES[host]
        group = {"service": "llm", "nodes": list(NODES.items()), "engine_port": self.engine_port, "rails": []}
        return {
            **dict.fromkeys(("container", "venv", "ray", "gpu_memory")),
            "address": address,
            "watch_port": self.watch_port,
            "group": group,
            "needs": [str(folder / "model")],
            "env": {},
            "firewall": str(folder / "none"),
            "home": str(folder / "home"),
            "home_files": {},
            "serve": [
                sys.executable,
                str(ROOT / "tests/standins/engine.py"),
                address,
                str(self.engine_port),
                str(folder),
            ],
        }

    def accept(self, **limits):
        probe = {"model": "llm", "ranks": 1, "checks": DEFAULT_CHECKS, "start_timeout": 60, "drain_timeout": 60}
        group = self._spec("head")["group"]
        probe |= {
            "nodes": group["nodes"],
            "engine_port": self.engine_port,
            "hang_timeout": 300,
            "max_failed_starts": 3,
            **limits,
        }
        draft = self.folders["head"] / "draft"
        draft.write_text(record_text({"release": 1, "probe": probe}))
        draft.replace(draft.with_name("proven.json"))

    def boot(self, *hosts):
        for host in hosts or NODES:
            argv = [sys.executable, "-I", "-c", _DRIVER, self.folders[host] / "releases/1"]
            self.processes[host] = subprocess.Popen(argv)

    def shut_down(self, *hosts):
        for host in hosts or list(self.processes):
            process = self.processes.pop(host)
            process.terminate()
            process.wait(120)

    def state(self, host="head"):
        path = self.folders[host] / "supervisor.json"
        return json.loads(path.read_text()) if path.exists() else {}

    def reaches(self, host="head", **wanted):
        return eventually(lambda: wanted.items() <= (state := self.state(host)).items() and state, 60)

    def is_ready(self, service="llm"):
        return Endpoint(NODES["head"], self.watch_port).request(f"/ready/{service}")[0] == 200
