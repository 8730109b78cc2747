"""Keys, certificates and the door's nodes."""

import json
from pathlib import Path

import pytest
from certificates import write_pair
from clusters import Site, cluster_of, offline, refused, service, steps_of

from ansible_collections.rackrail.vllm.plugins.plugin_utils.rollout import steps


def llm(**keys):
    return {"services": {"llm": service(**keys)}}


def test_no_key_is_in_the_plan(tmp_path):
    tls = write_pair(tmp_path)
    text = json.dumps(Site().plan(**llm(api_key=["one-hunter2", "two-hunter2"], tls=tls)))
    assert "hunter2" not in text
    assert Path(tls["key"]).read_text().splitlines()[1] not in text
    assert "https://gpu01.example.com:8000/v1" in text


def test_a_certificate_is_a_file_or_text_and_one_file_may_hold_both(tmp_path):
    tls = write_pair(tmp_path)
    texts = {kind: Path(path).read_text() for kind, path in tls.items()}
    as_text = cluster_of(**llm(tls=texts)).door_secrets["llm"]
    assert as_text == cluster_of(**llm(tls=tls)).door_secrets["llm"]
    (tmp_path / "both").write_text("\ufeff" + texts["key"] + texts["certificate"], newline="\r\n")
    both = cluster_of(**llm(tls=dict.fromkeys(tls, str(tmp_path / "both")))).door_secrets["llm"]
    assert both["certificate"] == as_text["certificate"]


def test_a_renewed_certificate_reloads_the_door_and_restarts_nothing(tmp_path):
    site = Site()
    site.deploy(**llm(tls=write_pair(tmp_path)))
    plan = site.plan(**llm(tls=write_pair(tmp_path)))
    assert [step.secrets for step in steps_of(plan, steps.ConfigureDoor)] == ["given"]
    assert plan["services"]["llm"]["change"] == "none"


def test_a_certificate_that_cannot_work(tmp_path):
    tls, other = write_pair(tmp_path), write_pair(tmp_path, name="other", days=-1)
    (tmp_path / "vault").write_text("$ANSIBLE_VAULT;1.1;AES256\n00")
    for given, message in (
        (tls | {"key": other["key"]}, "tls.key: this is not the key of the certificate"),
        (other, "tls.certificate: it expired on"),
        (tls | {"certificate": tls["key"]}, "this is not a certificate"),
        (tls | {"key": "hunter2"}, "cannot read the file"),
        (tls | {"key": str(tmp_path / "vault")}, "ansible.builtin.file"),
        ({"key": tls["key"]}, "needs a certificate and its key"),
    ):
        assert message in (said := refused(offline, **llm(tls=given)))
        assert "hunter2" not in said


@pytest.mark.parametrize(
    ("keys", "message"),
    [
        ({"api_key": []}, "only the first may be `true`"),
        ({"api_key": ["a", True]}, "only the first may be `true`"),
        ({"api_key": [False, "a"]}, "only the first may be `true`"),
        ({"door_hosts": "gpu2"}, "Did you mean gpu02?"),
        ({"door_hosts": "gpu02", "hosts": "gpu01"}, "none of these is a node of the service"),
        ({"balance": "cache-aware"}, "Did you mean cache_aware?"),
        ({"port": 32001}, "one of the front door's internal ports"),
        ({"port": 32006}, "one of the front door's internal ports"),
    ],
)
def test_bad_door_settings(keys, message):
    assert message in refused(offline, **llm(**keys))


def test_every_door_node_gets_haproxy_and_its_port_opened():
    hosts = Site(["gpu01", "gpu02", "gpu03"]).plan(**llm(door_hosts="gpu02,gpu03"))["work"]["hosts"].values()
    found = [("haproxy" in work["packages"], work["firewall"]["doors"]) for work in hosts]
    assert found == [(False, []), (True, [8000]), (True, [8000])]


def test_a_door_that_the_inventory_lacks_keeps_its_port_and_calls_for_no_package():
    site = Site()
    site.deploy()
    del site.facts["gpu01"]["host"]["packages"]["haproxy"]
    work = site.plan(services={})["work"]["hosts"]["gpu01"]
    assert (work["firewall"]["doors"], work["packages"]) == ([8000], [])
