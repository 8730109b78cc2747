"""Two services with the paced engine, each on a node of its own."""

import pytest
import standin
from load import none_lost

pytestmark = pytest.mark.slow


def pair(lab, seed=1):
    def on(node, port):
        return standin.service(lab, replicas=1, hosts=node, port=port, args={"seed": seed}, proof=False)

    return {"rackrail_services": {"a": on("node1", 8000), "b": on("node2", 8001)}}


@pytest.fixture(scope="module")
def first_run(lab):
    standin.install(lab)
    return lab.site(**pair(lab))


def test_both_start_before_either_is_waited_for(first_run):
    assert first_run.index("b: write release 1, start release 1") < first_run.index("a: wait for correct answers")


@pytest.mark.usefixtures("first_run")
def test_one_is_deployed_by_name_while_the_other_serves(lab):
    before, options = lab.engine_pids("b"), ("a", *lab.options(pair(lab, 2))[2:])
    shown = lab.rackrail("plan", *options).stdout
    assert ("~ --seed 1 -> 2" in shown, "b will restart" in shown) == (True, False)
    with none_lost(standin.streams(standin.door(lab, "node2", 8001, "b")), clients=2):
        said = lab.rackrail("deploy", *options).stdout
    assert ("a has answered correctly" in said, "This run leaves out the changes to b." in said) == (True, True)
    assert lab.engine_pids("b") == before
    lab.site(**pair(lab))


@pytest.mark.usefixtures("first_run")
def test_a_rerun_fails_for_the_one_that_answers_wrongly_and_still_verifies_the_other(lab):
    mood = "/var/cache/rackrail/a/garbage"
    lab.sh("node1", f"touch {mood}")
    try:
        said = lab.site(status=2, **pair(lab))
    finally:
        lab.sh("node1", f"rm {mood}")
    assert ("services.a: wrong answer" in said, "b answers at" in said, "a answers at" in said) == (True, True, False)
    assert "These have failed, for the reasons above: a." in said
