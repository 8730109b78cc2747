import subprocess
import sys
from types import SimpleNamespace

import pytest

from ansible_collections.rackrail.vllm.plugins.module_utils.base import paths, systemd
from ansible_collections.rackrail.vllm.plugins.module_utils.base.changes import Changes
from ansible_collections.rackrail.vllm.plugins.module_utils.models import hashes as model_hashes


@pytest.fixture
def changes(tmp_path, monkeypatch):
    """In place of systemd, it runs a unit's program to its end, with the node's state in the test's folder."""
    monkeypatch.setattr(paths, "RUNTIME", tmp_path / "run")
    monkeypatch.setattr(model_hashes, "STORE", tmp_path / "hashes")
    monkeypatch.setattr(systemd, "state", lambda unit: {"active": False})

    class WithoutSystemd(Changes):
        def run(self, *argv):
            for copy in paths.RUNTIME.glob("*/rackrail_node/base/paths.py"):
                copy.write_text(copy.read_text().replace("/var/lib/rackrail", str(tmp_path)))
            for copy in paths.RUNTIME.glob("*/rackrail_node/base/retries.py"):
                copy.write_text(copy.read_text().replace("time.sleep(pause)", "pass"))
            subprocess.run([sys.executable, *argv[argv.index("-I") :]], env={"HOME": str(tmp_path)}, check=False)

    return WithoutSystemd(SimpleNamespace(check_mode=False))
