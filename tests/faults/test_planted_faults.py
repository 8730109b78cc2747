"""Faults that short prompts pass, planted in real vLLM. Each must end red, and healthy releases must not."""

import json
import re
import shutil

import pytest
import yaml
from clients import gpt2
from nodes import Deployment, molecule
from running import ROOT, rackrail_json

from ansible_collections.rackrail.vllm.plugins.module_utils.engine.client import Endpoint
from ansible_collections.rackrail.vllm.plugins.module_utils.proof.running import DeepProof
from ansible_collections.rackrail.vllm.plugins.module_utils.proof.words import notices_of
from ansible_collections.rackrail.vllm.plugins.plugin_utils.settings.proof import ProofSettings
from rackrail import Cluster

PLANTED = "/mnt/shared/planted"
TOOLS = {"chat-template": f"{PLANTED}/tools.jinja", "enable-auto-tool-choice": True, "tool-call-parser": "hermes"}
TWO_RANKS = {"args": {"api-server-count": 1, "max-num-seqs": 16}, "layout": {"data": 2}}
MOE = yaml.safe_load((ROOT / "molecule/expert/vars/moe.yml").read_text())["moe"]


def service(lab, args=(), fault=None, **keys):
    """On one node and with no compilation, which starts soonest."""
    llm = gpt2(lab, args, **{"model": lab.smol["model"], "hosts": "node1", **keys})
    llm["engine"] = {**llm["engine"], "mounts": [PLANTED]}
    if fault:
        llm["args"]["worker-extension-cls"] = "planted.Extension"
        llm["env"] |= {"PYTHONPATH": PLANTED, "PLANTED": fault}
    return {"rackrail_services": {"llm": llm}, "rackrail_waive": ["all_reduce"]}


def base_model(lab, **keys):
    return service(lab, **{"model": "distilbert/distilgpt2", "hosts": "all", **keys})


@pytest.fixture(scope="module", autouse=True)
def planted(lab):
    shutil.copytree(ROOT / "tests/standins/planted", lab.shared / "planted", dirs_exist_ok=True)


@pytest.fixture(scope="module")
def deployment(lab):
    return Deployment(lab, service(lab, TOOLS))


def replica_of(lab, variables, name="llm"):
    return rackrail_json("status", *lab.options(variables))["services"][name]["replicas"][0]


def false_alarms(lab, variables, name, port):
    """The proof of a first release, for each of 20 seeds."""
    cluster = Cluster(lab.inventory, variables=variables)
    __, status = cluster.answering(name)
    (release,) = cluster.described(name, status)[2]
    endpoint = Endpoint(lab.addresses[status["doors"][0]], port, lab.key(name), engine=release["engine"])
    briefs = ({"terms": ProofSettings(seed=seed).terms(), "settings": {}, "questions": []} for seed in range(1, 21))
    proofs = [DeepProof(endpoint, release["subject"], brief, None).run() for brief in briefs]
    assert all({"long_answer", "load"} <= proof["summary"]["proved"].keys() for proof in proofs if not proof["fault"])
    return [
        proof["fault"] or notices
        for proof in proofs
        if (notices := notices_of(name, proof["summary"])) or proof["fault"]
    ]


@pytest.mark.parametrize(
    ("args", "fault", "message"),
    [
        ({}, "load", r"`load`: answers go wrong under load, from about \d requests at once.*PLANTED"),
        ({}, "late", r"`long_answer`: a long answer falls apart after 5\d tokens.*PLANTED"),
        ({"chat-template": "[INST] {{ '{{' }} messages[-1].content }} [/INST]"}, None, "`chat`: .*: chat-template"),
        ({"tool-call-parser": "pythonic"}, None, "`tools`: .* left it in the content.*: tool-call-parser"),
    ],
    ids=["under_load", "late_in_an_answer", "chat_template", "tool_parser"],
)
def test_a_planted_fault_ends_red_and_is_put_back(lab, deployment, note, args, fault, message):
    deployment.ensure()
    before = replica_of(lab, service(lab, TOOLS))
    assert "tools" in before["proof"]["proved"]
    said = lab.refusal(1, **service(lab, TOOLS | args, fault))
    note(said)
    assert re.search(f"the new release fails the check {message}", said, re.DOTALL)
    assert said.endswith(f"Release {before['release']} is serving again.")
    (finding,) = rackrail_json("doctor", *lab.options(service(lab, TOOLS)))["findings"]
    assert (finding["kind"], finding["overcome"], message[:6] in finding["evidence"]) == ("wrong-output", True, True)
    deployment.record()


def test_changes_of_the_layout_the_executor_and_the_batch_pass(lab, note):
    lab.remove_services()
    lab.site(**base_model(lab, hosts="node2"))
    for change in ({"layout": {"tensor": 2}, "executor": "ray"}, TWO_RANKS):
        lab.site(**base_model(lab, **change))
        note(f"{change}: {replica_of(lab, base_model(lab, **change))['proof']['proved']['comparison']}")


def test_two_ranks_raise_no_false_alarm_and_a_fault_on_one_under_load_is_put_back(lab, note):
    lab.remove_services()
    lab.site(**(healthy := base_model(lab, **TWO_RANKS)))
    assert false_alarms(lab, healthy, "llm", 8000) == []

    replica, said = replica_of(lab, healthy), lab.refusal(1, **base_model(lab, fault="rank", **TWO_RANKS))
    note(said)
    assert "fails the check `load`: on data-parallel rank 1, answers go wrong under load" in said
    assert said.endswith(f"Release {replica['release']} is serving again.")


def test_a_trade_passes_once_it_is_accepted_and_its_questions_are_scored(lab, deployment, note, tmp_path):
    deployment.ensure()
    rope = TOOLS | {"hf-overrides": {"rope_parameters": {"rope_type": "default", "rope_theta": 30000}}}
    said = lab.refusal(1, **service(lab, rope))
    note(said)
    assert "fails the check `comparison`" in said
    assert "set `proof: {accept: [hf-overrides]}`" in said

    asked = [{"question": "What is the capital of {{ France }}?", "answer": answer} for answer in ("Paris", "#### 7")]
    (tmp_path / "own.jsonl").write_text("\n".join(map(json.dumps, asked)))
    proof = {"accept": ["hf-overrides"], "questions": str(tmp_path / "own.jsonl"), "floor": 0.5}
    outcome = rackrail_json("deploy", *lab.options(service(lab, rope, proof=proof)))
    assert any(notice.startswith("llm: comparison was accepted for hf-overrides") for notice in outcome["notices"])
    assert replica_of(lab, service(lab, rope))["proof"]["proved"]["questions"].startswith("1 of 2 right")


def test_no_false_alarm_on_the_demo(lab):
    lab.remove_services()
    lab.site()
    assert false_alarms(lab, {}, "smol", 8000) == []


def test_no_false_alarm_on_random_experts(lab):
    lab.remove_services()
    molecule("test", "expert")
    assert false_alarms(lab, {"rackrail_services": {"moe": MOE}}, "moe", MOE["port"]) == []
