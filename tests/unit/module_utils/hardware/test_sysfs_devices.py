"""GPUs and RDMA devices, as a node reads them from a made-up sysfs."""

import shutil

from ansible_collections.rackrail.vllm.plugins.module_utils.hardware.gpus import described_by_nvidia_smi, read_hardware
from ansible_collections.rackrail.vllm.plugins.module_utils.network.links import rdma_device_by_interface

KFD = "sys/class/kfd/kfd/topology/nodes"


def tree(root, files):
    for name, text in files.items():
        (root / name).parent.mkdir(parents=True, exist_ok=True)
        (root / name).write_text(text)
    return root


def test_amd_gpus_come_in_hip_order(tmp_path):
    buses = {2: 0x75, 3: 0x05, 10: 0xF5}
    files = {
        f"{KFD}/{node}/properties": f"simd_count 1216\nlocation_id {bus << 8}\ndomain 0\n"
        for node, bus in buses.items()
    }
    files |= {
        f"{KFD}/0/properties": "simd_count 0\n",
        "etc/group": "root:x:0:\nrender:x:992:\n",
        "dev/infiniband/uverbs0": "",
    }
    hardware = read_hardware(tree(tmp_path, files))
    assert [gpu["pci"] for gpu in hardware["gpus"]] == ["0000:75:00.0", "0000:05:00.0", "0000:f5:00.0"]
    assert (hardware["has_rdma"], hardware["group_ids"]) == (True, {"render": 992})


def test_real_partitions_of_one_gpu_share_its_address(tmp_path, samples):
    for number, name in enumerate(("node0-cpu", "node2", "node3")):
        (tmp_path / KFD / str(number)).mkdir(parents=True)
        shutil.copy(
            samples / f"tools/kfd-properties.mi300x-cpx.{name}.txt", tmp_path / KFD / str(number) / "properties"
        )
    assert (
        read_hardware(tmp_path)["gpus"]
        == [{"vendor": "amd", "pci": "0000:05:00.0", "architecture": "gfx942", "memory_bytes": None}] * 2
    )


def test_nvidia_gpus_count_only_with_their_driver_and_switches_never(tmp_path):
    devices = {
        "0000:18:00.0": ("0x10de", "0x030200"),
        "0000:07:00.0": ("0x10de", "0x068000"),
        "0000:02:00.0": ("0x1a03", "0x030000"),
    }
    for pci, (vendor, kind) in devices.items():
        tree(tmp_path / "sys/bus/pci/devices" / pci, {"vendor": f"{vendor}\n", "class": f"{kind}\n"})
    gpu = {"vendor": "nvidia", "pci": "0000:18:00.0"}
    assert (read_hardware(tmp_path)["gpus"], read_hardware(tmp_path)["gpus_on_the_bus"]) == ([], [gpu])
    assert read_hardware(tree(tmp_path, {"proc/driver/nvidia/gpus/0000:18:00.0/information": ""}))["gpus"] == [
        {**gpu, "architecture": None, "memory_bytes": None}
    ]


def test_a_gpus_memory_architecture_and_driver(tmp_path):
    files = {
        f"{KFD}/2/properties": "simd_count 416\nlocation_id 1280\ngfx_target_version 90010\n",
        f"{KFD}/2/mem_banks/0/properties": "heap_type 1\nsize_in_bytes 68702699520\n",
        "sys/module/amdgpu/version": "6.10.5\n",
    }
    hardware = read_hardware(tree(tmp_path, files))
    (amd,) = hardware["gpus"]
    assert (amd["architecture"], amd["memory_bytes"], hardware["driver"]) == ("gfx90a", 68702699520, "6.10.5")

    table = "pci.bus_id, compute_cap, memory.total [MiB]\n00000000:8A:00.0, 9.0, 143771 MiB, 614 MiB\n"
    (nvidia,) = described_by_nvidia_smi(["0000:8a:00.0"], table)
    assert (nvidia["architecture"], round(nvidia["memory_bytes"] / 2**30, 2)) == ("sm90", 139.8)


def test_rdma_devices_are_found_under_any_name(tmp_path):
    tree(tmp_path / "class/infiniband", {"rocep1s0f0/device/net/enp1s0/mtu": "", "rxe0/parent": "eth1\n"})
    assert rdma_device_by_interface(tmp_path) == {"enp1s0": "rocep1s0f0", "eth1": "rxe0"}
