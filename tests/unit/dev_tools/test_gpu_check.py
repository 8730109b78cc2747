"""`make test-gpu`, as far as it can run with no GPU."""

from checked_nodes import Server
from tools import gpu_check

from ansible_collections.rackrail.vllm.plugins.module_utils.base import system

# Stand-ins that keep the GPU's used memory, in MiB, in a file.
TORCH = """
import atexit, pathlib, types
uint8, used = None, pathlib.Path("used")
cuda = types.SimpleNamespace(mem_get_info=lambda: (0, 81000 << 20), synchronize=lambda: None)
def ones(size, **where):
    used.write_text(str(size >> 20))
    atexit.register(used.unlink)
"""
NVIDIA_SMI = """#!/bin/sh
[ -e used ] && read -r used < used
echo "00000000:15:00.0, ${used:-0} MiB, 81000 MiB"
"""


def test_with_no_gpu_it_says_so(monkeypatch, capsys):
    monkeypatch.setattr(gpu_check, "read_hardware", lambda: {"gpus": [], "gpus_on_the_bus": []})
    assert (gpu_check.main(), capsys.readouterr().out) == (0, "This machine has no GPU, so nothing was tested.\n")


def test_it_reports_a_bad_link_and_a_python_that_cannot_use_the_gpus(tmp_path):
    (server := Server(tmp_path)).gpu(1, current_link_width=4)
    failures = {
        name: found for status, name, found in gpu_check.outcomes(server.discover()["facts"]) if status == "fail"
    }
    assert list(failures) == ["discovery", "pcie_links"]
    assert failures["discovery"].startswith("8 GPUs (amd gfx942), driver 6.14.14; ")


def test_the_memory_wait_lasts_while_another_process_holds_memory(tmp_path, monkeypatch):
    (tmp_path / "torch.py").write_text(TORCH)
    (smi := tmp_path / "nvidia-smi").write_text(NVIDIA_SMI)
    smi.chmod(0o755)
    monkeypatch.chdir(tmp_path)
    monkeypatch.setattr(system, "SEARCH_PATH", str(tmp_path))
    status, __, found = gpu_check.memory_wait([{"vendor": "nvidia", "pci": "0000:15:00.0"}])
    assert status == "pass"
    assert found.startswith("it waited for the memory of GPU 0000:15:00.0, of which 26 GiB are in use, and went on")
