"""The example that `ansible-doc` shows for each role, in check mode, on nodes that serve."""

import pytest
from running import ROOT, documentation, rackrail, run

# These need a depot, a Ray cluster and a play before theirs. Other tests run their roles.
ROLES = sorted({path.name for path in ROOT.glob("roles/*")} - {"depot", "ray_apps", "gateway"})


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
