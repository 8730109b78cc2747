"""The consent to reboot."""

import pytest
from clusters import Site, cluster_of


@pytest.mark.parametrize("no", ["false", "False", "no", "off", "0", 0, False])
def test_no_reboot_is_no_reboot_however_it_is_spelt(no):
    notices = Site().plan(reboot=no, kernel_arguments=["iommu=pt"])["notices"]
    assert "which rackrail_reboot does not allow" in notices[0]
    assert cluster_of(reboot=no).hosts["gpu01"].reboot is False
