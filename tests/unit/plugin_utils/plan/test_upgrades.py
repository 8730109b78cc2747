"""The order of an upgrade, and what it refuses."""

import pytest
from clusters import Site, cluster_of, refused

from ansible_collections.rackrail.vllm.plugins.module_utils.software.updates import security_offers
from ansible_collections.rackrail.vllm.plugins.plugin_utils.metal.plan import plan_machines
from ansible_collections.rackrail.vllm.plugins.plugin_utils.plan.upgrades import plan_upgrade

HOSTS = ("a", "b", "c", "d", "e")
PAIRS = {"llm": "ab", "llm.r2": "cd"}


def upgrade(replicas, due=HOSTS, drained=(), reboot=True, force=False):
    """`replicas` has each one's hosts, and `drained` each host's cause."""
    drained, facts, cluster = dict(drained), Site(HOSTS).facts, cluster_of(HOSTS, reboot=reboot)
    for host, cause in drained.items():
        facts[host].update(maintenance=True, maintenance_record={"cause": cause})
    services = {name.partition(".")[0]: {"replicas": [], "doors": ["edge"]} for name in replicas}
    for name, hosts in replicas.items():
        state = "waiting" if drained.keys() & set(hosts) else "serving"
        replica = {"name": name, "hosts": list(hosts), "state": state, "release": 1}
        services[name.partition(".")[0]]["replicas"].append(replica)
    nodes = {
        host: {
            "state": "drained" if host in drained else "in service",
            "reason": drained.get(host, ""),
            "replicas": [name for name, hosts in replicas.items() if host in hosts],
            "behind": [],
            "faults": [],
        }
        for host in HOSTS
    }
    updates = {host: {"packages": ["openssl"] * (host in due), "await_a_boot": False, "doubt": None} for host in HOSTS}
    machines = plan_machines(cluster, facts, "upgrade")
    return plan_upgrade(cluster, facts, machines, updates, {"services": services, "nodes": nodes}, force=force)


def order(*args, **kwargs):
    batches = upgrade(*args, **kwargs)["batches"]
    return [("".join(batch["hosts"]), *(one["name"] for one in batch["replicas"])) for batch in batches]


@pytest.mark.parametrize(
    ("replicas", "options", "expected"),
    [
        (PAIRS, {}, [("e",), ("ab", "llm"), ("cd", "llm.r2")]),
        (PAIRS, {"due": "d"}, [("cd", "llm.r2")]),
        (PAIRS, {"due": ""}, []),
        (PAIRS, {"due": "ab", "drained": {"c": "upgrade", "d": "upgrade"}}, [("cd", "llm.r2"), ("ab", "llm")]),
        (PAIRS, {"due": "a", "drained": {"a": "operator"}}, [("ab",)]),
        (PAIRS, {"due": "e", "drained": {"e": "hardware"}}, []),
        ({**PAIRS, "small": "a", "small.r2": "b"}, {"due": "ab"}, [("a", "llm", "small"), ("b", "llm", "small.r2")]),
        ({"llm": "ab"}, {"due": "ab", "force": True}, [("ab", "llm")]),
    ],
)
def test_the_order(replicas, options, expected):
    assert order(replicas, **options) == expected


def test_an_outage_and_a_reboot_both_need_consent_before_anything_changes():
    assert "llm has no other replica that serves" in refused(upgrade, {"llm": "ab"})
    assert "llm has no other replica that serves" in refused(upgrade, PAIRS, drained={"c": "operator"})
    assert "needs a reboot: security updates for openssl" in refused(upgrade, PAIRS, reboot=False)


def test_a_node_that_the_operator_has_drained_stays_so():
    assert upgrade(PAIRS, "e", {"e": "operator"})["notices"] == ["e: security updates for openssl. It stays drained."]


def test_only_a_security_suite_offers_security_updates():
    madison = """\
   openssl | 3.0.2-0ubuntu1.20 | http://mirror.example/security jammy-updates/main amd64 Packages
   openssl | 3.0.2-0ubuntu1.18 | http://mirror.example/ubuntu jammy-security/main amd64 Packages
      curl | 7.88.1-10+deb12u5 | mirror+file:/etc/apt/mirrors/debian-security.list bookworm-security/main amd64 Packages
      curl | 7.88.1-10+deb12u6 | http://mirror.example/debian bookworm-security/main Sources
"""
    expected = [("openssl", "3.0.2-0ubuntu1.18"), ("curl", "7.88.1-10+deb12u5")]
    assert security_offers(madison, ["openssl", "curl"]) == expected
