"""What `rackrail plan` says first."""

import json

import pytest
from clusters import Site, offline, service

from ansible_collections.rackrail.vllm.plugins.plugin_utils.base.vaulted import marked
from rackrail.cli import render_changes

OLD = {"args": {"max-model-len": 4096, "enforce-eager": True, "seed": 1}, "env": {"NCCL_DEBUG": "WARN"}}


@pytest.fixture
def shown(capsys):
    def show(plan):
        render_changes.overview(plan)
        return capsys.readouterr().out

    return show


def deployed(hosts=("gpu01", "gpu02"), **keys):
    site = Site(hosts)
    site.deploy(services={"llm": service(**keys)})
    return site


def test_an_update_is_shown_setting_by_setting_with_its_downtime(shown):
    new = {"args": {"max-model-len": 8192, "max-num-seqs": 64, "seed": 1}, "env": {"NCCL_DEBUG": "INFO"}, "port": 8080}
    lines = [line.strip() for line in shown(deployed(**OLD).plan(services={"llm": service(**new)})).splitlines()]
    assert lines[2] == "~ llm will restart as release 2: its flags change; its variables change"
    assert sorted(lines[3:8]) == [
        "+ --max-num-seqs 64",
        "- --enforce-eager",
        "~ --max-model-len 4096 -> 8192",
        "~ NCCL_DEBUG WARN -> INFO",
        "~ port 8000 -> 8080",
    ]
    assert lines[8].startswith("Downtime: llm no longer answers at http://gpu01.example.com:8000")
    assert sum("has one replica, so it is down" in line for line in lines) == 1


def test_a_new_key_is_a_change_with_no_downtime(shown):
    said = shown(deployed(api_key="first-key").plan(services={"llm": service(api_key="second-key")}))
    assert "~ llm will change with no restart: its keys or its certificate change\n      Downtime: none." in said
    assert "-key" not in said


def test_nothing_to_change_and_an_offline_plan_say_so(shown):
    assert shown(deployed().plan()).startswith("A deployment will change nothing.")
    assert shown(offline()).startswith("This plan is offline")


def test_hosts_that_were_left_out_and_a_service_that_will_be_refused_are_named(shown):
    said = shown(deployed(**OLD).plan(services={"llm": service()}, limit=["gpu01"]))
    assert "as this run leaves them out: gpu02." in said
    assert "! services.llm: its nodes start and change together" in said
    assert ("will restart" in said, "Downtime" in said) == (False, False)


def test_a_flag_that_is_set_to_null_does_not_show_its_old_value():
    site = deployed(args={"code-revision": "was-in-clear"})
    site.plan(services={"llm": service(args={"code-revision": None})})
    assert site.facts["gpu01"]["settings"]["llm"]["--code-revision"] == "(not shown)"


def test_a_value_that_has_become_a_secret_or_was_removed_leaves_the_node_in_no_form(shown):
    site = deployed(args={"seed": 1, "tokenizer-revision": "was-in-clear", "code-revision": "also-in-clear"})
    plan = site.plan(services={"llm": service(args={"seed": 2, "tokenizer-revision": marked("now-vaulted")})})
    everything = shown(plan) + json.dumps(plan.value.public) + json.dumps(site.facts["gpu01"]["settings"])
    assert ("in-clear" in everything, "now-vaulted" in everything) == (False, False)
    assert "- --code-revision" in everything


@pytest.mark.parametrize("is_deployed", [False, True])
def test_it_fits_a_screen_for_32_nodes(shown, is_deployed):
    hosts = [f"gpu{number:02}" for number in range(1, 33)]
    site = deployed(hosts, replicas=32, **OLD) if is_deployed else Site(hosts)
    said = shown(site.plan(services={"llm": service(replicas=32, args={"seed": 2})}))
    assert sum(len(line) // 120 + 1 for line in said.splitlines()) <= 24
