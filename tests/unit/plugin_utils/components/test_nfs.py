"""What the planner decides about the NFS share."""

import pytest
from clusters import MODEL_PATH, Site, artifacts_of, model, refused, service, todo_of

from ansible_collections.rackrail.vllm.plugins.module_utils.storage import folders, nfs_client, nfs_exports

SOURCE, PATH = "nas:/shared", "/srv/rackrail"
GUIDE = "nas:/shared /srv/rackrail nfs _netdev,nofail,x-systemd.automount,x-systemd.idle-timeout=600,vers=4.2 0 0"
SERVING = {"nfs_source": "gpu01:/export", "host_vars": {"gpu01": {"nfs_server": True}}}


def see(facts, source=SOURCE, point=PATH, **folder):
    for path in (PATH, MODEL_PATH):
        facts["mounts"][path] = {"mount_point": point, "source": source, "networked": ":/" in source}
        facts["folders"][path] = {**folders.unread_folder(path), **folder}


def mounted(**settings):
    """A site on which the storage roles have done what the plan asked."""
    site, settings = Site(), {"nfs_source": SOURCE, **settings}
    for host, work in site.deploy(services={}, **settings)["work"]["hosts"].items():
        facts, share = site.facts[host], work["nfs"]
        steps = nfs_client.steps_for(share, facts["mounts"][PATH], facts["folders"][PATH], facts["nfs_client"])
        facts["nfs_client"]["files"] |= steps.files
        see(facts, share["source"], has_files=True, marked=True, identity="one")
        if export := work.get("nfs_server"):
            text = nfs_exports.text_of(**export)
            facts["nfs_server"].update(file=text, active=nfs_exports.parse(text), running=True)
    return site


def storage_of(plan):
    """By host, the variables of each storage role that has work there."""
    storage = {}
    for run in plan["work"]["phases"]["storage"]:
        for host in run["hosts"]:
            storage.setdefault(host, {})[run["role"]] = plan["work"]["hosts"][host][run["role"]]
    return storage


def test_the_guides_line_is_written_and_a_second_run_has_nothing_to_do():
    site = mounted()
    assert site.facts["gpu02"]["nfs_client"]["files"]["/etc/fstab"].splitlines()[-1] == GUIDE
    assert todo_of(site.plan(nfs_source=SOURCE, services={})) == {}
    assert storage_of(site.plan(nfs_source=SOURCE, nfs_options="vers=3,nofail")).keys() == {"gpu01", "gpu02"}


@pytest.mark.parametrize(
    "described", [service(), service(model=f"{PATH}/mine"), service(engine={"venv": f"{PATH}/venv"})]
)
def test_until_the_share_is_mounted_nothing_is_fetched_or_missed(described):
    site = Site()
    for facts in site.facts.values():
        facts["models"] |= {path: model(missing=["config.json"], commit=None) for path in (MODEL_PATH, f"{PATH}/mine")}
        facts["engines"][f"{PATH}/venv"] = None
    plan = site.plan(nfs_source=SOURCE, services={"llm": described})
    assert "storage" in plan["work"]["awaits"]
    assert "model" in plan["services"]["llm"]["pending"]
    for work in plan["work"]["hosts"].values():
        assert not any(fetch.get("download") or fetch.get("install") for fetch in work["artifacts"].values())


def test_under_root_squash_a_node_that_may_write_downloads_or_the_fix_is_named():
    site = mounted()
    for facts in site.facts.values():
        facts["models"][MODEL_PATH] = model(missing=["config.json"], commit=None)
    site.facts["gpu01"]["folders"][MODEL_PATH]["writable"] = False
    assert [fetch["download"] for fetch in artifacts_of(site.plan(nfs_source=SOURCE), MODEL_PATH).values()] == [
        False,
        True,
    ]
    site.facts["gpu02"]["folders"][MODEL_PATH]["writable"] = False
    assert "chown 65534" in refused(site.plan, nfs_source=SOURCE)


