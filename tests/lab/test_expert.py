import pytest
import yaml
from nodes import molecule
from running import ROOT

MOE = yaml.safe_load((ROOT / "molecule/expert/vars/moe.yml").read_text())["moe"]


@pytest.fixture
def moe_serving(lab):
    if 0 in lab.engine_pids("moe"):
        lab.remove_services()
        molecule("test", "expert")


@pytest.mark.usefixtures("moe_serving")
def test_random_weights_fail_the_default_prompts(lab):
    message = lab.refusal(1, rackrail_services={"moe": MOE})
    assert message.startswith("services.moe: data-parallel rank 0: wrong answer: expected 'France'")


@pytest.mark.usefixtures("moe_serving")
@pytest.mark.slow
def test_a_start_that_fails_with_nothing_to_go_back_to_leaves_nothing_running(lab):
    lab.rackrail("stop", "moe")
    message = lab.refusal(1, rackrail_services={"moe": {**MOE, "args": {"seed": "many"}}})
    assert "services.moe: vllm serve: error: argument --seed: invalid int value: 'many'" in message
    assert message.endswith("The service is stopped on all of its nodes.")
    assert lab.engine_pids("moe") == [0, 0]
    assert lab.status(status=1)["moe"]["detail"] == "not running on node1, node2"
    assert lab.sh("node1", "docker ps -aq") == ""
