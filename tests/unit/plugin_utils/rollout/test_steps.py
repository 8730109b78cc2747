"""Whole rollouts, one line for each step, and the state in which their failures leave the nodes."""

import copy
from pathlib import Path
from textwrap import dedent

import pytest
from clusters import Site, service, steps_of

from ansible_collections.rackrail.vllm.plugins.plugin_utils.rollout import steps
from ansible_collections.rackrail.vllm.plugins.plugin_utils.rollout.rollback import plan_rollback

STEP_FILES = Path(__file__).parents[4] / "roles/service/tasks/steps"
OTHER_SUBNET = {"rail_subnet": "10.9.0.0/24"}
POOLS = {"prefill": {}, "decode": {}}


def llm(seed=1, **keys):
    return {"services": {"llm": service(args={"seed": seed}, **keys)}}


def deployed(*settings):
    site = Site()
    for deployment in settings:
        site.deploy(**deployment)
    return site


def detail(step):
    match step:
        case steps.Accept(probe={"provisional": True}):
            return f"release {step.release}, provisional"
        case steps.Stage() | steps.RecordFiles() | steps.Start() | steps.Accept():
            return f"release {step.release}"
        case steps.ShareSecret():
            return Path(step.path).name
        case steps.ConfigureDoor():
            return f"port {step.door['port']}, engines {len(step.door['engines'])}, secrets {step.secrets}"
        case steps.HandOver():
            updates = {name: update for of_host in step.updates.values() for name, update in of_host.items()}
            return "; ".join(f"{name} {what_is_left(update)}" for name, update in updates.items())
        case steps.Withdraw():
            return f"{' '.join(dict.fromkeys(name for names in step.replicas.values() for name in names))} {step.state}"
        case steps.RequireCover():
            return " ".join(supervisor for pool in step.cover.values() for supervisor in pool)
        case steps.Prove(as_pair=True) | steps.ProveInDepth(as_pair=True):
            return "as a pair"
        case steps.Verify(through_door=False):
            return "directly"
        case steps.SetRails():
            return f"{step.mode.lower()} {' '.join(rails[0]['address'] for rails in step.rails.values())}"
        case steps.Report():
            return step.outcome
    return ""


def what_is_left(update):
    if update is None:
        return "has nothing pending"
    fall_back = f"falls back to {update['fallback']}" if update["fallback"] else "stops"
    return f"proves {update['trial']['release']} or {fall_back}" if update["trial"] else fall_back


def lines(rollout):
    heads = (" ".join(filter(None, (type(step).__name__, step.subject, "on", *step.hosts))) for step in rollout)
    return [f"{head}: {detail(step)}" if detail(step) else head for head, step in zip(heads, rollout, strict=True)]


def listed(text):
    return dedent(text).strip().splitlines()


def running(site):
    """By host and replica, the release that runs, or None."""
    return {
        f"{host} {replica}": state["release"] if state["engine"]["active"] else None
        for host, facts in site.facts.items()
        for replica, state in facts["services"].items()
    }


def pending(site):
    states = (item for facts in site.facts.values() for item in facts["services"].items())
    return {replica: what_is_left(state["update"]) for replica, state in states if state["update"]}


def first_rails(site):
    return [facts["network"]["links"]["eth2"]["addresses"][0] for facts in site.facts.values()]


def test_a_first_deployment():
    assert lines(Site().plan(**llm()).steps) == listed("""
        ShareSecret llm on gpu01 gpu02: api.key
        ConfigureDoor llm on gpu01 gpu02: port 8000, engines 1, secrets given
        ShareSecret llm on gpu01 gpu02: group.token
        Stage llm on gpu01 gpu02: release 1
        RecordFiles llm on gpu01 gpu02: release 1
        WriteBrief llm on gpu01
        HandOver llm on gpu01 gpu02: llm proves 1 or stops
        Halt llm on gpu01 gpu02
        Start llm on gpu01 gpu02: release 1
        Prove llm on gpu01 gpu02
        ProveInDepth llm on gpu01 gpu02
        Accept llm on gpu01 gpu02: release 1
        HandOver llm on gpu01 gpu02: llm has nothing pending
        Verify llm on gpu01
    """)


