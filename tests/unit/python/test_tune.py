import dataclasses
import json
import random

import pytest
import yaml
from clusters import Site, offline, option, refused, releases_started, service, todo_of
from hypothesis import given
from hypothesis import strategies as st

from ansible_collections.rackrail.vllm.plugins.plugin_utils.rollout.rollback import plan_rollback
from rackrail.errors import ClusterError, InputError
from rackrail.tune import words
from rackrail.tune.running import Trials
from rackrail.tune.search import NO_CHANGE, SEQUENCES, TOKENS, Space

ONE = {"tensor": 1, "pipeline": 1, "data": 1, "expert": False}
TENSOR, PIPELINE, DATA = ({**ONE, name: 8} for name in ("tensor", "pipeline", "data"))


class Engine:
    """A start takes ten minutes and a run one. `speed` is a function of the layout and the flags."""

    def __init__(self, speed, args=(), flags=(), target=()):
        self.speed, self.now, self.started = speed, 0, []
        self.space = Space(TENSOR, dict(args), [PIPELINE, DATA], dict(flags), 1, 512, 1024)
        self.trials = Trials(
            "generate", self.start, lambda: self.measure, dict(target), lambda _: None, lambda: self.now
        )

    def start(self, change):
        self.now += 600
        self.started.append(change)
        self.settings = change["layout"] or TENSOR, {**self.space.args, **change["args"]}
        self.speed(*self.settings)

    def measure(self):
        self.now += 60
        rate = self.speed(*self.settings)
        return {"sustained": rate, "failed": 0, "prompts": 8, "ttft_ms": {}, "tpot_ms": {"p99": rate / 10}}

    def tune(self, folder, minutes=10_000):
        return self.trials.tune("llm", self.space, folder / "trials.json", minutes * 60)


def batching(layout, args):
    if layout == PIPELINE:
        raise ClusterError("gpu02: out of memory\n  The previous release is serving again.")
    assert args[TOKENS] >= args[SEQUENCES]
    return min(args[SEQUENCES] * layout["data"], 512) * (2 if layout == DATA else 1)


POOR = {SEQUENCES: 4, TOKENS: 256}


def test_it_gets_past_a_trial_that_fails_and_prints_settings_that_the_planner_takes(tmp_path):
    result = Engine(batching, POOR).tune(tmp_path)
    assert (result["gain"], result["noise"], result["is_complete"]) == (256, 0, True)
    text = words.summary(result)
    assert "# layout {pipeline: 8}, max-num-seqs 512, max-num-batched-tokens 512: failed: gpu02: out of" in text
    settings = yaml.safe_load(text)["rackrail_services"]["llm"]
    plan = offline(hosts=["gpu01"], services={"llm": service(**settings)})["services"]["llm"]
    assert (plan["layout"], option(plan["replicas"][0]["nodes"][0], "--max-num-seqs")) == (DATA, "512")


@given(st.integers(0, 2**32), st.floats(0, 0.12))
def test_noise_does_not_get_slower_settings_recommended(tmp_path_factory, seed, noise):
    dice = random.Random(seed)

    def speed(layout, args):
        return (100 if (layout, args) == (TENSOR, {}) else 80) * dice.uniform(1 - noise, 1 + noise)

    assert Engine(speed).tune(tmp_path_factory.mktemp("tune"))["settings"] is None


def test_a_lucky_trial_is_found_out(tmp_path):
    def speed(layout, args):
        return 200 if layout == DATA and engine.started.count(engine.started[-1]) == 1 and not args.get(TOKENS) else 100

    engine = Engine(speed, {SEQUENCES: 512}, flags={SEQUENCES: [512]})
    result = engine.tune(tmp_path)
    assert (result["confirmation"][0]["change"]["layout"], result["gain"], result["settings"]) == (DATA, 1, None)


@pytest.mark.parametrize(
    ("lucky_starts", "minutes", "is_recommended"), [(2, 1000, False), (3, 1000, True), (3, 70, False)]
)
def test_a_small_gain_must_hold_over_a_second_start(tmp_path, lucky_starts, minutes, is_recommended):
    def speed(layout, args):
        return 110 if args.get("seed") and engine.started.count(engine.started[-1]) <= lucky_starts else 100

    engine = Engine(speed, {SEQUENCES: 512}, flags={"seed": [1], SEQUENCES: [512], TOKENS: []})
    engine.space = dataclasses.replace(engine.space, layouts=[])
    result = engine.tune(tmp_path, minutes)
    assert (result["confirmation"][0]["rates"], bool(result["settings"])) == ([110] * 3, is_recommended)
    assert engine.now <= minutes * 60


