"""Which releases get the deep proof, and what it is told."""

import json

import pytest
from clusters import Site, service, steps_of

from ansible_collections.rackrail.vllm.plugins.module_utils.proof.comparison import changed_settings
from ansible_collections.rackrail.vllm.plugins.plugin_utils.base.problems import Refusal
from ansible_collections.rackrail.vllm.plugins.plugin_utils.rollout import steps
from ansible_collections.rackrail.vllm.plugins.plugin_utils.rollout.rollback import plan_rollback


def llm(seed=1, args=(), **keys):
    return {"services": {"llm": service(args={"seed": seed, **dict(args)}, **keys)}}


def briefs(plan):
    return {step.subject: json.loads(step.brief or "null") for step in steps_of(plan, steps.WriteBrief)}


def test_a_release_that_has_served_gets_only_the_quick_check():
    site = Site()
    site.deploy(**llm())
    site.deploy(**llm(2))
    assert not any(isinstance(step, steps.ProveInDepth) for step in plan_rollback("llm", site.facts).steps)
    for facts in site.facts.values():
        facts["services"]["llm"]["engine"]["active"] = False
    plan = site.plan(**llm(2))
    assert (len(steps_of(plan, steps.Prove)), steps_of(plan, steps.ProveInDepth), briefs(plan)) == (1, [], {})


def test_a_release_that_failed_its_proof_gets_it_again():
    site = Site()
    site.deploy(["pass", "failure"], **llm())
    assert len(steps_of(site.plan(**llm()), steps.ProveInDepth)) == 1


def test_a_changed_proof_restarts_nothing_and_false_leaves_no_brief():
    site = Site()
    site.deploy(**llm())
    assert [type(step) for step in site.plan(**llm(proof={"seconds": 30})).steps] == [steps.Verify]
    plan = site.plan(**llm(2, proof="false"))
    assert (briefs(plan), steps_of(plan, steps.ProveInDepth)) == ({"llm": None}, [])


@pytest.mark.parametrize(("change", "subject"), [({"hosts": "gpu02"}, "llm"), ({"replicas": 2}, "llm.r2")])
def test_a_new_head_or_replica_is_compared_with_the_one_that_there_was(change, subject):
    site = Site()
    site.deploy(**llm(hosts="gpu01"))
    (reading,) = steps_of(site.plan(**llm(2, **change)), steps.ReadReference)
    assert (reading.subject, reading.hosts, reading.host, reading.path) == (
        subject,
        ["gpu02"],
        "gpu01",
        "llm/1/proof.json",
    )


def test_settings_are_named_as_the_inventory_has_them_and_a_secret_leaves_no_trace():
    def settings(**keys):
        return briefs(Site().plan(**llm(**keys)))["llm"]["settings"]

    other = settings(
        args={"kv_cache_dtype": "fp8"}, env={"VLLM_ROCM_USE_AITER": 1}, layout={"tensor": 4, "pipeline": 4}
    )
    assert changed_settings(settings(), other) == ["VLLM_ROCM_USE_AITER", "kv-cache-dtype", "layout"]
    assert settings(env={"MY_TOKEN": "a"}) == settings(env={"MY_TOKEN": "b"})


@pytest.mark.parametrize(("keys", "asked"), [({"replicas": 2}, "llm"), ({"prefill": {}, "decode": {}}, "llm.decode")])
def test_one_replica_is_asked_the_users_questions(tmp_path, keys, asked):
    (file := tmp_path / "own.jsonl").write_text('{"question": "2 + 2?", "answer": "So:\\n#### 4"}')
    found = briefs(Site().plan(**llm(proof={"questions": str(file), "floor": 0.9}, **keys)))
    assert {name: brief["questions"] for name, brief in found.items() if brief["questions"]} == {
        asked: [{"line": 1, "question": "2 + 2?", "answer": "4"}]
    }
    assert found[asked]["asks_the_pair"] == ("prefill" in keys)


@pytest.mark.parametrize(
    ("proof", "message"),
    [
        ({"floor": 0.9}, "proof.floor: this has no effect without `questions`"),
        ({"questions": "a.csv", "floor": 90}, "proof.floor: 90 is not allowed.*from 0 to 1"),
        ({"questions": "absent.csv"}, "proof.questions: cannot read .*absent.csv: No such file"),
        ({"skip": "recal"}, "proof.skip: .*Did you mean recall"),
        ("own.jsonl", "proof: this takes settings, not a file"),
        ({"accept": ["recall"]}, "proof.accept: recall is a check, not a setting"),
        ({"second": 5}, "Did you mean seconds"),
    ],
)
def test_a_mistake_is_refused_before_anything_stops(proof, message):
    with pytest.raises(Refusal, match=f"(?s){message}"):
        Site().plan(**llm(proof=proof))


def test_the_brief_has_the_plans_estimate():
    plan = Site().plan(**llm())
    estimate = briefs(plan)["llm"]["estimate"]
    assert list(estimate) == ["weights_gib", "kv_gib", "kv_tokens", "concurrency"]
    assert estimate.items() <= plan["services"]["llm"]["sizing"].items()
