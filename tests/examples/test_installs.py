"""Each way of installing Rackrail deploys to the lab, from outside the clone."""

import functools
import shutil
import tomllib

import pytest
from environments import python_with
from labs import FRESH, USED
from nodes import changes_in
from running import ROOT, run

from rackrail.lab.machine import PIP

DEPENDENCIES = tomllib.loads((ROOT / "pyproject.toml").read_text())["project"]["dependencies"]


@pytest.fixture
def lab(labs):
    """Each test names a fixture that starts it, or finds it fit."""
    return labs.lab


@pytest.fixture
def fresh_nodes(labs):
    labs.lend(FRESH, leaves=USED)


@pytest.fixture
def smol_deployed(labs):
    lab = labs.lend(FRESH, USED, leaves=USED)
    lab.remove_services(keep=["smol"])
    if not lab.services():
        lab.site()


@pytest.fixture(scope="module")
def python():
    """A venv that knows nothing of the clone."""
    return python_with("rackrails-dependencies", *DEPENDENCIES)


@pytest.fixture
def outside(python, tmp_path):
    settings = (f"PATH={python.parent}:/usr/bin:/bin", f"PYTHONPATH={tmp_path}/site", f"ANSIBLE_HOME={tmp_path}/home")
    return functools.partial(run, "env", *settings, cwd=tmp_path)


def pip_install(python, source, folder):
    run(*PIP, "--python", python, "install", "--no-deps", "--target", folder / "site", source)
    return python, folder / "site/bin/rackrail"


@pytest.mark.usefixtures("fresh_nodes")
def test_the_wheel_deploys_fresh_nodes_and_the_apis_example_finds_nothing_to_do(lab, python, outside, tmp_path):
    run(*PIP, "wheel", "--no-deps", "--wheel-dir", tmp_path, ROOT)
    rackrail = pip_install(python, next(tmp_path.glob("*.whl")), tmp_path)
    outside(*rackrail, "deploy", "-i", lab.inventory)
    # `chat` samples, and so small a model sometimes strays.
    chat = [*rackrail, "chat", "-i", lab.inventory, "What is the capital of France?"]
    assert any("Paris" in outside(*chat).stdout for _ in range(5))
    said = outside(python, shutil.copy(ROOT / "examples/ci/deploy_with_api.py", tmp_path), lab.inventory).stdout
    assert said == f"smol answers at http://{lab.addresses['node1']}:8000/v1\n"


@pytest.mark.usefixtures("smol_deployed")
def test_pip_installs_it_from_git(lab, python, outside, tmp_path):
    rackrail = pip_install(python, f"git+file://{ROOT}", tmp_path)
    outside(*rackrail, "stop", "-i", lab.inventory)
    outside(*rackrail, "deploy", "-i", lab.inventory)
    assert lab.status()["smol"]["healthy"]


@pytest.mark.usefixtures("smol_deployed")
def test_the_collections_tarball_deploys_and_so_does_the_runners_example(lab, python, outside, tmp_path):
    run("ansible-galaxy", "collection", "build", "--output-path", tmp_path)
    outside("ansible-galaxy", "collection", "install", "--no-deps", next(tmp_path.glob("*.tar.gz")))
    lab.rackrail("stop")
    assert all(changes_in(outside("ansible-playbook", "rackrail.vllm.site", "-i", lab.inventory).stdout))
    said = outside(python, shutil.copy(ROOT / "examples/ci/deploy_with_runner.py", tmp_path), lab.inventory).stdout
    assert (said, lab.status()["smol"]["healthy"]) == ("successful: 0 changes\n", True)
