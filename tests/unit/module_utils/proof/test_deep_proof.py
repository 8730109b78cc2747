"""The whole proof, over HTTP, on a toy model. tests/faults/test_planted_faults.py has the real engine."""

import re

import pytest
from made_up_model import MadeUpModel, proved, subject_of

from ansible_collections.rackrail.vllm.plugins.module_utils.engine.client import Unproven
from ansible_collections.rackrail.vllm.plugins.module_utils.proof import load, sampling
from ansible_collections.rackrail.vllm.plugins.module_utils.proof.running import DeepProof, usual_concurrency
from ansible_collections.rackrail.vllm.plugins.module_utils.proof.words import fault_lines, notices_of
from ansible_collections.rackrail.vllm.plugins.plugin_utils.settings.proof import ProofSettings

PLAIN_CHECKS = [{"prompt": "a", "chat": None, "expect": ["b"]}]
SUMS = [{"line": number, "question": f"What is {number} plus 2?", "answer": str(number + 2)} for number in range(1, 41)]


@pytest.fixture(scope="module")
def good():
    return proved(settings={"dtype": "1"})


def fault_of(proof):
    return f"{proof['fault']['check']}: {proof['fault']['what']}" if proof["fault"] else None


def test_a_healthy_release_says_what_it_has_shown(good):
    summary = good["summary"]
    assert (good["fault"], summary["left_out"], summary["accepted"]) == (None, {}, {})
    assert summary["proved"].keys() == {"recall", "long_answer", "chat", "schema", "load", "sampling"}
    assert re.fullmatch(r"6 of 6 lists at 3 depths, up to 4\d\d tokens", summary["proved"]["recall"])
    assert summary["proved"]["long_answer"] == "384 tokens"


def test_every_rank_has_its_batch_filled():
    with MadeUpModel(ranks=2, pace=0.005) as model:
        brief = {"terms": ProofSettings().terms(), "settings": {}, "questions": []}
        proof = DeepProof(model.endpoint, subject_of(model.traits), brief, None).run()
    assert min(model.busiest[rank] for rank in (0, 1)) >= 8
    assert proof["summary"]["proved"]["ranks"] == "all 2 answer alike"


@pytest.mark.parametrize(
    ("traits", "left_out"),
    [
        ({"noise": 0.15, "ranks": 2}, set()),
        ({"template": None}, {"chat"}),
        ({"is_random": True, "noise": 0.05, "subject": {"checks": PLAIN_CHECKS}}, {"recall"}),
        ({"recalls": 0.93}, set()),
        ({"stops_counting_at": 40, "noise": 0.05}, set()),
        ({"gives_ids": False, "stops_counting_at": 40}, set()),
        ({"gives_logprobs": False}, set()),
        ({"ranks": 2, "heeds_rank": False}, {"ranks"}),
        ({"overloaded_from": 7}, set()),
        ({"template": "endless"}, set()),
        ({"template": "garbling", "subject": {"has_own_template": False, "given_template": True}}, {"chat"}),
        ({"reasoning_parser": "right", "tool_parser": "right"}, set()),
        ({"reasoning_parser": "leaking", "subject": {"reasoning": False}, "terms": {"skip": ["schema"]}}, {"schema"}),
        ({"tool_parser": "with an example"}, set()),
        ({"tool_parser": "unused"}, {"tools"}),
        ({"tool_parser": "slipping"}, {"tools"}),
        ({"subject": {"batch": 1}}, {"load"}),
        ({"context": 128}, set()),
        ({"takes_salt": False}, set()),
        ({"sampler": "taking the second", "is_random": True, "subject": {"checks": PLAIN_CHECKS}}, {"recall"}),
    ],
    ids=str,
)
@pytest.mark.parametrize("seed", [0, 1])
def test_a_healthy_model_passes_however_weak_or_noisy(traits, left_out, seed):
    traits = {**traits, "terms": {"seed": seed, **traits.get("terms", {})}}
    first = proved(**traits)
    assert (fault_of(first), first["summary"]["left_out"].keys()) == (None, left_out)
    assert fault_of(proved(first, **traits)) is None


def test_a_sampler_that_hangs_is_named(monkeypatch):
    monkeypatch.setattr(sampling, "_REPLY_SECONDS", 1)
    assert fault_of(proved(sampler="hanging")) == "sampling: a request that samples gets no answer in 1 s"


def test_a_model_that_takes_images_must_see_them():
    assert proved(sees=True)["summary"]["proved"]["images"] == "3 colours named"
    assert proved(sees=False)["fault"]["what"] == "asked the colour of a green image, the model says 'Red.'"


