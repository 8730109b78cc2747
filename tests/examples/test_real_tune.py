"""`rackrail tune` on the lab's real engine."""

import json
import signal
import subprocess

import pytest
from nodes import Deployment
from running import BIN, eventually, rackrail, rackrail_json

LOAD = ("--input-tokens=16", "--output-tokens=32", "-c", "16", "--prompts=16")
POOR_FLAGS = {"max-num-seqs": 1}


def described(lab, args, layout=None):
    args = {**lab.variables["lab_args"], "compilation-config": None, "enforce-eager": True, **args}
    service = {"model": "distilbert/distilgpt2", "engine": lab.variables["lab_engine_image"], "args": args}
    service |= {"env": {"TORCH_COMPILE_DISABLE": 1}, "layout": layout or {"tensor": 2}}
    return {"rackrail_services": {"llm": service}}


def options_for(lab, args, layout=None):
    return lab.options(described(lab, args, layout))


def release(options):
    return rackrail_json("status", *options)["services"]["llm"]["release"]


@pytest.fixture(scope="module")
def poor_deployment(lab):
    return Deployment(lab, described(lab, POOR_FLAGS))


@pytest.fixture
def poor(lab, poor_deployment):
    """The options of a running service that answers one request at a time."""
    poor_deployment.ensure()
    return options_for(lab, POOR_FLAGS)


@pytest.fixture
def no_services(lab):
    lab.remove_services()


def test_it_does_not_interrupt_a_service_unasked(poor, tmp_path):
    assert "--yes allows it" in rackrail_json("tune", *poor, f"--folder={tmp_path}", status=2)["error"]


def test_from_a_poor_start_it_finds_faster_settings_past_an_interruption_and_a_failure(lab, poor, tmp_path):
    # The engine cannot start with a cache of 1K. The planner does not size memory on a CPU, so that trial fails.
    flags = ("--flag=max-num-batched-tokens=64", "--flag=kv-cache-memory-bytes=1K", "--no-layouts")
    command = ("tune", *poor, *LOAD, *flags, f"--folder={tmp_path}", "--yes")
    before = release(poor)
    with subprocess.Popen([BIN / "rackrail", *command], stdin=subprocess.DEVNULL) as first:
        current = "readlink /var/lib/rackrail/services/llm/current"
        eventually(lambda: first.poll() is not None or lab.sh("node1", current) != f"releases/{before}\n", 400, 1)
        first.send_signal(signal.SIGTERM)
    assert (first.returncode != 0, release(poor)) == (True, before)
    (baseline,) = json.loads(next(tmp_path.glob("tune-llm-*.json")).read_text())["trials"]

    result = rackrail_json(*command)
    print(json.dumps(result))
    assert result["trials"][0] == baseline
    assert [bool(trial["failure"]) for trial in result["trials"]] == [False, False, True]
    assert result["settings"] == {"args": {"max-num-seqs": 16}}
    assert result["gain"] >= 1.5
    assert (release(poor), rackrail_json("plan", *poor)["services"]["llm"]["change"]) == (before, "none")


@pytest.mark.usefixtures("no_services")
def test_from_the_defaults_it_recommends_nothing_slower(lab, tmp_path):
    def rate(options):
        """The best of three, as the first run warms the engine up."""
        return max(rackrail_json("bench", *options, *LOAD)["points"][0]["sustained"] for _ in range(3))

    defaults = {"max-num-seqs": None, "max-num-batched-tokens": None}
    rackrail("deploy", *(options := options_for(lab, defaults)))
    flags = ("--flag=max-num-seqs=2", "--flag=max-num-batched-tokens=2048")
    result = rackrail_json("tune", *options, *LOAD, *flags, f"--folder={tmp_path}", "--yes")
    print(json.dumps(result))
    assert any(trial["change"]["layout"] for trial in result["trials"])
    if settings := result["settings"]:
        assert "max-num-seqs" not in settings.get("args", {})
        before = rate(options)
        rackrail("deploy", *(tuned := options_for(lab, defaults | settings.get("args", {}), settings.get("layout"))))
        print(before, after := rate(tuned))
        assert after >= before