def test_a_rerun_only_verifies():
    assert lines(deployed(llm()).plan(**llm()).steps) == ["Verify llm on gpu01"]


def test_an_update_of_one_replica():
    assert lines(deployed(llm()).plan(**llm(2)).steps) == listed("""
        Stage llm on gpu01 gpu02: release 2
        RecordFiles llm on gpu01 gpu02: release 2
        WriteBrief llm on gpu01
        Prefetch llm on gpu01 gpu02
        HandOver llm on gpu01 gpu02: llm proves 2 or falls back to 1
        Drain llm on gpu01 gpu02
        Halt llm on gpu01 gpu02
        Start llm on gpu01 gpu02: release 2
        Prove llm on gpu01 gpu02
        ProveInDepth llm on gpu01 gpu02
        Accept llm on gpu01 gpu02: release 2
        HandOver llm on gpu01 gpu02: llm has nothing pending
        Verify llm on gpu01
    """)


def test_an_update_of_two_replicas():
    assert lines(deployed(llm(replicas=2)).plan(**llm(2, replicas=2)).steps) == listed("""
        Stage llm on gpu01: release 2
        RecordFiles llm on gpu01: release 2
        WriteBrief llm on gpu01
        Prefetch llm on gpu01
        RequireCover llm on gpu01: 192.168.50.3:20001
        HandOver llm on gpu01: llm proves 2 or falls back to 1
        Drain llm on gpu01
        Halt llm on gpu01
        Start llm on gpu01: release 2
        Prove llm on gpu01
        ProveInDepth llm on gpu01
        Accept llm on gpu01: release 2
        HandOver llm on gpu01: llm has nothing pending
        Verify llm on gpu01
        Stage llm.r2 on gpu02: release 2
        RecordFiles llm.r2 on gpu02: release 2
        WriteBrief llm.r2 on gpu02
        SeedCaches llm.r2 on gpu02 gpu01
        Prefetch llm.r2 on gpu02
        RequireCover llm.r2 on gpu02: 192.168.50.2:20001
        HandOver llm.r2 on gpu02: llm.r2 proves 2 or falls back to 1
        Drain llm.r2 on gpu02
        Halt llm.r2 on gpu02
        Start llm.r2 on gpu02: release 2
        Prove llm.r2 on gpu02
        ProveInDepth llm.r2 on gpu02
        Accept llm.r2 on gpu02: release 2
        HandOver llm.r2 on gpu02: llm.r2 has nothing pending
        Verify llm.r2 on gpu02
    """)


def test_a_changed_check_is_recorded_only_after_it_has_passed():
    assert lines(deployed(llm()).plan(**llm(hang_timeout=60)).steps) == listed("""
        Verify llm on gpu01
        Accept llm on gpu01 gpu02: release 1
    """)


def test_a_run_that_was_cut_off_proves_what_it_had_started():
    site = deployed(llm())
    plan = site.plan(**llm(2))
    site.nodes.take(plan.steps[: plan.steps.index(steps_of(plan, steps.Prove)[0])])
    assert pending(site) == {"llm": "proves 2 or falls back to 1"}
    assert lines(site.deploy(**llm(2)).steps) == listed("""
        WriteBrief llm on gpu01
        HandOver llm on gpu01 gpu02: llm proves 2 or falls back to 1
        Start llm on gpu01 gpu02: release 2
        Prove llm on gpu01 gpu02
        ProveInDepth llm on gpu01 gpu02
        Accept llm on gpu01 gpu02: release 2
        HandOver llm on gpu01 gpu02: llm has nothing pending
        Verify llm on gpu01
    """)
    assert (running(site), pending(site)) == ({"gpu01 llm": 2, "gpu02 llm": 2}, {})


