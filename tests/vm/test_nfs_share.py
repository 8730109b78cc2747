"""The scenario's share, which node1 serves over the first rail."""

import json

import pytest
from running import rackrail
from vms import SMALL_MODEL, TUNING, within

pytestmark = pytest.mark.usefixtures("share")

SOURCE = "node1:/srv/shared"

ENGINE = """
printf '[Service]\\nType=oneshot\\nExecStart=cp /mnt/shared/.rackrail-share.json /run/engine-read\\n' \
    > /etc/systemd/system/rackrail-engine@reader.service
systemctl daemon-reload
"""


@pytest.fixture
def share(vms, converged_vms):
    """It answers on node2, which may take a while after a test has cut it off."""
    vms.sh("node2", "timeout 240 sh -c 'until test -s /mnt/shared/.rackrail-share.json; do sleep 2; done'")


@pytest.fixture
def small_model(vms, share):
    """node2 has downloaded it to the share."""
    if not vms.sh("node1", "ls /srv/shared/models/small/model.safetensors || true"):
        vms.role("model", "node2", model_id=SMALL_MODEL, model_path="/mnt/shared/models/small")


@pytest.mark.usefixtures("small_model")
def test_a_model_is_downloaded_under_root_squash(vms):
    assert vms.sh("node1", "stat -c %U /srv/shared/models/small/model.safetensors") == "nobody\n"


@pytest.mark.usefixtures("small_model")
def test_a_node_sees_at_once_a_model_that_it_has_just_missed(vms):
    vms.sh("node2", "! test -e /mnt/shared/models/copy")
    vms.sh("node1", "cp -al /srv/shared/models/small /srv/shared/models/copy")
    vms.role("model", "node2", model_path="/mnt/shared/models/copy")


@pytest.mark.usefixtures("small_model")
def test_a_folder_that_squashed_root_cannot_write_is_named_with_the_fix(vms):
    vms.sh("node1", "mkdir -p /srv/shared/models/theirs")
    service = {"model": "theirs/model", "engine": {"image": "vllm/vllm-openai:v0.32.0"}, "layout": {"pipeline": 2}}
    said = vms.site(status=2, rackrail_services={"llm": service})
    assert f"{SOURCE} does not let root write there" in said
    assert "chown 65534" in said


def test_the_role_alone_mounts_nothing_over_files_and_keeps_a_path_as_text(vms):
    path = "/mnt/my share #1 $HOME 100%"
    vms.sh("node2", f"mkdir '{path}'; touch '{path}/mine'")
    assert "has files" in vms.role("nfs", "node2", status=2, nfs_path=path)
    vms.sh("node2", f"rm '{path}/mine'")
    vms.role("nfs", "node2", nfs_path=path)
    assert vms.sh("node2", f"stat -f -c %T '{path}'") == "nfs\n"
    assert "changed=0" in vms.role("nfs", "node2", nfs_path=path)


def test_two_servers_under_one_name_are_told_apart(vms):
    vms.role("nfs_server", "node2", nfs_server_path="/srv/shared", nfs_server_clients=["192.168.50.3"])
    vms.sh("node1", "echo '192.168.50.2 nas' >> /etc/hosts")
    vms.sh("node2", "echo '192.168.50.3 nas' >> /etc/hosts")
    said = vms.role("nfs", "gpu_nodes", status=2, nfs_source="nas:/srv/shared", nfs_path="/mnt/nas")
    assert "does not see the same files under nas:/srv/shared" in said
    vms.sh("node2", "systemctl stop mnt-nas.automount mnt-nas.mount")


def test_a_stranger_cannot_mount_the_share(vms):
    stranger = "ip address add 192.168.51.99/24 dev eth2; ip route add 192.168.51.2 dev eth2 src 192.168.51.99"
    vms.sh("node2", stranger)
    said = vms.role("nfs", "node2", status=2, nfs_source="192.168.51.2:/srv/shared", nfs_path="/mnt/other")
    assert "exports it to this node's address" in said
    vms.sh("node2", "ip address delete 192.168.51.99/24 dev eth2; ! grep /mnt/other /etc/fstab")


def test_a_run_brings_back_a_server_that_was_stopped(vms):
    vms.sh("node1", "systemctl stop nfs-server")
    vms.site()
    assert vms.sh("node2", "stat -f -c %T /mnt/shared") == "nfs\n"


def test_a_dead_server_is_an_error_within_a_minute(vms):
    with vms.unplugged("node1-eth1"):
        with within(60):
            refusal = rackrail("plan", "-i", vms.inventory, "-e", json.dumps(TUNING), "--json", status=1)
        assert f"node2: the mount on /mnt/shared from {SOURCE} gives no answer" in refusal.stdout
        with within(60):
            assert "gives no answer" in vms.role("nfs", "node2", status=2)
        with within(60):
            assert f"{SOURCE} cannot be mounted" in vms.role("nfs", "node2", status=2, nfs_path="/mnt/fresh")


def test_after_a_power_cut_an_engine_waits_for_its_share(vms):
    vms.sh("node2", f"{ENGINE}\nsync")
    with vms.unplugged("node1-eth1"):
        rackrail("lab", "crash", "node2")
        # The engine must outlast a failed attempt to mount, which would take 90 s to fail by itself.
        vms.sh("node2", "systemctl start --no-block rackrail-engine@reader; sleep 10; systemctl kill mnt-shared.mount")
        vms.sh("node2", "sleep 3; journalctl -b -u mnt-shared.mount | grep 'Failed to mount'")
        assert vms.sh("node2", "systemctl is-active rackrail-engine@reader", status=3) == "activating\n"
    vms.sh("node2", "timeout 180 systemctl start rackrail-engine@reader; test -s /run/engine-read")