@pytest.mark.parametrize(
    ("traits", "fault"),
    [
        ({"window": 128}, r"recall: recall fails from about 1[2-4]\d tokens on. It repeats 0 of 12 lists"),
        ({"window": 300, "gives_logprobs": False}, r"recall: recall fails from about 3[0-4]\d tokens"),
        ({"window": 50}, r"recall: recall fails from about [5-7]\d tokens"),
        ({"reach": 300}, "recall: .* from the start of a prompt of 4"),
        ({"has_bad_cache": True}, "recall: .* It repeats 2 of 12 lists .* and 6 of 6 from a short one"),
        ({"window": 200, "ranks": 2, "bad_rank": 1}, "recall: on data-parallel rank 1, "),
        ({"late_from": 100}, "long_answer: a long answer falls apart after 100 tokens"),
        ({"late_from": 100, "gives_ids": False}, "long_answer: a long answer falls apart after 100 tokens"),
        ({"late_from": 70, "is_random": True, "template": None}, "long_answer: .* apart within 95 tokens"),
        ({"penalty_from": 60}, "long_answer: .* after 60 tokens, .* because of a default penalty"),
        ({"load_from": 6, "pace": 0.003}, "load: answers go wrong under load, from about [48] requests at once"),
        ({"load_from": 4, "pace": 0.003}, "load: answers go wrong under load, from about [24] requests at once"),
        ({"load_from": 5, "load_share": 0.1, "pace": 0.003}, "load: answers go wrong"),
        ({"load_from": 5, "is_random": True, "template": None, "pace": 0.003}, "load: answers go wrong"),
        ({"load_from": 5, "gives_logprobs": False, "pace": 0.003}, "load: answers go wrong"),
        ({"load_from": 5, "ranks": 2, "bad_rank": 1, "pace": 0.003}, "load: on data-parallel rank 1, answers go"),
        ({"shift": 1, "ranks": 2, "bad_rank": 1}, "ranks: data-parallel rank 1 differs from rank 0 from 40 tokens on"),
        ({"sampler": "garbling its drafts"}, r"sampling: a request that samples .* gets '\w+ ! ! !', and a greedy"),
        ({"sampler": "garbling its drafts", "gives_logprobs": False}, "sampling: a request that samples only"),
        ({"sampler": "garbling its drafts", "ranks": 2, "bad_rank": 1}, "sampling: on data-parallel rank 1, "),
        ({"sampler": "taking the second"}, "sampling: a request that samples only"),
        ({"sampler": "crashing"}, "sampling: a request that samples fails: "),
        ({"sampler": "failing"}, "sampling: a request that samples fails: .* answered 500"),
        ({"template": "raising"}, "chat: .* answered 400: .*unexpected"),
        ({"template": "dropping"}, "chat: the chat template leaves the user's message out"),
        ({"template": "forgetful"}, "chat: the chat template leaves the earlier turns out"),
        ({"template": "garbling"}, "chat: 'Of which country is Paris the capital.' got 'w1 w2'"),
        ({"template": "endless", "subject": {"given_template": True}}, "chat: .* a reply that does not end"),
        ({"reasoning_parser": "swallowing"}, "chat: .* took the whole answer for reasoning"),
        ({"reasoning_parser": "leaking"}, "reasoning: the reasoning parser left <think>"),
        ({"tool_parser": "wrong"}, "tools: the model wrote a tool call, and the tool parser left it in the content"),
        ({"tool_parser": "wrong in a stream"}, "tools: in a stream, the model wrote"),
        ({"tool_parser": "swallowing a stream"}, "tools: in a stream, the tool parser swallows"),
        ({"follows_schema": False}, "schema: a reply does not follow its JSON schema"),
    ],
    ids=str,
)
def test_a_first_release_is_held_against_itself(traits, fault):
    proof = proved(**traits)
    assert re.match(fault, str(fault_of(proof)))
    assert proof["fault"]["changed"] is None


@pytest.mark.parametrize(
    ("traits", "fault"),
    [
        ({"shift": 0.6}, "comparison: it differs from the last good release from 40 tokens on: log-probabilities"),
        ({"shift": 0.6, "shift_from": 200}, r"comparison: it differs from the last good release from 4\d\d tokens on"),
        ({"is_random": True, "template": None, "terms": {"skip": ["chat"]}}, "comparison: .* 40 tokens on: it says"),
        ({"stops_counting_at": 100, "recalls": 0.999}, r"comparison: .* after 90 tokens of a long answer"),
        ({"template": None}, "chat: the model has no chat template, although the last good release passed this check"),
        ({"template": "endless"}, "chat: .* a reply that does not end"),
    ],
    ids=str,
)
def test_what_passes_alone_fails_against_the_last_good_release(good, traits, fault):
    assert fault_of(proved(**traits)) is None
    proof = proved(good, settings={"dtype": "1", "kv-cache-dtype": "2"}, **traits)
    assert re.match(fault, str(fault_of(proof)))
    assert fault_lines(proof["fault"])[0].startswith("Changed since the last good release: kv-cache-dtype.")
    assert fault_of(proved(good, subject={"weights": "others"}, **traits)) is None