def test_prefill_and_decode():
    assert lines(Site().plan(**llm(**POOLS)).steps) == listed("""
        ShareSecret llm on gpu01 gpu02: api.key
        ConfigureDoor llm on gpu01 gpu02: port 8000, engines 1, secrets given
        ShareSecret llm.prefill on gpu01: group.token
        Stage llm.prefill on gpu01: release 1
        RecordFiles llm.prefill on gpu01: release 1
        WriteBrief llm.prefill on gpu01
        HandOver llm.prefill on gpu01: llm.prefill proves 1 or stops
        Halt llm.prefill on gpu01
        Start llm.prefill on gpu01: release 1
        Prove llm.prefill on gpu01
        ProveInDepth llm.prefill on gpu01
        Accept llm.prefill on gpu01: release 1
        HandOver llm.prefill on gpu01: llm.prefill has nothing pending
        Verify llm.prefill on gpu01: directly
        ShareSecret llm.decode on gpu02: group.token
        Stage llm.decode on gpu02: release 1
        RecordFiles llm.decode on gpu02: release 1
        WriteBrief llm.decode on gpu02
        HandOver llm.decode on gpu02: llm.decode proves 1 or stops
        Halt llm.decode on gpu02
        Start llm.decode on gpu02: release 1
        Prove llm.decode on gpu02
        ProveInDepth llm.decode on gpu02
        Accept llm.decode on gpu02: release 1, provisional
        Prove llm.decode on gpu02: as a pair
        ProveInDepth llm.decode on gpu02: as a pair
        HandOver llm.decode on gpu02: llm.decode has nothing pending
        Verify llm.decode on gpu02
        Accept llm.decode on gpu02: release 1
    """)


def test_a_door_that_is_held_back():
    assert lines(deployed(llm()).plan(**llm(2, port=9000, api_key="another")).steps) == listed("""
        Stage llm on gpu01 gpu02: release 2
        RecordFiles llm on gpu01 gpu02: release 2
        WriteBrief llm on gpu01
        Prefetch llm on gpu01 gpu02
        HandOver llm on gpu01 gpu02: llm proves 2 or falls back to 1
        Drain llm on gpu01 gpu02
        Halt llm on gpu01 gpu02
        Start llm on gpu01 gpu02: release 2
        Prove llm on gpu01 gpu02
        ProveInDepth llm on gpu01 gpu02
        Accept llm on gpu01 gpu02: release 2
        HandOver llm on gpu01 gpu02: llm has nothing pending
        Verify llm on gpu01
        ShareSecret llm on gpu01 gpu02: api.key
        ConfigureDoor llm on gpu01 gpu02: port 9000, engines 1, secrets given
        Verify llm on gpu01
    """)