def test_a_share_that_cannot_be_written_serves_a_model_that_it_has():
    site = mounted()
    for facts in site.facts.values():
        see(facts, has_files=True, writable=False, identity="one")
    assert site.plan(nfs_source=SOURCE)["work"]["awaits"] == []


@pytest.mark.parametrize(
    ("found", "table", "message"),
    [
        ({"source": "/dev/sda1", "point": "/", "has_files": True}, "", "has files"),
        ({"source": "/dev/nvme0n1"}, "", "/dev/nvme0n1 is mounted on"),
        ({"source": "nas:/other"}, "", "nas:/other is mounted on"),
        ({"source": "/dev/sda1", "point": "/"}, f"\nold:/x {PATH}/ nfs noauto\n", "line 2 of /etc/fstab puts old:/x"),
    ],
)
def test_nothing_is_mounted_over(found, table, message):
    site = Site()
    see(site.facts["gpu02"], **found)
    site.facts["gpu02"]["nfs_client"]["files"]["/etc/fstab"] = table
    said = refused(site.plan, nfs_source=SOURCE)
    assert said.startswith("gpu02: ")
    assert message in said


def test_nodes_that_see_different_shares_are_named():
    site = mounted()
    site.facts["gpu02"]["folders"][PATH]["identity"] = "another"
    assert "gpu02: it does not see the same files under nas:/shared as gpu01" in refused(site.plan, nfs_source=SOURCE)


def test_a_silent_server_ends_the_run_unless_the_run_mends_it():
    site = mounted(**SERVING)
    see(site.facts["gpu02"], "gpu01:/export", silence="the mount gives no answer")
    assert refused(site.plan, **SERVING).startswith("gpu02: the mount gives no answer.\n  Check that the NFS server on")
    assert "gpu02: the mount gives no answer" in refused(site.plan)
    site.facts["gpu01"]["nfs_server"]["running"] = False
    assert {host: list(roles) for host, roles in storage_of(site.plan(**SERVING)).items()} == {
        "gpu01": ["nfs_server"],
        "gpu02": ["nfs"],
    }


def test_the_export_is_for_members_and_follows_the_inventory():
    site = mounted(**SERVING)
    of_server = ["10.0.0.10", "192.168.50.2", "192.168.51.2"]
    assert site.facts["gpu01"]["nfs_server"]["active"] == {
        "/export": sorted([*of_server, "10.0.0.11", "192.168.50.3", "192.168.51.3"])
    }
    assert site.facts["gpu01"]["nfs_server"]["file"].count(",root_squash") == 6
    assert storage_of(site.plan(services={}, limit=["gpu01"], **SERVING)) == {}
    assert storage_of(site.plan(hosts=["gpu01"], **SERVING))["gpu01"]["nfs_server"]["clients"] == of_server
    assert storage_of(site.plan(nfs_source="gpu01:/export"))["gpu01"]["nfs_server"]["clients"] == []


def test_an_export_that_cannot_work_is_refused():
    site, server = Site(), {"gpu01": {"nfs_server": True}}
    assert "Set rackrail_nfs_source" in refused(site.plan, host_vars=server)
    assert "a folder of its own" in refused(site.plan, host_vars=server, nfs_source=f"gpu01:{PATH}")
    site.facts["gpu01"]["nfs_server"]["others"] = {"/export": "/etc/exports"}
    assert "/etc/exports exports /export already" in refused(site.plan, **SERVING)


def test_a_share_is_not_taken_from_under_a_service_by_its_server_or_by_new_addresses():
    site = mounted(**SERVING)
    site.deploy(**SERVING)
    assert "would take the storage from llm" in refused(site.plan, nfs_source=SERVING["nfs_source"])
    assert "would cut llm off from the share" in refused(site.plan, **SERVING, rail_subnet="10.9.0.0/24")
    assert site.plan(**SERVING, rail_mtu=9000)["work"]["changes_rails"]
