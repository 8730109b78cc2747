"""The real service role takes a plan's real steps. Its modules are stand-ins, so that any of them can fail."""

import json
import re
import shutil

import pytest
from clusters import Site, service
from running import ROOT, run

HOSTS = ("gpu01", "gpu02", "gpu03")
WRONG = {"failed": True, "msg": "it answers garbage", "wrong_answer": True}
BROKEN = {"failed": True, "msg": "the disk is full"}
GONE = {"unreachable": True, "msg": "no route"}
UPDATE = ["staged 2", "recorded 2", "briefed 2", "prefetched 2", "pending", "drained", "halted", "started 2", "verify"]


@pytest.fixture
def roll_out(tmp_path, monkeypatch):
    """Returns what Ansible printed, and each host's calls."""
    collection = tmp_path / "ansible_collections/rackrail/vllm"
    for folder in ("plugins", "roles", "meta"):
        shutil.copytree(ROOT / folder, collection / folder)
    for module in ("release", "verify", "verify_endpoints", "prove", "first_error", "rails", "rail_change"):
        shutil.copy(ROOT / "tests/standins/rollout_action.py", collection / f"plugins/action/{module}.py")
    monkeypatch.setenv("ANSIBLE_COLLECTIONS_PATH", str(tmp_path))

    def play(steps, services, outcomes, status, tasks_from="rollout", **variables):
        (log := tmp_path / "calls").write_text("")
        variables |= {"service_steps": steps, "rackrail_services": services}
        variables |= {"calls_file": str(log), "outcomes": json.dumps(outcomes)}
        role = {"include_role": {"name": "rackrail.vllm.service", "tasks_from": tasks_from}}
        sequel = {"debug": {"msg": "the play goes on on {{ inventory_hostname }}, after {{ service_failed | d([]) }}"}}
        common = {"hosts": "all", "gather_facts": False, "any_errors_fatal": True, "vars": variables}
        (tmp_path / "play.yml").write_text(json.dumps([{**common, "tasks": [task]} for task in (role, sequel)]))
        hosts = ",".join(HOSTS)
        printed = run("ansible-playbook", "play.yml", "-i", hosts, "-c", "local", cwd=tmp_path, status=status).stdout
        calls = [line.replace(" release", "").split(" ", 1) for line in log.read_text().splitlines()]
        assert ("the play goes on" in printed) == (status != 2)
        return printed, {host: [call for name, call in calls if name == host] for host in HOSTS}

    return play


def update(roll_out, outcomes, *, replicas=3, seed=2, **settings):
    site, services = Site(HOSTS), {"llm": service(args={"seed": 1}, replicas=replicas)}
    site.deploy(services=services)
    services["llm"]["args"]["seed"] = seed
    steps = site.plan(services=services, **settings)["work"]["steps"]
    return roll_out(steps, services, outcomes, 2, service_force=True)


@pytest.mark.parametrize(
    ("second", "ending", "outcome"),
    [
        ({"answers": []}, "accepted 1", "Release 1 is serving again."),
        (BROKEN, "accepted 1", "Release 1 is back, but does not answer yet."),
        (WRONG, "halted", "The replica is stopped on all of its nodes."),
    ],
)
def test_the_old_releases_answer_chooses_the_last_steps(roll_out, second, ending, outcome):
    printed, calls = update(roll_out, {"gpu01 verify": [WRONG, second]})
    assert calls["gpu01"] == [*UPDATE, "first_error", "halted", "started 1", "verify", ending, "pending"]
    assert (calls["gpu02"], outcome in printed, "it answers garbage" in printed) == ([], True, True)


def test_a_release_that_fails_its_deep_proof_is_put_back_before_it_is_accepted(roll_out):
    fault = {"check": "recall", "what": "it forgets", "changed": ["seed"]}
    printed, calls = update(roll_out, {"gpu01 prove proved 2": [{"failed": True, "msg": "it forgets", "fault": fault}]})
    undone = ["first_error", "halted", "started 1", "verify", "accepted 1", "pending"]
    assert (calls["gpu01"], calls["gpu02"]) == ([*UPDATE, "prove proved 2", *undone], [])
    assert "fails the check `recall`: it forgets" in printed
    assert "Changed since the last good release: seed." in printed