def test_new_rails():
    assert lines(deployed(llm(replicas=2)).plan(**llm(replicas=2), **OTHER_SUBNET).steps) == listed("""
        GiveSpares on gpu01 gpu02
        ConfigureDoor llm on gpu01 gpu02: port 8000, engines 4, secrets given
        Stage llm on gpu01: release 2
        RecordFiles llm on gpu01: release 2
        WriteBrief llm on gpu01
        Prefetch llm on gpu01
        RequireCover llm on gpu01: 192.168.50.3:20001
        HandOver llm on gpu01: llm proves 2 or falls back to 1
        Drain llm on gpu01
        Halt llm on gpu01
        SetRails llm on gpu01: try 10.9.0.2/24
        SendPackets llm on gpu01
        JudgeRails llm on gpu01
        SetRails llm on gpu01: keep 10.9.0.2/24
        Start llm on gpu01: release 2
        Prove llm on gpu01
        ProveInDepth llm on gpu01
        Accept llm on gpu01: release 2
        HandOver llm on gpu01: llm has nothing pending
        Verify llm on gpu01
        Stage llm.r2 on gpu02: release 2
        RecordFiles llm.r2 on gpu02: release 2
        WriteBrief llm.r2 on gpu02
        Prefetch llm.r2 on gpu02
        RequireCover llm.r2 on gpu02: 10.9.0.2:20001
        HandOver llm.r2 on gpu02: llm.r2 proves 2 or falls back to 1
        Drain llm.r2 on gpu02
        Halt llm.r2 on gpu02
        SetRails llm.r2 on gpu02: try 10.9.0.3/24
        SendPackets llm.r2 on gpu02
        JudgeRails llm.r2 on gpu02
        SetRails llm.r2 on gpu02: keep 10.9.0.3/24
        Start llm.r2 on gpu02: release 2
        Prove llm.r2 on gpu02
        ProveInDepth llm.r2 on gpu02
        Accept llm.r2 on gpu02: release 2
        HandOver llm.r2 on gpu02: llm.r2 has nothing pending
        Verify llm.r2 on gpu02
        ConfigureDoor llm on gpu01 gpu02: port 8000, engines 2, secrets kept
    """)


def test_fewer_replicas_that_are_larger():
    assert lines(deployed(llm(replicas=2)).plan(**llm(layout={"tensor": 8, "pipeline": 2})).steps) == listed("""
        ShareSecret llm on gpu01 gpu02: group.token
        Stage llm on gpu01 gpu02: release 2
        RecordFiles llm on gpu01 gpu02: release 2
        WriteBrief llm on gpu01
        SeedCaches llm on gpu01 gpu02
        Prefetch llm on gpu01 gpu02
        Withdraw llm on gpu02: llm.r2 halted
        HandOver llm on gpu01 gpu02: llm proves 2 or falls back to 1
        Drain llm on gpu01 gpu02
        Halt llm on gpu01 gpu02
        Start llm on gpu01 gpu02: release 2
        Prove llm on gpu01 gpu02
        ProveInDepth llm on gpu01 gpu02
        Accept llm on gpu01 gpu02: release 2
        HandOver llm on gpu01 gpu02: llm has nothing pending
        Verify llm on gpu01
        Withdraw llm on gpu02: llm.r2 left
        ConfigureDoor llm on gpu01 gpu02: port 8000, engines 1, secrets kept
    """)


def test_a_blocked_service_has_one_step():
    assert lines(deployed(llm()).plan(limit=["gpu02"], **llm(2)).steps) == ["Block llm on gpu02"]


def test_check_mode_leaves_out_what_only_a_real_run_can_ask():
    plan = deployed(llm(replicas=2)).plan(**llm(2, replicas=2))
    calls = plan.value.to_vars(check_mode=True)["work"]["steps"]
    taken = [step["state"] for call in calls for of_host in call["steps"].values() for step in of_host]
    assert taken == ["staged", "recorded", "drained", "halted", "started", "accepted"] * 2
    assert lines([step for step in plan.steps if step.in_check_mode]) == listed("""
        Stage llm on gpu01: release 2
        RecordFiles llm on gpu01: release 2
        Drain llm on gpu01
        Halt llm on gpu01
        Start llm on gpu01: release 2
        Accept llm on gpu01: release 2
        Stage llm.r2 on gpu02: release 2
        RecordFiles llm.r2 on gpu02: release 2
        Drain llm.r2 on gpu02
        Halt llm.r2 on gpu02
        Start llm.r2 on gpu02: release 2
        Accept llm.r2 on gpu02: release 2
    """)


