"""Other people's launch commands, written as inventories, plan as their headers expect."""

import pytest
from clusters import option
from running import rackrail_json


def has_a_local_draft(service):
    return '"model": "/srv/rackrail/models/RedHatAI/' in option(
        service["replicas"][0]["nodes"][0], "--speculative-config"
    )


def nodes_of(service):
    return [node for replica in service["replicas"] for node in replica["nodes"]]


EXPECTED = {
    "glm52-draft-from-hub": has_a_local_draft,
    "jina-embeddings": lambda service: service["task"] == "embed",
    "kimi-k3-tp16-dp2": lambda service: [option(node, "--nnodes") for node in nodes_of(service)] == ["4"] * 4,
    "llm-d-wide-ep": lambda service: ["--host" in node["argv"] for node in nodes_of(service)] == [True] * 4,
    "minimax-m25-pd-mi355x": lambda service: service["layout"]["expert"],
}


@pytest.mark.parametrize("name", EXPECTED)
def test_it_plans(samples, name):
    plan = rackrail_json("plan", "--offline", "-i", samples / f"inventories/{name}.yml")
    assert EXPECTED[name](plan["services"]["llm"])
