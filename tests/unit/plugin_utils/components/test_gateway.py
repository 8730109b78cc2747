import copy
import datetime

import pytest
import yaml
from certificates import write_pair
from clusters import Site, cluster_of, offline, refused, service, todo_of

from ansible_collections.rackrail.vllm.plugins.module_utils.base.system import digest
from ansible_collections.rackrail.vllm.plugins.plugin_utils.components.gateway import reports
from ansible_collections.rackrail.vllm.plugins.plugin_utils.exports.formats import Request, export
from ansible_collections.rackrail.vllm.plugins.plugin_utils.identity.gateway_keys import (
    keep_copies,
    read_copies,
    settle,
)


def small(port, **keys):
    return service(port=port, **{"layout": {"tensor": 1}, "hosts": "gpu01", **keys})


SERVICES = {
    "llm": small(8000, args={"lora-modules": ["legal=/srv/legal"]}),
    "next": small(8001, served_name="org/next"),
}


def planned(services=SERVICES, **gateway):
    return offline(services=services, gateway=gateway, gpu_model="MI300X")["gateway"]


def leads(gateway, name):
    return [
        [(route["service"], route["model"], route["weight"]) for route in split] for split in gateway["models"][name]
    ]


class Gateways(Site):
    """Its nodes take on the gateway's work too, before and after the rollout."""

    def work(self, **settings):
        return self.plan(**{"services": SERVICES, **settings})["work"]["shared"]["gateway"]

    def run(self, **settings):
        self.deploy(**{"services": SERVICES, **settings})
        return self.apply(self.work(**settings))

    def apply(self, work):
        keys = {
            name: [one or digest([name, work["planned"]["generation"]]) for one in own]
            for name, own in work["keys"].items()
        }
        for path in [path for path in self.credentials if "gateway@" in path]:
            del self.credentials[path]
        self.credentials |= {f"/inv/credentials/gateway@{name}.key": own[0] for name, own in keys.items()}
        for host, here in work["hosts"].items():
            state = {"gateway": copy.deepcopy(work["planned"]), "keys": keys, "door_keys": work["door_keys"]}
            state |= {"runs_here": here["state"] == "open", "is_open": True, "is_current": True, "certificate": ""}
            self.facts[host]["gateway"] = state
        return work


def test_the_least_setting_gives_one_key_for_every_model_on_the_first_node():
    gateway = offline(services=SERVICES, gateway=True, gpu_model="MI300X")["gateway"]
    assert (gateway["url"], gateway["hosts"]) == ("http://gpu01.example.com:4000/v1", ["gpu01"])
    assert gateway["key_files"] == {"default": "/inv/credentials/gateway@default.key"}
    assert gateway["keys"]["default"]["models"] == ["legal", "llm", "next", "org/next"]
    assert (leads(gateway, "next"), leads(gateway, "legal")) == ([[("next", "org/next", 1)]], [[("llm", "legal", 1)]])
    assert planned(keys=None)["keys"] == {}


def test_a_key_may_use_what_it_lists_and_aliases_that_lead_nowhere_else():
    aliases = {"default": "llm", "canary": {"llm": 9, "next": 1}, "off": {"llm": 1, "next": 0}, "safe": ["llm", "next"]}
    listed = {"base": ["llm"], "both": "llm, next", "alias": ["canary"], "tuned": ["legal"]}
    gateway = planned(aliases=aliases, keys={name: {"models": models} for name, models in listed.items()})
    assert {name: key["models"] for name, key in gateway["keys"].items()} == {
        "base": ["default", "llm", "off"],
        "both": ["canary", "default", "llm", "next", "off", "org/next", "safe"],
        "alias": ["canary"],
        "tuned": ["legal"],
    }
    assert leads(gateway, "safe") == [[("llm", "llm", 1)], [("next", "org/next", 1)]]


def test_a_canary_can_take_its_services_name_and_each_is_billed_apart():
    services = {"llm": small(8000), "new": small(8001, served_name="llm")}
    gateway = planned(services, aliases={"llm": {"llm": 9, "new": 1}}, keys={"team": {"models": ["llm"]}})
    assert [(route["model"], route["billed"]) for route in gateway["models"]["llm"][0]] == [
        ("llm", "llm"),
        ("llm", "new"),
    ]
    assert gateway["keys"]["team"]["models"] == ["llm"]


@pytest.mark.parametrize(
    ("given", "seconds"),
    [
        (datetime.date(1970, 1, 2), 2 * 86400),
        ("1970-01-02", 2 * 86400),
        ("1970-01-02T03:00+02:00", 86400 + 3600),
        (datetime.datetime(1970, 1, 2, 1), 86400 + 3600),
    ],
)
def test_a_key_works_through_its_last_day(given, seconds):
    assert planned(keys={"a": {"expires": given}})["keys"]["a"]["expires"] == seconds


