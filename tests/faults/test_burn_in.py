"""`check --burn` in the serving image, on the CPU. Each node has two processes that stand for GPUs."""

import pytest
import standin
from running import rackrail_json

# Python loads this by itself. A process of the burn-in is named after its GPU.
PLANTED = """
import multiprocessing, os, time
import torch

def matmul(left, right, real=torch.matmul):
    product = real(left, right)
    if multiprocessing.current_process().name == "gpu1":
        if os.environ.get("SLOW") == "True":
            time.sleep(0.01)
        elif os.environ.get("WRONG") == "True":
            product[5, 9] += 1
    return product

torch.matmul = matmul
"""


@pytest.fixture(scope="module")
def burn(lab):
    standin.install(lab)
    (lab.shared / "standin/planted").mkdir(exist_ok=True)
    (lab.shared / "standin/planted/sitecustomize.py").write_text(PLANTED)
    lab.site("--skip-tags=service", **standin.llm(lab))

    def failures(fault, status):
        variables = {
            **standin.llm(lab, env={"PYTHONPATH": f"{standin.PROGRAMS}/planted"}),
            "rackrail_engine_env": {fault.upper(): "{{ (inventory_hostname == 'node2') | string }}"},
            "rackrail_gpu_count": 2,
            # Four processes share two cores.
            "rackrail_burn_evenness": 0.2,
        }
        hosts = rackrail_json("check", "--burn", "--burn-seconds=3", *lab.options(variables), status=status)["hosts"]
        assert all(gpu["tflops"] and gpu["copy_gbs"] for host in hosts.values() for gpu in host["burn"].values())
        findings = ((name, finding) for name, host in hosts.items() for finding in host["findings"])
        return [(name, one["check"], one["found"]) for name, one in findings if one["status"] == "fail"]

    return failures


def test_sound_gpus_pass(burn):
    assert burn("nothing", 0) == []


@pytest.mark.parametrize(("fault", "check"), [("slow", "burn_speed"), ("wrong", "burn_results")])
def test_a_planted_fault_is_traced_to_its_node_and_gpu(burn, fault, check):
    ((*where, found),) = burn(fault, 1)
    assert (where, "on GPU 1" in found, "GPU 0" in found) == (["node2", check], True, False)
