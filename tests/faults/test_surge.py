"""One replica and a spare node, under steady clients. The engine is the paced stand-in."""

import pytest
from load import none_lost
from nodes import changes_in
from running import rackrail
from standin import door, llm, status_of, streams

pytestmark = pytest.mark.usefixtures("one_replica")


def lone(lab, seed, **keys):
    return llm(lab, seed, replicas=1, **keys)


@pytest.fixture(scope="module")
def one_replica(lab, standin_engine):
    lab.site(**lone(lab, 1))


def assert_only_node1_serves(lab, release):
    status = status_of(lab)
    assert (status["condition"], status["hosts"]) == ("healthy", ["node1"])
    assert [replica["release"] for replica in status["replicas"]] == [release]
    assert lab.sh("node2", "docker ps --quiet; ls /var/lib/rackrail/services || true") == ""


def test_an_update_loses_no_request_and_frees_the_spare_again(lab):
    release = lab.next_release("llm")
    assert "no outage: a temporary replica on node2" in rackrail("plan", *lab.options(lone(lab, 2))).stdout
    with none_lost(streams(door(lab)), 4):
        lab.site(**lone(lab, 2))
    assert_only_node1_serves(lab, release)
    assert changes_in(lab.site(**lone(lab, 2))) == [0, 0]


def test_a_release_that_answers_wrongly_never_touches_the_old_one(lab):
    (before,) = status_of(lab)["replicas"]
    engine = lab.sh("node1", "docker ps --quiet")
    with none_lost(streams(door(lab)), 4):
        message = lab.refusal(1, **lone(lab, 3, env={"STANDIN_MOOD": "garbage"}))
    assert "wrong answer" in message
    assert "The old release has served throughout." in message
    assert lab.sh("node1", "docker ps --quiet") == engine
    assert_only_node1_serves(lab, before["release"])


def test_a_release_that_fails_only_on_its_own_node_is_undone_with_no_outage(lab):
    (before,) = status_of(lab)["replicas"]
    mood = "{{ {'STANDIN_MOOD': 'garbage'} if inventory_hostname == 'node1' else {} }}"
    with none_lost(streams(door(lab)), 4):
        message = lab.refusal(1, **lone(lab, 4), rackrail_engine_env=mood)
    assert message.endswith(f"Release {before['release']} is serving again.")
    assert_only_node1_serves(lab, before["release"])
