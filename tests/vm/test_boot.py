import re

import pytest
from vms import NODES, REBOOT_PENDING

BOOT = "cat /proc/sys/kernel/random/boot_id"


@pytest.mark.usefixtures("fresh_vms")
def test_check_mode_on_fresh_nodes_tells_what_would_be_mounted_and_changes_nothing(vms):
    said = vms.site("--check", "--diff")
    assert "+node1:/srv/shared /mnt/shared nfs _netdev,nofail,x-systemd.automount," in said
    assert "+/srv/shared " in said
    assert "iommu=pt" in said
    vms.sh("node1", "if grep nfs /etc/fstab || ls -d /srv/shared || ls -d /mnt/shared; then exit 1; fi")


@pytest.mark.usefixtures("fresh_vms")
def test_without_consent_the_run_stops_and_names_the_nodes_that_need_a_reboot(vms, labs):
    labs.condition = REBOOT_PENDING
    before = [vms.login(node, BOOT) for node in NODES]
    assert vms.login("node2", "ulimit -l").strip() != "unlimited"
    said = vms.site(status=2)
    assert re.search(r"node1, node2[^*]*rackrail_reboot", said)
    assert [vms.login(node, BOOT) for node in NODES] == before


def test_the_share_the_kernel_argument_and_the_rails_are_there_after_a_reboot(converge):
    converge()


@pytest.mark.usefixtures("converged_vms")
def test_a_new_login_may_lock_any_amount_of_memory(vms):
    assert [vms.login(node, "ulimit -l").strip() for node in NODES] == ["unlimited"] * 2
