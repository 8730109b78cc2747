"""Check mode, with a pip that is as old as Ubuntu 22.04's or Rocky 9's."""

from types import SimpleNamespace

import pytest

from ansible_collections.rackrail.vllm.plugins.module_utils.base.changes import Changes
from ansible_collections.rackrail.vllm.plugins.module_utils.base.system import NodeError
from ansible_collections.rackrail.vllm.plugins.module_utils.software import venvs


def checked(folder, complaint):
    (folder / "bin").mkdir()
    (folder / "bin/pip").touch()
    (folder / "bin/python").write_text(f"#!/bin/sh\necho '{complaint}' >&2\nexit 2\n")
    (folder / "bin/python").chmod(0o755)
    warnings = []
    changes = Changes(SimpleNamespace(check_mode=True, warn=warnings.append))
    venvs.install(changes, str(folder), ["six==1.16.0"], None)
    return changes.changed, warnings


def test_a_pip_with_no_dry_run_counts_as_a_change(tmp_path):
    changed, (warning,) = checked(tmp_path, "no such option: --dry-run")
    assert changed
    assert "older than 22.2" in warning


def test_any_other_failure_of_pip_still_fails(tmp_path):
    with pytest.raises(NodeError, match="No matching distribution"):
        checked(tmp_path, "ERROR: No matching distribution found for six")
