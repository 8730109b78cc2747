import json
from types import SimpleNamespace

import pytest
from clusters import Site, cluster_of, offline, refused, service, todo_of

from ansible_collections.rackrail.vllm.plugins.module_utils.base.system import digest
from ansible_collections.rackrail.vllm.plugins.module_utils.webui import files
from ansible_collections.rackrail.vllm.plugins.plugin_utils.components.webui.component import COMPONENT
from ansible_collections.rackrail.vllm.plugins.plugin_utils.components.webui.settings import WEBUI as SECTION
from ansible_collections.rackrail.vllm.plugins.plugin_utils.topology.build import build_topology

WEBUI = {"host": "gpu02", "env": {"ENABLE_CHANNELS": True, "OAUTH_CLIENT_SECRET": "hunter2"}}


@pytest.fixture
def site():
    site = Site()
    work = site.deploy(webui=WEBUI)["work"]["hosts"]["gpu02"]["webui"]
    settings = cluster_of(webui=WEBUI).value_of(SECTION).on_node(work["connections"], ["key"])
    site.facts["gpu02"]["webui"] = {
        "fingerprint": files.fingerprint(settings, [digest("key")]),
        "port": 3000,
        "certificate": None,
        "is_current": True,
    }
    site.facts["gpu02"]["network"]["listening_ports"].append(3000)
    site.credentials[work["password_copy"]] = "p"
    return site


def test_it_has_work_only_when_a_service_a_key_or_its_settings_change(site):
    assert todo_of(site.plan(webui=WEBUI)) == {}
    changes = (
        {"services": {"llm": service(port=8001)}},
        {"services": {"llm": service(api_key="new")}},
        {"webui": {"host": "gpu02"}},
    )
    assert ["webui" in todo_of(site.plan(**{"webui": WEBUI, **change}))["gpu02"] for change in changes] == [True] * 3


def test_it_is_connected_to_every_service_and_to_no_ray_cluster():
    services = {"a": service(hosts="gpu01"), "b": service(hosts="gpu02", port=8001, api_key=False)}
    clusters = {"work": {"engine": {"image": "ray:1"}}}
    plan = Site().plan(services=services, ray_clusters=clusters, webui=WEBUI)
    connections = plan["work"]["hosts"]["gpu02"]["webui"]["connections"]
    assert [(connection["url"], connection["key_file"]) for connection in connections] == [
        ("http://192.168.50.2:8000/v1", "/inv/credentials/a.key"),
        ("http://192.168.50.3:8001/v1", None),
    ]
    assert 3000 in plan["work"]["hosts"]["gpu02"]["firewall"]["doors"]
    assert "hunter2" not in json.dumps(plan)


@pytest.mark.parametrize("planned", [{"task": "embed"}, {"replicas": [], "doors": [], "url": ""}])
def test_a_service_that_cannot_chat_gives_it_no_work(site, planned):
    plan, cluster = site.plan(webui=WEBUI), cluster_of(webui=WEBUI)
    llm = plan["services"]["llm"]
    context = SimpleNamespace(
        cluster=cluster,
        topology=build_topology(cluster, site.facts),
        services={"llm": llm, "other": {**llm, **planned}},
        credentials={llm["api_key_file"]: digest("key"), plan["webui"]["password_file"]: "p"},
        doors={"other": SimpleNamespace(key_to_share="new")},
    )
    assert not COMPONENT.plan(context).hosts["gpu02"].is_due


def test_it_leaves_a_node_only_when_told_to(site):
    assert (todo_of(plan := site.plan()), "removes it" in plan["notices"][0]) == ({}, True)
    for webui in (False, {"host": "gpu01"}):
        assert site.plan(webui=webui)["work"]["hosts"]["gpu02"]["webui"] == {"state": "absent"}


def test_with_no_service_it_is_not_left_to_call_openai():
    settings = cluster_of(webui=WEBUI).value_of(SECTION).on_node([], [])
    env = files.environment({"settings": settings, "command": [], "session_key": "s"}, "p")
    assert (env["ENABLE_OPENAI_API"], env["ENABLE_SIGNUP"], env["ENABLE_CHANNELS"]) == ("false", "false", "true")


@pytest.mark.parametrize(
    ("webui", "words"),
    [
        (True, "Write {host: NODE}"),
        ({"host": "gpu2"}, "Did you mean gpu02"),
        ({"host": "gpu01", "urls": {"lm": "https://a/v1"}}, "there is no service lm"),
        ({"host": "gpu01", "urls": {"llm": "https://bob:pw@a/v1"}}, "rackrail_webui.urls.llm: the address has a login"),
        ({"host": "gpu01", "urls": {"lm": "https:///"}}, "there is no service lm"),
        ({"host": "gpu01", "image": "a b"}, "rackrail_webui.image: "),
    ],
)
def test_a_mistake_is_named(webui, words):
    assert words in refused(offline, webui=webui)


def test_a_port_that_is_taken_is_refused():
    assert "port 8000 of gpu01 is taken" in refused(Site().plan, webui={"host": "gpu01", "port": 8000})
