"""Wanted against actual: which roles run on which hosts."""

import pytest
from clusters import Site, todo_of


@pytest.fixture
def site():
    deployed = Site()
    deployed.deploy()
    return deployed


def test_a_fresh_node_needs_every_role_and_a_deployed_one_none(site):
    roles = ["membership", "packages", "rails", "roce", "hosts", "firewall", "perftest", "service", "watchdog"]
    assert todo_of(Site().plan())["gpu01"] == roles
    assert todo_of(site.plan()) == {}


@pytest.mark.parametrize(
    ("role", "drift"),
    [
        ("rails", lambda facts: facts["network"]["links"]["eth3"].update(mtu=1500)),
        ("rails", lambda facts: facts["network"]["links"]["eth3"]["addresses"].append("10.8.8.8/32")),
        ("hosts", lambda facts: facts["hosts_files"].update({"/etc/hosts": "127.0.1.1 gpu02\n"})),
        ("firewall", lambda facts: facts.update(firewall_rules=None)),
        ("firewall", lambda facts: facts.update(firewall_kept=False)),
        ("docker", lambda facts: facts["docker"].update(running=False)),
        ("membership", lambda facts: facts.update(membership=None)),
    ],
)
def test_drift_brings_back_one_role_on_one_host(site, role, drift):
    drift(site.facts["gpu02"])
    assert todo_of(site.plan()) == {"gpu02": [role]}


def test_docker_is_installed_only_where_there_is_none():
    site = Site()
    site.facts["gpu02"]["docker"] = {"installed": False, "running": False}
    assert ["docker" in todo for todo in todo_of(site.plan()).values()] == [False, True]


def test_turning_the_firewall_off_restarts_nothing(site):
    assert todo_of(site.plan(firewall=False)) == {"gpu01": ["firewall"], "gpu02": ["firewall"]}
