"""Two replicas are updated, put back and rolled back under steady clients. The engine is the paced stand-in."""

import pytest
import standin
from load import none_lost
from nodes import NODES
from standin import both_doors, door, llm, releases, status_of

AWKWARD = 'it\'s "$HOME" 100%n; `id` \\\nsecond line'
SECRETS = {"MY_TOKEN": "env-hunter2", "PGPASSWORD": "pg-hunter2", "SENTRY_DSN": "https://dsn-hunter2@example.com/1"}


def described(lab, seed, env=(), **keys):
    variables = llm(lab, seed, env={"NOTE": AWKWARD, **SECRETS, **dict(env)}, api_key="given-hunter2", **keys)
    variables["rackrail_services"]["llm"]["args"]["chat-template"] = AWKWARD + "{"
    return variables


@pytest.fixture(scope="module")
def first_release(lab):
    """What its deployment printed. Each test leaves release 1 serving."""
    standin.install(lab)
    return lab.site("-vvv", "--diff", **described(lab, 1))


@pytest.mark.usefixtures("first_release")
def test_text_arrives_as_typed(lab):
    pid = lab.sh("node2", "pgrep -of '^python3 [^ ]*vllm serve'").strip()
    assert AWKWARD + "{" in lab.sh("node2", f"cat /proc/{pid}/cmdline").split("\0")
    given = {f"{name}={value}" for name, value in {"NOTE": AWKWARD, **SECRETS}.items()}
    assert given <= set(lab.sh("node2", f"cat /proc/{pid}/environ").split("\0"))


def test_no_secret_shows(lab, first_release):
    token = lab.sh("node1", "cat /var/lib/rackrail/services/llm/group.token").strip()
    visible = "ps axww; journalctl --all; docker inspect $(docker ps -q); cd /etc; grep -r '' rackrail systemd"
    for text in (first_release, *(lab.sh(node, visible) for node in NODES)):
        assert "hunter2" not in text
        assert token not in text


@pytest.mark.usefixtures("first_release")
def test_an_update_and_its_rollback_lose_no_request_at_either_door(lab):
    release = lab.next_release("llm")
    with none_lost(both_doors(lab), 4):
        lab.site(**described(lab, 2))
        assert releases(lab) == [release, release]
        assert "llm.r2 is back on release 1." in lab.rackrail("rollback", "llm").stdout
    assert releases(lab) == [1, 1]


@pytest.mark.usefixtures("first_release")
@pytest.mark.slow
def test_a_failed_start_is_undone_and_the_door_keeps_its_port_and_its_key(lab):
    broken = described(lab, 1, {"STANDIN_MOOD": "garbage"}, port=8080)
    broken["rackrail_services"]["llm"]["api_key"] = "another-key"
    with none_lost(both_doors(lab), 4):
        message = lab.refusal(1, **broken)
    assert "wrong answer" in message
    assert message.endswith("Release 1 is serving again.")
    assert (status_of(lab)["url"], lab.key("llm")) == (f"http://{door(lab).address}:8000/v1", "given-hunter2")
    assert 8080 not in lab.listening("node1")
