"""Open WebUI in front of the lab's service."""

import dataclasses

import pytest
from labs import FRESH, RUINED, USED
from nodes import changes_in, molecule
from running import rackrail_json

from ansible_collections.rackrail.vllm.plugins.module_utils.engine.client import Endpoint, Unproven

WEBUI = {"host": "node2", "image": "open-webui:1"}
QUESTION = {
    "model": "smol",
    "max_tokens": 12,
    "temperature": 0,
    "messages": [{"role": "user", "content": "What is the capital of France?"}],
}
DERIVE = "docker create --name=draft open-webui:1; docker commit --change='{}' draft open-webui:{}; docker rm draft"
# The conditions of the lab.
PLAIN = "Open WebUI serves without TLS, and has one chat"
SECURE = "the same, with TLS"


@pytest.fixture
def lab(labs):
    """Each test names a fixture that starts it, or finds it fit."""
    return labs.lab


def sign_in(lab):
    """As the administrator."""
    login = {
        "email": "admin@localhost",
        "password": (lab.inventory.parent / "credentials/open-webui.password").read_text().strip(),
    }
    token = Endpoint(lab.addresses["node2"], 3000).json("/api/v1/auths/signin", login)["token"]
    return Endpoint(lab.addresses["node2"], 3000, token)


def set_up(labs):
    lab = labs.lend_without_services(FRESH, USED, leaves=RUINED)
    molecule("test", "webui")
    sign_in(lab).json("/api/v1/chats/new", {"chat": {"title": "Kept"}})


@pytest.fixture
def page(labs):
    """The administrator's session, which must last through whatever the test deploys."""
    return sign_in(labs.lend(PLAIN, leaves=PLAIN, build=lambda: set_up(labs)))


@pytest.fixture
def webui_to_take_away(labs):
    labs.lend(PLAIN, SECURE, leaves=RUINED, build=lambda: set_up(labs))


def titles(page):
    return [chat["title"] for chat in page.json("/api/v1/chats/")]


def test_a_new_image_and_a_new_key_keep_the_chats_and_the_connection(lab, page):
    lab.sh("node2", DERIVE.format("ENV NEWER=1", 2))
    webui = {**WEBUI, "image": "open-webui:2", "env": {"OAUTH_CLIENT_SECRET": "it's $ecret\n%n"}}
    said = lab.site(
        "-vvv", "--diff", rackrail_webui=webui, rackrail_services={"smol": {**lab.smol, "api_key": "sesame"}}
    )
    assert titles(page) == ["Kept"]
    page.json("/api/models")
    assert "Paris" in page.json("/api/chat/completions", QUESTION)["choices"][0]["message"]["content"]
    said += lab.sh("node2", "docker inspect rackrail-webui; ps axww; journalctl -u rackrail-webui")
    assert "open-webui:2" in said
    assert [secret for secret in ("sesame", "$ecret") if secret in said] == []
    assert "SECRET=it's $ecret\n%n\0" in lab.sh(
        "node2", "cat /proc/$(pgrep -f '^/usr/bin/python3 .*open_webui')/environ"
    )


def test_with_a_gateway_key_it_offers_that_keys_models_and_its_chats_are_billed(lab, page):
    gateway = {"keys": {"people": {"models": ["assistant"]}}, "aliases": {"assistant": "smol"}}
    variables = {"rackrail_gateway": gateway, "rackrail_webui": {**WEBUI, "gateway_key": "people"}}
    lab.site(**variables)
    offered = {model["id"] for model in page.json("/api/models")["data"]}
    assert offered & {"assistant", "smol"} == {"assistant"}
    answer = page.json("/api/chat/completions", QUESTION | {"model": "assistant"})
    (row,) = rackrail_json("usage", *lab.options(variables))["usage"]
    assert (row["key"], row["completion_tokens"]) == ("people", answer["usage"]["completion_tokens"])


def test_an_image_that_ruins_the_database_and_ends_is_taken_back(lab, page):
    lab.sh("node2", DERIVE.format('CMD ["echo ruined | tee $DATA_DIR/webui.db; exit 1"]', 3))
    message = lab.refusal(1, rackrail_webui={**WEBUI, "image": "open-webui:3"})
    assert "Open WebUI has ended. Its last log lines: " in message
    assert "ruined\n  The previous one is put back." in message
    assert titles(page) == ["Kept"]


def test_with_tls_it_speaks_nothing_else_and_reaches_a_service_that_does_too(lab, labs, page):
    labs.condition = SECURE
    smol = {**lab.smol, "tls": "auto"}
    variables = {"rackrail_webui": {**WEBUI, "tls": "auto"}, "rackrail_services": {"smol": smol}}
    assert "PRIVATE KEY" not in lab.site("-vvv", "--diff", **variables)
    secure = dataclasses.replace(page, certificate=(lab.inventory.parent / "credentials/authority.crt").read_text())
    secure.json("/api/models")
    assert "Paris" in secure.json("/api/chat/completions", QUESTION)["choices"][0]["message"]["content"]
    with pytest.raises(Unproven):
        titles(page)
    assert changes_in(lab.site(**variables)) == [0, 0]


@pytest.mark.usefixtures("webui_to_take_away")
def test_taking_it_away_leaves_its_data(lab):
    rackrail_json("deploy", *lab.options({"rackrail_webui": False}))
    assert 3000 not in lab.listening("node2")
    lab.sh("node2", "grep -qr Kept /var/lib/rackrail/webui/data")