def test_it_keeps_to_its_budget_and_goes_on_where_it_stopped(tmp_path):
    first, second = Engine(batching, POOR), Engine(batching, POOR)
    result = first.tune(tmp_path, minutes=60)
    assert (result["is_complete"], result["gain"], first.now <= 3600) == (False, 128, True)
    assert second.tune(tmp_path)["gain"] == 256
    assert not [start for start in second.started[:-2] if start in first.started]


def test_a_latency_target_rules_faster_settings_out(tmp_path):
    result = Engine(batching, POOR, target={"tpot_ms": 60}).tune(tmp_path)
    assert (result["gain"], "layout" in result["settings"]) == (128, False)


def test_a_baseline_that_misses_the_target_is_said_to(tmp_path):
    engine = Engine(lambda layout, _: 500 if layout == DATA else 1000, target={"tpot_ms": 60})
    said = words.summary(engine.tune(tmp_path))
    assert said.endswith("nothing faster meets it.\n# The fastest trial that meets it: layout {data: 8}.\n")


def test_with_a_baseline_that_fails_nothing_else_is_tried(tmp_path):
    engine = Engine(lambda _, args: batching(PIPELINE, args))
    with pytest.raises(ClusterError, match="nothing to compare with"):
        engine.tune(tmp_path)
    assert engine.started == [NO_CHANGE]


@pytest.mark.parametrize("text", ["", "[]", '{"format": 1, "trials": [{}]}', '{"format": 2}'])
def test_a_file_that_cannot_be_read_is_left_as_it_is(tmp_path, text):
    (tmp_path / "trials.json").write_text(text)
    with pytest.raises(InputError, match=r"trials\.json"):
        Engine(batching, POOR).tune(tmp_path)
    assert (tmp_path / "trials.json").read_text() == text


def trial(sequences):
    return json.dumps({"service": "llm", "layout": None, "args": {SEQUENCES: sequences}})


def releases_of(site):
    return {host["services"]["llm"]["release"] for host in site.facts.values()}


def test_trials_end_on_what_was_deployed_and_leave_its_history_whole():
    site, deployed = Site(), [{"llm": service(args={"max-model-len": 1000 + more})} for more in range(5)]
    for services in deployed:
        site.deploy(services=services)
    for sequences in range(1, 8):
        site.deploy(services=services, trial=trial(sequences))
    assert site.plan(services=services, trial=trial(1))["work"]["trial"]["is_left_over"]
    site.nodes.take(plan_rollback("llm", site.facts, only_trials=True).steps)
    assert todo_of(site.plan(services=services)) == {}
    assert not plan_rollback("llm", site.facts, only_trials=True).steps
    for number in (4, 3, 2, 1):
        site.nodes.take(plan_rollback("llm", site.facts).steps)
        assert releases_of(site) == {number}


def test_a_replica_that_an_interrupted_trial_had_only_stopped_is_started():
    site = Site()
    site.deploy()
    site.facts["gpu02"]["services"]["llm"]["engine"]["active"] = False
    assert releases_started(plan_rollback("llm", site.facts, only_trials=True)) == {"llm": 1}


def test_pools_and_unknown_services_are_refused():
    assert "cannot be tuned" in refused(offline, services={"llm": service(prefill={}, decode={})}, trial=trial(1))
    assert "Did you mean llm2" in refused(offline, services={"llm2": service()}, trial=trial(1))


@pytest.mark.parametrize(("fills_hosts", "replicas"), [(True, 1), (False, None)])
def test_a_new_layout_comes_with_the_number_of_replicas_that_the_plan_had_chosen(tmp_path, fills_hosts, replicas):
    engine = Engine(batching, POOR)
    engine.space = dataclasses.replace(engine.space, fills_hosts=fills_hosts)
    settings = yaml.safe_load(words.summary(engine.tune(tmp_path)))["rackrail_services"]["llm"]
    assert (settings["layout"], settings.get("replicas")) == (DATA, replicas)
