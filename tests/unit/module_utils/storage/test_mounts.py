"""Which mount a path is on."""

from ansible_collections.rackrail.vllm.plugins.module_utils.storage.mounts import find_mount


def test_a_path_is_on_the_deepest_and_latest_mount():
    table = "/dev/sda1 / ext4 rw\nsystemd-1 /mnt/my\\040share autofs rw\nnas:/x /mnt/my\\040share nfs4 rw\n"
    assert find_mount("/mnt/my share/models", table) == {
        "mount_point": "/mnt/my share",
        "source": "nas:/x",
        "networked": True,
    }
    assert find_mount("/mnt/my shared", table)["mount_point"] == "/"