def test_measured_noise_widens_what_is_allowed():
    assert fault_of(proved(proved(), shift=0.5))
    assert not fault_of(proved(proved(noise=0.2), shift=0.5, noise=0.2))


def test_a_trade_is_accepted_by_the_name_of_the_setting_that_changed(good):
    settings, terms = {"dtype": "1", "kv-cache-dtype": "2"}, {"accept": ["kv_cache_dtype"]}
    refused = proved(good, settings=settings, terms={"accept": ["dtype"]}, shift=0.6)
    assert fault_lines(refused["fault"])[1].endswith("set `proof: {accept: [kv-cache-dtype]}`.")
    traded = proved(good, settings=settings, terms=terms, shift=0.6)
    assert notices_of("llm", traded["summary"])[0].startswith("llm: comparison was accepted for kv-cache-dtype: it")
    # The name stays in the inventory, and excuses no later change.
    assert proved(traded, settings={**settings, "seed": "3"}, terms=terms, shift=1.2)["fault"]["changed"] == ["seed"]
    assert proved(good, settings=settings, terms=terms, load_from=5, pace=0.003)["fault"]["check"] == "load"


def test_a_name_that_was_left_in_accept_excuses_nothing_of_another_model(good):
    other = {"settings": {"dtype": "1"}, "subject": {"weights": "others"}, "window": 128}
    assert proved(good, terms={"accept": ["dtype"]}, **other)["fault"]["changed"] == ["model"]


def test_an_accepted_loss_of_recall_does_not_fail_the_next_release(good):
    trade = {"settings": {"hf-overrides.sliding_window": "1"}, "terms": {"accept": ["hf-overrides"]}, "reach": 300}
    traded = proved(good, **trade)
    assert (fault_of(traded), fault_of(proved(traded, **trade))) == (None, None)
    assert fault_of(proved(traded, **{**trade, "shift": 0.6})).startswith("comparison: ")


def test_a_stated_cap_and_a_skipped_check_are_reported():
    summary = proved(context=8192, terms={"context": 1000, "skip": ["long_answer"]}, late_from=500)["summary"]
    assert re.search(r"up to 9\d\d tokens", summary["proved"]["recall"])
    assert summary["left_out"] == {
        "recall": "`context` stops it at 1,000 of 8,192 tokens",
        "long_answer": "`skip` names it",
    }


def test_a_budget_that_runs_out_fails_nothing_and_says_what_it_left_out():
    proof = proved(context=4096, pace=0.05, terms={"seconds": 2})
    assert (fault_of(proof), proof["summary"]["left_out"].keys() >= {"recall", "long_answer"}) == (None, True)
    assert "no time for all 512 tokens. `proof.seconds` allows more." in " ".join(notices_of("llm", proof["summary"]))


@pytest.mark.parametrize(
    ("length", "slowdown", "tokens"), [(0, 1e6, r"\d\d"), (200, 3, r"\d{3}")], ids=["short", "long"]
)
def test_an_engine_that_hangs_under_load_does_not_pass_for_lack_of_time(monkeypatch, length, slowdown, tokens):
    monkeypatch.setattr(load, "_STUCK_SECONDS", 0.5)
    monkeypatch.setattr(load, "_SLOWDOWN_AT_LENGTH", slowdown)
    proof = proved(hangs_from=3, hangs_needs_length=length, terms={"seconds": 10, "skip": ["long_answer"]})
    assert re.match(f"load: with 8 requests at once, a prompt of {tokens} tokens gets no answer", fault_of(proof))


def test_an_engine_that_is_gone_is_an_error():
    with MadeUpModel() as model:
        brief = {"terms": ProofSettings().terms(), "settings": {}, "questions": []}
    with pytest.raises(Unproven, match="refused"):
        DeepProof(model.endpoint, subject_of(model.traits), brief, None).run()


@pytest.mark.parametrize("template", ["good", None])
def test_a_file_of_questions_must_reach_its_floor(template):
    passing = proved(questions=SUMS, terms={"floor": 0.9}, template=template)
    assert passing["summary"]["proved"]["questions"].startswith("40 of 40 right with 8 at once: 100.0 %")
    failing = proved(questions=SUMS, terms={"floor": 0.9}, template=template, shift=0.01)
    assert fault_of(failing).endswith("0.0 % (95 % interval 0.0 to 8.8), and the floor is 90 %")
    worse = proved(passing, questions=SUMS, template=template, shift=0.01)
    assert fault_of(worse).startswith("comparison: it gets 40 questions wrong that the last good release got right")


@pytest.mark.parametrize(("ranks", "batch", "expected"), [(1, None, 128), (1, 8, 8), (16, 256, 32), (256, None, 8)])
def test_the_load_follows_the_batch_and_the_ranks(ranks, batch, expected):
    assert usual_concurrency({"ranks": ranks, "offers": {"batch": batch}}) == expected