@pytest.mark.parametrize(
    ("gateway", "message"),
    [
        ({"keys": {"a": {"models": ["lln"]}}}, "keys.a.models: there is no model lln"),
        ({"keys": {"a": {"models": None}}}, "names no model"),
        ({"keys": {"a": {"tokens_per_day": "50M"}}}, "a whole number"),
        ({"keys": {"a": {"request_per_minute": 1}}}, "Did you mean requests_per_minute?"),
        ({"keys": {"a": "hunter2"}}, "{key: YOUR-KEY}"),
        ({"keys": {"a": {"key": "hunter2"}, "b": {"key": "hunter2"}}}, "a has the same key"),
        ({"keys": {"a": {"key": False}}}, "nobody in without a key"),
        ({"keys": {"../a": {}}}, "not a key's name"),
        ({"keys": {"a": {"expires": "30/06/2027"}}}, "2027-06-30"),
        ({"aliases": {"a": "nxt"}}, "Did you mean next?"),
        ({"aliases": {"a": "llm", "b": "a"}}, "a is an alias too"),
        ({"aliases": {"a": {"llm": 0}}}, "nowhere"),
        ({"aliases": {"a": {"llm": 0.9, "next": 0.1}}}, "a whole number"),
        ({"hosts": "gpu9"}, "matches no host in the inventory"),
        ({"port": 8000}, "taken by llm"),
        ({"cors_origins": ["https://a.example.com/chat"]}, "not an origin"),
    ],
)
def test_a_mistake_is_named_before_any_node_is_asked(gateway, message):
    said = refused(planned, **gateway)
    assert (message in said, said.count("rackrail_gateway."), "hunter2" in said) == (True, 1, False), said


def test_a_name_must_lead_to_one_place_and_one_task():
    twins = {"a": small(8000, served_name="llm"), "b": small(8001, served_name="llm")}
    assert "llm: {a: 1, b: 1}" in refused(planned, twins)
    mixed = {"a": small(8000, task="generate"), "b": small(8001, task="embed")}
    assert "differ in their tasks" in refused(planned, mixed, aliases={"both": ["a", "b"]})


def test_a_second_run_has_no_work_and_only_verifies():
    site = Gateways()
    assert "gateway" in site.plan(services=SERVICES, gateway=True)["work"]["awaits"]
    first = site.run(gateway=True)
    assert {host: work["state"] for host, work in first["hosts"].items()} == {"gpu01": "open", "gpu02": "known"}
    work = site.work(gateway=True)
    assert (todo_of(site.plan(services=SERVICES, gateway=True)), work["needs_secrets"]) == ({}, False)
    assert [question["model"] for question in work["questions"]] == ["llm", "org/next"]
    site.facts["gpu01"]["gateway"]["is_current"] = False
    assert todo_of(site.plan(services=SERVICES, gateway=True)) == {"gpu01": ["gateway"]}


def test_it_stays_on_its_node_when_another_comes_first():
    site = Gateways()
    site.run(gateway=True)
    site.add("gpu00")
    assert site.plan(services=SERVICES, gateway=True)["gateway"]["hosts"] == ["gpu01"]


def test_neither_an_old_copy_nor_a_node_that_was_away_brings_a_revoked_key_back():
    site, both, one = (
        Gateways(),
        {"keys": {"a": {}, "b": {}}, "hosts": "gpu01,gpu02"},
        {"keys": {"a": {}}, "hosts": "gpu01,gpu02"},
    )
    site.run(gateway=both)
    copies, keys = dict(site.credentials), site.facts["gpu01"]["gateway"]["keys"]
    assert "leaves out gpu01" in site.apply(site.work(gateway=one, limit=["gpu02"]))["failure"]
    assert (
        site.facts["gpu02"]["gateway"]["gateway"]["services"] == site.facts["gpu01"]["gateway"]["gateway"]["services"]
    )
    site.credentials |= copies
    assert site.work(gateway=both)["keys"] == {"a": keys["a"], "b": [None]}
    for facts in site.facts.values():
        facts["gateway"] = None
    assert site.work(gateway=both)["keys"] == keys