def test_a_rollback():
    site = deployed(llm(replicas=2), llm(2, replicas=2))
    assert lines(plan_rollback("llm", site.facts).steps) == listed("""
        InstallWatchdog llm on gpu01 gpu02
        Prefetch llm on gpu01
        RequireCover llm on gpu01: 192.168.50.3:20001
        HandOver llm on gpu01: llm proves 1 or falls back to 2
        Drain llm on gpu01
        Halt llm on gpu01
        Start llm on gpu01: release 1
        Prove llm on gpu01
        Accept llm on gpu01: release 1
        HandOver llm on gpu01: llm has nothing pending
        Verify llm on gpu01
        Prefetch llm.r2 on gpu02
        RequireCover llm.r2 on gpu02: 192.168.50.2:20001
        HandOver llm.r2 on gpu02: llm.r2 proves 1 or falls back to 2
        Drain llm.r2 on gpu02
        Halt llm.r2 on gpu02
        Start llm.r2 on gpu02: release 1
        Prove llm.r2 on gpu02
        Accept llm.r2 on gpu02: release 1
        HandOver llm.r2 on gpu02: llm.r2 has nothing pending
        Verify llm.r2 on gpu02
    """)


def test_a_tune_trial_is_never_kept():
    site = deployed(llm())
    assert lines(site.deploy(**llm(), trial={"service": "llm", "args": {"seed": 9}}).steps) == listed("""
        Stage llm on gpu01 gpu02: release 2
        RecordFiles llm on gpu01 gpu02: release 2
        WriteBrief llm on gpu01
        Prefetch llm on gpu01 gpu02
        HandOver llm on gpu01 gpu02: llm falls back to 1
        Drain llm on gpu01 gpu02
        Halt llm on gpu01 gpu02
        Start llm on gpu01 gpu02: release 2
        Prove llm on gpu01 gpu02
        ProveInDepth llm on gpu01 gpu02
        Accept llm on gpu01 gpu02: release 2, provisional
        HandOver llm on gpu01 gpu02: llm has nothing pending
        Verify llm on gpu01
    """)
    back = plan_rollback("llm", site.facts, only_trials=True)
    assert lines(back.steps) == listed("""
        InstallWatchdog llm on gpu01 gpu02
        Prefetch llm on gpu01 gpu02
        HandOver llm on gpu01 gpu02: llm proves 1 or falls back to 1
        Drain llm on gpu01 gpu02
        Halt llm on gpu01 gpu02
        Start llm on gpu01 gpu02: release 1
        Prove llm on gpu01 gpu02
        Accept llm on gpu01 gpu02: release 1
        HandOver llm on gpu01 gpu02: llm has nothing pending
        Verify llm on gpu01
    """)
    site.nodes.take(back.steps)
    assert (running(site), pending(site)) == ({"gpu01 llm": 1, "gpu02 llm": 1}, {})


def test_a_first_release_that_fails_is_stopped():
    site = Site()
    plan = site.deploy(["failure"], **llm())
    assert lines(steps_of(plan, steps.Prove)[0].on_failure) == listed("""
        ReadLogs llm on gpu01 gpu02
        Halt llm on gpu01 gpu02
        HandOver llm on gpu01 gpu02: llm has nothing pending
        Report llm on gpu01 gpu02: The service is stopped on all of its nodes.
    """)
    assert (running(site), pending(site)) == ({"gpu01 llm": None, "gpu02 llm": None}, {})


def test_an_update_that_fails_puts_the_previous_release_back_and_goes_no_further():
    site = deployed(llm(replicas=2))
    untouched = copy.deepcopy(site.facts["gpu02"])
    plan = site.deploy(["failure"], **llm(2, replicas=2))
    assert lines(steps_of(plan, steps.Prove)[0].on_failure) == listed("""
        ReadLogs llm on gpu01
        Halt llm on gpu01
        Start llm on gpu01: release 1
        ProveFallback llm on gpu01
        Accept llm on gpu01: release 1
        HandOver llm on gpu01: llm has nothing pending
        Report llm on gpu01: Release 1 is serving again.
    """)
    assert (running(site), pending(site)) == ({"gpu01 llm": 1, "gpu02 llm.r2": 1}, {})
    assert all(site.facts["gpu02"][key] == untouched[key] for key in untouched.keys() - {"roster", "settings"})
    assert lines(site.plan(**llm(replicas=2)).steps) == ["Verify llm on gpu01", "Verify llm.r2 on gpu02"]


