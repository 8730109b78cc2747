"""What runs under an engine's own Python."""

import inspect
import subprocess
import sys
from pathlib import Path

from ansible_collections.rackrail.vllm.plugins.module_utils.engine import introspect
from ansible_collections.rackrail.vllm.plugins.module_utils.engine.aiter_cache import aiter_variables


def test_aiters_builds_outlast_a_restart_and_stay_with_their_image(tmp_path, monkeypatch):
    def start(fingerprint):
        return aiter_variables({"home": str(tmp_path / "home"), "engine": {"fingerprint": fingerprint}}, {})

    assert start("first") == {}
    (package := tmp_path / "site/aiter/jit").mkdir(parents=True)
    (package / "module_prebuilt.so").write_text("prebuilt")
    (package.parent / "__init__.py").write_text("raise SystemExit")
    monkeypatch.syspath_prepend(tmp_path / "site")
    (tmp_path / "home/.aiter/build/of_an_unknown_image").mkdir(parents=True)

    jit = Path(start("first")["AITER_JIT_DIR"])
    built, locks = (
        [jit / "module_moe.so", tmp_path / "home/.aiter/kernel.so"],
        [jit / "lock_moe", tmp_path / "home/.aiter/lock"],
    )
    for path in (*built, *locks):
        path.touch()
    other = Path(start("second")["AITER_JIT_DIR"])
    assert ([path.name for path in other.iterdir()], list((tmp_path / "home/.aiter").iterdir())) == (
        ["module_prebuilt.so"],
        [],
    )
    monkeypatch.syspath_prepend((tmp_path / "site").rename(tmp_path / "moved"))
    assert start("first") == {"AITER_JIT_DIR": str(jit)}
    assert [path.exists() for path in (*built, *locks)] == [True, True, False, False]
    assert (jit / "module_prebuilt.so").read_text() == "prebuilt"


def test_a_vllm_folder_in_the_images_working_folder_is_not_taken_for_the_package(tmp_path):
    (tmp_path / "vllm").mkdir()
    (tmp_path / "vllm/__init__.py").write_text("raise SystemExit('the checkout')")
    source = inspect.getsource(introspect)
    done = subprocess.run([sys.executable, "-"], input=source, cwd=tmp_path, capture_output=True, text=True, check=True)
    assert "No module named 'vllm'" in done.stderr
