"""The example that `ansible-doc` shows for each role, in check mode, on nodes that serve."""

import pytest
from running import ROOT, documentation, rackrail, run

# These need a depot and a Ray cluster. Their roles run in tests/lab/test_air_gap.py and test_ray_jobs_and_apps.py.
ROLES = sorted({path.name for path in ROOT.glob("roles/*")} - {"depot", "ray_apps"})


@pytest.fixture(scope="module")
def options(lab):
    options = lab.options({"rackrail_services": {"llm": lab.smol}, "checksum_from_the_download_page": "0" * 64})
    rackrail("deploy", *options)
    yield options
    rackrail("remove", *options)


@pytest.fixture(scope="module")
def roles():
    return documentation("role", "roles/*")


@pytest.mark.parametrize("role", ROLES)
def test_it_runs_through(options, roles, role, tmp_path):
    (tmp_path / "play.yml").write_text(roles[f"rackrail.vllm.{role}"]["entry_points"]["main"]["examples"])
    assert (
        f"TASK [rackrail.vllm.{role} : " in run("ansible-playbook", tmp_path / "play.yml", "--check", *options).stdout
    )