def fallback_proof(plan):
    (proof,) = (step for step in steps_of(plan, steps.Prove)[0].on_failure if isinstance(step, steps.ProveFallback))
    return proof


def test_a_previous_release_that_answers_wrongly_is_stopped_too():
    site = deployed(llm(replicas=2))
    plan = site.deploy(["failure", "failure"], **llm(2, replicas=2))
    assert lines(fallback_proof(plan).on_failure) == listed("""
        Halt llm on gpu01
        HandOver llm on gpu01: llm has nothing pending
        Report llm on gpu01: The replica is stopped on all of its nodes.
    """)
    assert (running(site), pending(site)) == ({"gpu01 llm": None, "gpu02 llm.r2": 1}, {})


def test_a_previous_release_that_does_not_answer_is_left_to_its_supervisors():
    site = deployed(llm())
    plan = site.deploy(["failure", "silence"], **llm(2))
    assert lines(fallback_proof(plan).on_silence) == listed("""
        Accept llm on gpu01 gpu02: release 1
        HandOver llm on gpu01 gpu02: llm has nothing pending
        Report llm on gpu01 gpu02: Release 1 is back, but does not answer yet.
    """)
    assert (running(site), pending(site)) == ({"gpu01 llm": 1, "gpu02 llm": 1}, {})


def test_a_failure_hands_the_replicas_that_made_room_back_to_their_nodes():
    site = deployed(llm(replicas=2))
    plan = site.deploy(["failure"], **llm(layout={"tensor": 8, "pipeline": 2}))
    assert lines(steps_of(plan, steps.Prove)[0].on_failure[:-1]) == listed("""
        ReadLogs llm on gpu01 gpu02
        Halt llm on gpu01 gpu02
        HandOver llm on gpu02: llm.r2 falls back to 1
        Start llm on gpu01: release 1
        ProveFallback llm on gpu01
        Accept llm on gpu01: release 1
        HandOver llm on gpu01 gpu02: llm has nothing pending
    """)
    assert (
        plan.ending == "Release 1 is serving again. Stopped to make room, and now started again by their nodes: llm.r2."
    )
    assert running(site) == {"gpu01 llm": 1, "gpu02 llm.r2": None, "gpu02 llm": None}
    assert pending(site) == {"llm.r2": "falls back to 1"}


def test_a_failure_leaves_a_door_that_is_held_back_as_it_was():
    site = deployed(llm())
    doors = [copy.deepcopy(facts["doors"]) for facts in site.facts.values()]
    assert site.deploy(["failure"], **llm(2, port=9000, api_key="another")).ending == "Release 1 is serving again."
    assert [facts["doors"] for facts in site.facts.values()] == doors


def test_rails_that_fail_their_test_are_undone_before_the_new_release_starts():
    site = deployed(llm(replicas=2))
    plan = site.deploy(["failure"], **llm(replicas=2), **OTHER_SUBNET)
    assert lines(steps_of(plan, steps.JudgeRails)[0].on_failure) == listed("""
        UndoRails llm on gpu01
        ReadLogs llm on gpu01
        Halt llm on gpu01
        Start llm on gpu01: release 1
        ProveFallback llm on gpu01
        Accept llm on gpu01: release 1
        HandOver llm on gpu01: llm has nothing pending
        Report llm on gpu01: Release 1 is serving again.
    """)
    assert (running(site), pending(site)) == ({"gpu01 llm": 1, "gpu02 llm.r2": 1}, {})
    assert first_rails(site) == ["192.168.50.2/24", "192.168.50.3/24"]


