"""A Ray cluster in containers: its jobs, its application, and its supervision."""

import json
import shutil
import subprocess

import pytest
from nodes import NODES, molecule
from running import BIN, ROOT, eventually
from workloads import Work

GREET = {
    "folder": str(ROOT / "molecule/ray_cluster/app"),
    "import_path": "greeter:build",
    "args": {"greeting": "Hello"},
    "health": {"path": "?name=lab", "expect": "Hello, lab"},
}
AWKWARD = 'it\'s "$HOME"; `id` %n'
NOTE = AWKWARD.replace("$", "")
REPORT = """
import os, sys, ray
ray.init()
print("nodes", len(ray.nodes()), "said", sys.argv[1:], os.environ["NOTE"], sorted(os.listdir()))
sys.exit(7)
"""


@pytest.fixture(scope="module")
def work(lab):
    molecule("test", "ray_cluster")
    yield Work(lab, {"rackrail_services": {}}, engine=lab.variables["lab_engine_image"], apps={"greet": GREET})
    molecule("cleanup", "ray_cluster")


@pytest.fixture
def greeting_put_back(work):
    yield
    work.keys["apps"] = {"greet": GREET}
    work.deploy()


def test_a_stranger_reaches_only_the_door_and_the_dashboard_wants_the_token(lab, work):
    assert [lab.open_to_a_stranger(node) for node in NODES] == [{22, 8100}, {22}]
    ask = "import http.client as h; c = h.HTTPConnection('127.0.0.1:20011'); c.request('GET', '/api/jobs/'); print(c.getresponse().status)"  # noqa: E501
    assert lab.sh("node1", "python3 -", stdin=ask) == "401\n"


def test_a_job_has_its_folder_and_its_words_as_typed_and_its_exit_status_is_ours(work, tmp_path):
    (tmp_path / "report.py").write_text(REPORT)
    (tmp_path / ".env").write_text("SECRET=1")
    done = work.submit("-w", tmp_path, "--env", f"NOTE={NOTE}", "python3", "report.py", "-d", AWKWARD, status=7)
    assert done.stdout.count(f"nodes 2 said {['-d', AWKWARD]} {NOTE} ['report.py']\n") == 1


def test_a_jobs_output_arrives_while_it_runs(lab, work):
    script = "echo asked; timeout 60 sh -c 'until test -e /mnt/shared/heard; do sleep 0.2; done'"
    command = [BIN / "rackrail", "submit", *work.options(), "sh", "-c", script]
    with subprocess.Popen(command, stdout=subprocess.PIPE, text=True) as job:
        assert "asked\n" in job.stdout
        lab.sh("node1", "touch /mnt/shared/heard")
        job.stdout.read()
    assert job.returncode == 0


@pytest.mark.usefixtures("greeting_put_back")
def test_a_job_outlives_a_changed_application_and_can_be_cancelled(lab, work):
    work.submit("--detach", "--id=long", "sh", "-c", "echo begun; exec sleep 6543")
    before = lab.engine_pids("work")
    changed = {**GREET, "args": {"greeting": "Moin"}, "health": {"path": "?name=lab", "expect": "Moin"}}
    work.keys["apps"] = {"greet": changed}
    assert work.deploy()["changed"] == {"node1": 1, "node2": 0}
    assert (work.get("/greet?name=you"), lab.engine_pids("work")) == (b"Moin, you", before)
    assert lab.sh("node1", "pgrep -cfx 'sleep 6543'") == "1\n"
    assert json.loads(work.jobs_cancel("long", "--json").stdout)["state"] == "stopped"
    assert lab.sh("node1", "pgrep -fx 'sleep 6543' || true") == ""
    assert "begun\n" in work.jobs_logs("long", status=1).stdout
    assert "has no job short" in work.jobs_logs("short", status=2).stderr


def test_an_application_that_cannot_start_is_named_and_the_previous_one_comes_back(work, tmp_path):
    code = shutil.copytree(GREET["folder"], tmp_path / "app") / "greeter.py"
    code.write_text("import no_such_module\n" + code.read_text())
    message = work.deploy(apps={"greet": {**GREET, "folder": str(code.parent)}}, status=1)["error"]
    assert message == (
        "ray_clusters.work: apps.greet: ModuleNotFoundError: No module named 'no_such_module'\n"
        "  Fix that, and run again. The previous applications are put back."
    )
    assert work.get("/greet?name=you") == b"Hello, you"


def test_after_a_node_of_ray_is_killed_the_cluster_and_its_application_return(lab, work):
    lab.sh("node2", "kill -9 $(pgrep -x raylet)")
    eventually(lambda: lab.supervisor("node1", "work")["starts"] == 2, 120, 1)
    eventually(lambda: work.get("/greet?name=you") == b"Hello, you", 300, 2)
    status = work.status()
    assert status["apps"] == {"greet": {"route": "/greet", "state": "running", "replicas": {"Greeter": 1}}}
    assert (status["kind"], status["replicas"][0]["last_failure"]["host"]) == ("ray", "node2")
