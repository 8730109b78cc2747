"""Whether the run that holds a lock has ended."""

import subprocess
import sys

from running import eventually

from ansible_collections.rackrail.vllm.plugins.plugin_utils.actions import run_identity


def test_a_killed_run_is_over_at_once_but_only_on_its_own_machine():
    with subprocess.Popen([sys.executable, "-c", "input()"], stdin=subprocess.PIPE) as process:
        run = run_identity.run_of(process.pid)
        assert not run_identity.has_ended(run)
        process.kill()
        eventually(lambda: run_identity.has_ended(run))
    assert not run_identity.has_ended(run | {"machine": "another"})