@pytest.mark.parametrize(
    "outcomes",
    [{"gpu01 release started 2": [BROKEN]}, {"gpu01 verify": [WRONG, BROKEN], "gpu01 release started 1": [BROKEN]}],
    ids=["in the update", "in its undoing"],
)
def test_a_node_that_drops_out_ends_the_run_before_the_next_replica(roll_out, outcomes):
    __, calls = update(roll_out, outcomes)
    assert calls["gpu02"] == calls["gpu03"] == []


def test_a_lost_node_does_not_keep_the_others_from_being_put_back(roll_out):
    lost = {f"gpu02 {call}": [GONE] for call in ("first_error", "release started 1", "release accepted 1")}
    printed, calls = update(roll_out, {"gpu01 verify": [BROKEN, BROKEN], **lost}, replicas=1)
    assert calls["gpu03"][-4:] == ["halted", "started 1", "accepted 1", "pending"]
    assert "gpu02: services.llm: the node was lost during the start" in printed


def test_rails_that_fail_on_one_node_are_undone_on_all(roll_out):
    faulty = {"gpu03 rail_change prove": [{"faults": ["eth2 passes no packets"]}]}
    printed, calls = update(roll_out, faulty, replicas=1, seed=1, rail_mtu=9000)
    assert all("rail_change undo" in of_host and "started 2" not in of_host for of_host in calls.values())
    assert "gpu03: eth2 passes no packets" in printed


def test_a_second_use_of_the_role_keeps_the_new_authority(roll_out):
    steps = Site(HOSTS).plan(services={"llm": service(tls="auto")})["work"]["steps"]
    sharing = [step for step in steps if step["tasks"] == "share_authority"]
    printed, __ = roll_out(sharing, {}, {}, 0, secret_authority="from the first use")
    assert (len(sharing), "rackrail.vllm.secret" in printed) == (1, False)


@pytest.mark.parametrize(
    ("outcomes", "cause", "status", "going_on"),
    [
        ({"gpu01 verify": [WRONG, WRONG]}, "it answers garbage", 0, HOSTS),
        ({"gpu02 release started 2": [BROKEN]}, "the disk is full", 0, HOSTS),
        ({"gpu01 verify": [WRONG, BROKEN], "gpu01 release started 1": [BROKEN]}, "it answers garbage", 0, HOSTS),
        ({"gpu02 release started 2": [GONE]}, "no route", 4, ("gpu01", "gpu03")),
    ],
    ids=["a wrong answer", "one node fails", "the first node fails in the undoing", "a node is lost"],
)
def test_a_service_that_fails_stops_there_and_the_next_is_rolled_out(roll_out, outcomes, cause, status, going_on):
    site = Site(HOSTS)
    services = {"a": service(hosts=["gpu01", "gpu02"]), "b": service(hosts=["gpu03"], port=8001)}
    site.deploy(services=services)
    services = {name: {**wanted, "args": {"seed": 2}} for name, wanted in services.items()}
    work = site.plan(services=services)["work"]
    variables = {"service_all_steps": work["steps"], "service_stages": work["stages"], "service_force": True}
    printed, calls = roll_out([], services, outcomes, status, "stages", **variables)
    assert ["accepted 2" in calls[host] for host in HOSTS] == [False, False, True]
    assert sorted(re.findall(r"the play goes on on (\w+), after \['a'\]", printed)) == list(going_on)
    assert len([line for line in printed.splitlines() if line.startswith("fatal:") and cause in line]) == 1


def test_a_key_that_the_controller_cannot_store_fails_only_its_service(roll_out, tmp_path):
    (tmp_path / "a file").touch()
    step = {"subject": "a", "hosts": HOSTS[:1], "is_for_all": False, "is_forcible": False, "is_api_key": False}
    step |= {"tasks": "share_secret", "path": f"{tmp_path}/node/key", "copy": f"{tmp_path}/a file/key"}
    stage = {"service": "a", "after": [""], "goes_on": False, "hosts": HOSTS[:1], "start": 0, "end": 1}
    printed, __ = roll_out([], {}, {}, 0, "stages", service_all_steps=[step], service_stages=[stage])
    assert sorted(re.findall(r"the play goes on on (\w+), after \['a'\]", printed)) == list(HOSTS)
