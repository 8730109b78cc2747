import json

from nodes import NODES
from running import rackrail
from workloads import COMMON


def test_one_model_on_two_nodes_under_ray_serve_behind_the_same_door(lab, engine):
    options = lab.options(
        {**COMMON, "rackrail_services": {"smol": {**lab.smol, "engine": engine, "executor": "ray_serve"}}}
    )
    rackrail("deploy", *options)
    try:
        said = rackrail("chat", *options, "--json", "--max-tokens=12", "What is the capital of France?").stdout
        assert "Paris" in json.loads(said)["answer"]
        lab.sh("node1", "pgrep -f '^ray::ProxyActor'")
        assert [lab.sh(node, "pgrep -cf '^ray::RayWorker'") for node in NODES] == ["1\n", "1\n"]
        assert [lab.open_to_a_stranger(node) for node in NODES] == [{22, 8000}, {22}]
    finally:
        rackrail("remove", *options)