def test_before_a_rollout_it_learns_a_doors_new_form_and_keeps_an_alias_that_would_lead_nowhere(tmp_path):
    site = Gateways()
    site.run(gateway={"aliases": {"chat": "llm"}, "keys": {"a": {"models": ["chat"]}, "b": {}}})
    services = {**SERVICES, "llm": {**SERVICES["llm"], "port": 9000, "api_key": "new", "tls": write_pair(tmp_path)}}
    changed = {
        "services": services | {"new": small(8002)},
        "gateway": {"aliases": {"chat": "new"}, "keys": {"a": {"models": ["chat"]}}},
    }
    early = site.work(**changed)
    doors = {(door["port"], door["name"]) for door in early["planned"]["services"]["llm"]["doors"]}
    assert (doors, early["door_keys"]["llm"]) == ({(8000, None), (9000, "door")}, [digest("key"), digest("new")])
    assert (leads(early["planned"], "chat"), list(early["keys"])) == ([[("llm", "llm", 1)]], ["a"])
    assert "chat" in early["planned"]["keys"]["a"]["models"]
    site.apply(early)
    site.deploy(**changed)
    late = site.work(**changed)["planned"]
    assert (leads(late, "chat"), len(late["services"]["llm"]["doors"])) == ([[("new", "new", 1)]], 1)


def test_a_public_address_brings_tls_and_false_takes_it_away():
    site = Gateways()
    site.run(gateway=True)
    assert "not in the inventory" in site.plan(services=SERVICES)["notices"][-1]
    gone = site.work(gateway=False)
    assert (gone["hosts"]["gpu01"]["is_leaving"], gone["planned"]["former_hosts"]) == (True, ["gpu01"])
    site.facts["gpu01"]["network"]["links"]["eth0"]["addresses"].append("203.0.113.9/24")
    public = site.work(gateway=True)
    assert (public["needs_certificate"], "203.0.113.9" in public["planned"]["names"]) == (True, True)


def test_the_chat_ui_and_prometheus_use_it():
    site, settings = Gateways(), {"gateway": {"hosts": "gpu02"}, "monitoring": {"host": "gpu01"}}
    site.run(**settings)
    hosts = site.plan(services=SERVICES, webui={"host": "gpu01", "gateway_key": "default"}, **settings)["work"]["hosts"]
    (connection,) = hosts["gpu01"]["webui"]["connections"]
    assert (connection["url"], connection["key_file"]) == (
        "http://192.168.50.3:4000/v1",
        "/inv/credentials/gateway@default.key",
    )
    assert hosts["gpu01"]["monitoring"]["prometheus"]["targets"][-1]["targets"] == ["192.168.50.3:9472"]
    assert hosts["gpu02"]["firewall"]["doors"] == [4000, 9472]
    assert "no key of this name" in refused(
        site.plan, services=SERVICES, webui={"host": "gpu01", "gateway_key": "x"}, **settings
    )


def test_keys_are_settled_by_their_digests_and_a_revoked_copy_is_set_aside(tmp_path):
    cluster = cluster_of(gateway={"keys": {"given": {"key": ["one", "two"]}}})
    work = {"keys": {"given": [digest("one"), digest("two")], "kept": [digest("held")], "new": [None]}}
    secrets = settle(
        work | {"door_keys": {"llm": [digest("door")]}, "needs_certificate": False}, cluster, ["door", "held"], None
    )
    assert (secrets["keys"]["given"], secrets["keys"]["kept"], len(secrets["keys"]["new"][0])) == (
        ["one", "two"],
        ["held"],
        48,
    )
    keep_copies(tmp_path, secrets["keys"])
    keep_copies(tmp_path, {"given": ["one"], "kept": ["other"]})
    assert (read_copies(tmp_path), read_copies(tmp_path / ".replaced").keys()) == (
        {"given": "one", "kept": "other"},
        {"kept", "new"},
    )
    assert (tmp_path / "gateway@kept.key").stat().st_mode & 0o777 == 0o600


def test_usage_is_summed_over_its_hosts_and_only_those_can_be_missing():
    row = {"day": "2027-01-04", "key": "a", "model": "llm", "requests": 2, "prompt_tokens": 9, "completion_tokens": 4}
    row |= {"audio_seconds": 0, "unfinished": 1}
    record = {"generation": 2, "hosts": [["gpu01", ""], ["edge", ""]], "former_hosts": ["gpu02", "sold"]}
    answered = {
        "gpu01": {"usage": [row], "gateway": record},
        "gpu02": {"usage": [row, row | {"key": "b"}], "gateway": None},
    }
    summed = reports.summed_usage(answered | {host: {"msg": "No route to host"} for host in ("gpu03", "edge")})
    doubled = {"requests": 4, "prompt_tokens": 18, "completion_tokens": 8, "unfinished": 2}
    assert (summed["usage"], list(summed["missing"])) == ([row | doubled, row | {"key": "b"}], ["edge"])