def test_a_release_that_fails_on_new_rails_gets_the_old_ones_back():
    site = deployed(llm(replicas=2))
    plan = site.deploy(["pass", "pass", "pass", "failure"], **llm(replicas=2), **OTHER_SUBNET)
    assert lines(steps_of(plan, steps.Prove, "llm.r2")[0].on_failure) == listed("""
        ReadLogs llm.r2 on gpu02
        Halt llm.r2 on gpu02
        SetRails llm.r2 on gpu02: restore 192.168.50.3/24
        Start llm.r2 on gpu02: release 1
        ProveFallback llm.r2 on gpu02
        Accept llm.r2 on gpu02: release 1
        HandOver llm.r2 on gpu02: llm.r2 has nothing pending
        Report llm.r2 on gpu02: Release 1 is serving again.
    """)
    assert (running(site), pending(site)) == ({"gpu01 llm": 2, "gpu02 llm.r2": 1}, {})
    assert first_rails(site) == ["10.9.0.2/24", "192.168.50.3/24"]


@pytest.mark.parametrize("passes", [2, 3], ids=["at once", "in depth"])
def test_a_pool_that_answers_alone_but_not_as_a_pair_goes_back(passes):
    site = deployed(llm(**POOLS))
    plan = site.deploy(["pass"] * passes + ["failure"], **llm(prefill={"args": {"seed": 2}}, decode={}))
    assert lines(plan.steps) == listed("""
        Stage llm.prefill on gpu01: release 2
        RecordFiles llm.prefill on gpu01: release 2
        WriteBrief llm.prefill on gpu01
        Prefetch llm.prefill on gpu01
        HandOver llm.prefill on gpu01: llm.prefill falls back to 1
        Drain llm.prefill on gpu01
        Halt llm.prefill on gpu01
        Start llm.prefill on gpu01: release 2
        Prove llm.prefill on gpu01
        ProveInDepth llm.prefill on gpu01
        Accept llm.prefill on gpu01: release 2, provisional
        Prove llm.prefill on gpu01: as a pair
        ProveInDepth llm.prefill on gpu01: as a pair
        HandOver llm.prefill on gpu01: llm.prefill has nothing pending
        Verify llm.prefill on gpu01
        Accept llm.prefill on gpu01: release 2
        Verify llm.decode on gpu02
    """)
    assert lines(steps_of(plan, steps.Prove)[1].on_failure) == listed("""
        ReadLogs llm.prefill on gpu01
        Halt llm.prefill on gpu01
        Start llm.prefill on gpu01: release 1
        ProveFallback llm.prefill on gpu01
        Accept llm.prefill on gpu01: release 1
        HandOver llm.prefill on gpu01: llm.prefill has nothing pending
        Report llm.prefill on gpu01: Release 1 is serving again.
    """)
    assert (running(site), pending(site)) == ({"gpu01 llm.prefill": 1, "gpu02 llm.decode": 1}, {})
    assert lines(site.plan(**llm(**POOLS)).steps) == ["Verify llm.prefill on gpu01", "Verify llm.decode on gpu02"]


def test_each_step_has_its_file_of_tasks_and_each_file_its_step():
    kinds = [kind for kind in vars(steps).values() if isinstance(kind, type) and issubclass(kind, steps.Step)]
    assert {kind.tasks for kind in kinds if kind is not steps.Step} == {file.stem for file in STEP_FILES.iterdir()}


def test_a_bystanders_nodes_have_the_watchdog_before_it_is_stopped():
    services = {"a": service(hosts="gpu01", gpus_per_node=4), "b": service(gpus_per_node=4, port=8001)}
    site = deployed({"services": services})
    for facts in site.facts.values():
        facts["watchdog_is_current"] = False
    (phase,) = site.plan(services=services, rail_mtu=9000)["work"]["phases"]["watchdog"]
    assert phase["hosts"] == ["gpu01", "gpu02"]
