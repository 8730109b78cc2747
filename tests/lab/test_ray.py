import pytest
from nodes import NODES, molecule


@pytest.fixture(scope="module")
def lab(lab_to_rewire):
    return lab_to_rewire


@pytest.fixture(scope="module")
def ray_scenario(lab):
    molecule("test", "ray")
    yield
    molecule("cleanup", "ray")


@pytest.mark.usefixtures("ray_scenario")
def test_a_stranger_reaches_none_of_rays_ports(lab):
    assert 20010 in lab.listening("node1")
    assert [lab.open_to_a_stranger(node) for node in NODES] == [{22, 8001}, {22}]


@pytest.mark.usefixtures("ray_scenario")
def test_even_a_member_needs_the_token(lab):
    lab.sh("node2", "echo wrong >/tmp/token")
    ask = (
        "RAY_AUTH_MODE=token RAY_AUTH_TOKEN_PATH={} RAY_USAGE_STATS_ENABLED=0 "
        "timeout 60 /mnt/shared/venvs/vllm/bin/ray status --address 192.168.50.2:20010 2>&1"
    )
    assert "2.0/2.0 GPU" in lab.sh("node2", ask.format("/var/lib/rackrail/services/gpt2/ray.token"))
    assert "authentication" in lab.sh("node2", ask.format("/tmp/token"), status=None).lower()