@pytest.mark.parametrize(
    ("first", "second", "condition"),
    [("up", "up", "healthy"), ("drained", "up", "degraded"), ("off", "up", "degraded"), ("off", "off", "down")],
)
def test_its_status_has_a_condition_and_the_url_of_a_host_in_service(first, second, condition):
    record = {"generation": 1, "hosts": [["a", "a"], ["b", "b"]], "port": 4000, "tls": False, "keys": {}, "names": []}
    up = {"services": {}, "gateway": record, "gateway_fault": None}
    kinds = {"up": up, "drained": up | {"maintenance": True}, "off": {"msg": "timed out"}}
    described = {"gateway": None, "credentials_path": "/keys", "url_hosts": {}}
    found = reports.gateway_status(described, {"a": kinds[first], "b": kinds[second], "c": up})
    assert (found["condition"], found["url"]) == (
        condition,
        f"http://{'b' if condition == 'degraded' else 'a'}:4000/v1",
    )


def test_litellms_file_has_each_door_and_alias_and_no_key():
    services = {"llm": small(8000, api_key="hunter2", replicas=2, hosts="gpu01,gpu02", layout={"tensor": 8})}
    services |= {
        "embed-2": small(8001, task="embed", hosts="gpu03"),
        "small": small(8002, hosts="gpu03", api_key=False),
    }
    gateway = {"aliases": {"chat": [{"llm": 1, "small": 1}, "small"]}}
    cluster = cluster_of(("gpu01", "gpu02", "gpu03"), services, gpu_model="MI300X", gateway=gateway)
    files, notices = export(cluster, {}, Request(format="litellm"))
    config = yaml.safe_load(files["litellm.yaml"])
    chat = [entry["litellm_params"] for entry in config["model_list"] if entry["model_name"] == "chat"]
    assert [(one["api_base"], one["weight"], one["api_key"]) for one in chat] == [
        ("http://gpu01.example.com:8000/v1", 30, "os.environ/LLM_API_KEY"),
        ("http://gpu02.example.com:8000/v1", 30, "os.environ/LLM_API_KEY"),
        ("http://gpu03.example.com:8002/v1", 60, "none"),
    ]
    assert config["router_settings"]["fallbacks"] == [{"chat": ["chat-fallback-1"]}]
    assert ("hunter2" in files["litellm.yaml"], "EMBED_2_API_KEY" in notices[0]) == (False, True)


def test_a_name_that_two_things_have_grants_only_the_one_that_it_leads_to():
    services = {"a": small(8000, served_name="x"), "b": small(8001, args={"lora-modules": ["x=/srv/x"]})}
    assert "several services have the name x" in refused(planned, services)
    assert planned(services, aliases={"x": "b/x"}, keys={"k": {"models": ["a"]}})["keys"]["k"]["models"] == ["a"]
    assert planned(aliases={"next": "llm"}, keys={"k": {"models": ["next"]}})["keys"]["k"]["models"] == ["next"]


@pytest.mark.parametrize("down", [[], ["gpu01"]])
def test_every_run_ends_red_until_a_revocation_has_reached_each_host(down):
    site, revoked = Gateways(), {"hosts": "gpu01", "keys": {"a": {}}}
    site.run(gateway=revoked | {"keys": {"a": {}, "b": {}}})
    for _ in range(2):
        assert "leaves out gpu01" in site.apply(site.work(gateway=revoked, limit=["gpu02"], down=down))["failure"]
    assert (
        site.run(gateway=revoked)["failure"]
        is site.work(gateway=revoked, limit=["gpu02"], down=down)["failure"]
        is None
    )


def test_a_node_that_missed_a_change_does_not_undo_it():
    site, gateway = Gateways(), {"hosts": "gpu01", "keys": {"a": {}}}
    site.run(gateway=gateway)
    for changed in (gateway | {"keys": {}}, gateway):
        site.apply(site.work(gateway=changed, limit=["gpu01"]))
    assert site.work(gateway=gateway, limit=["gpu02"])["keys"] == site.facts["gpu01"]["gateway"]["keys"]


def test_a_value_that_is_deleted_from_the_inventory_is_revoked():
    site = Gateways()
    site.run(gateway={"keys": {"a": {"key": "leaked"}}})
    rotating, deleted = (
        site.work(gateway={"keys": {"a": entry}})["keys"]["a"] for entry in ({"key": [True, "new"]}, {})
    )
    assert (rotating, deleted) == ([digest("leaked"), digest("new")], [None])


def test_its_keys_outlast_being_turned_off_and_a_host_that_missed_that_is_named():
    site = Gateways()
    site.run(gateway=True)
    keys = site.facts["gpu01"]["gateway"]["keys"]
    assert "leaves out gpu01" in site.work(gateway=False, limit=["gpu02"])["failure"]
    site.run(gateway=False)
    assert todo_of(site.plan(services=SERVICES, gateway=False)) == {}
    assert site.work(gateway=True)["keys"] == keys


def test_a_key_that_has_expired_is_named():
    keys = {"past": {"expires": "2020-01-31"}, "future": {"expires": "2999-01-31"}}
    notices = Gateways().plan(services=SERVICES, gateway={"keys": keys})["notices"]
    assert "These gateway keys have expired, and are refused: past." in notices
