"""Discovery's readers, on whole sysfs trees and on what real machines have printed."""

import os
import re
import shutil

import pytest
from checked_nodes import Server, complaints, findings_of, report_of
from standins import sysfs

from ansible_collections.rackrail.vllm.plugins.module_utils.hardware.gpu_health import parse_nvidia_smi
from ansible_collections.rackrail.vllm.plugins.module_utils.hardware.gpus import read_hardware
from ansible_collections.rackrail.vllm.plugins.module_utils.hardware.health import read_health
from ansible_collections.rackrail.vllm.plugins.module_utils.hardware.machine import read_machine
from ansible_collections.rackrail.vllm.plugins.module_utils.hardware.pci import read_functions
from ansible_collections.rackrail.vllm.plugins.module_utils.hardware.pci_config import read_acs_bridges
from ansible_collections.rackrail.vllm.plugins.module_utils.hardware.pci_links import read_route
from ansible_collections.rackrail.vllm.plugins.module_utils.software.installed import parse_builds
from ansible_collections.rackrail.vllm.plugins.plugin_utils.hardware import baselines


@pytest.fixture
def sample(samples):
    return lambda name: (samples / "tools" / name).read_text()


def add_device(root, path, ids="15b3:1021", code="020000"):
    folder = root / "sys/devices/pci0000:00" / path
    sysfs.write(folder, {"vendor": f"0x{ids[:4]}", "device": f"0x{ids[5:]}", "class": f"0x{code}"})
    (root / "sys/bus/pci/devices").mkdir(parents=True, exist_ok=True)
    (root / "sys/bus/pci/devices" / folder.name).symlink_to(folder)
    return folder


@pytest.mark.parametrize(
    ("kind", "model", "offered", "arguments", "links"),
    [
        ("mi300x", "MI300X", 8, ["pci=realloc=off", "iommu=pt", "amd_iommu=on"], 3),
        ("mi300x-guest", "MI300X", 8, [], 0),
        ("mi300x-cpx", "MI300X", 64, ["pci=realloc=off", "iommu=pt", "amd_iommu=on"], 3),
        ("h100", "H100", 8, [], 2),
    ],
)
def test_a_whole_server_is_read_with_and_without_its_driver(kind, model, offered, arguments, links, tmp_path):
    for loaded in (True, False):
        facts = Server(tmp_path / str(loaded), kind, driver_loaded=loaded).discover()["facts"]
        machine = facts["host"]["machine"]
        assert (machine["system"]["manager"], machine["guest"]) == ("apt", "guest" in kind)
        assert [gpu["pci"] for gpu in baselines.gpu_functions(machine["functions"])] == list(sysfs.GPUS)
        assert [function["interfaces"] for function in machine["functions"] if function["psid"]] == [
            [f"eth{n}"] for n in range(2, 10)
        ]
        assert (baselines.gpu_model(machine["functions"]), baselines.kernel_arguments(machine)) == (model, arguments)
        assert len(facts["hardware"]["gpus"]) == offered * loaded
        assert {gpu["pci"] for gpu in facts["hardware"]["gpus"]} == facts["health"]["gpus"].keys()
        assert len(facts["health"]["routes"][sysfs.GPUS[0]]["links"]) == links


def test_the_tree_can_be_moved(tmp_path):
    moved = sysfs.build(tmp_path / "here").rename(tmp_path / "there")
    assert [gpu["pci"] for gpu in read_hardware(moved)["gpus"]] == [sysfs.GPUS[n] for n in sysfs.KFD_ORDER]
    assert sum(function["rdma_device"] is not None for function in read_functions(moved)) == 8


@pytest.mark.parametrize(
    ("ids", "kept", "model"),
    [
        ("1002:164e 10de:26b9 10de:26b9", "10de:26b9 10de:26b9", "L40"),
        ("1002:164e 1002:7448", "1002:7448", None),
        ("10de:1ff2 1002:74b9", "1002:74b9", "MI325X"),
        ("1002:75b0", "1002:75b0", "MI350X"),
        ("1002:1586", "1002:1586", None),
        ("1002:515e", "", None),
    ],
)
def test_a_consoles_graphics_are_no_compute_gpu(ids, kept, model, tmp_path):
    for bus, pci_id in enumerate(ids.split()):
        add_device(tmp_path, f"0000:{bus:02x}:00.0", pci_id, "030000")
    functions = read_functions(tmp_path)
    assert [gpu["id"] for gpu in baselines.gpu_functions(functions)] == kept.split()
    assert baselines.gpu_model(functions) == model


@pytest.mark.parametrize("kind", ["mi300x", "h100"])
@pytest.mark.parametrize("damage", ["missing", "empty", "garbage"])
def test_health_is_read_from_any_tree(kind, damage, tmp_path, monkeypatch):
    machine = read_machine(sysfs.build(tmp_path / "root", kind))
    for folder, _, names in os.walk(tmp_path / "root"):
        for name in names:
            with open(f"{folder}/{name}", "wb") as file:  # noqa: PTH123
                file.write(b"\xff\xfe(\n" * 2000 * (damage == "garbage"))
    if damage == "missing":
        shutil.rmtree(tmp_path / "root")
    (tmp_path / "nvidia-smi").write_text("not a program")
    monkeypatch.setattr("ansible_collections.rackrail.vllm.plugins.module_utils.base.system.SEARCH_PATH", str(tmp_path))
    health = read_health(machine, tmp_path / "root")
    assert (health["memory_bytes"], health["kernel_log"]) == (None, None)
    assert not any(link["now"] for route in health["routes"].values() for link in route["links"])
    assert ("cannot be run" in (health["nvidia_smi"] or "")) == (kind == "h100")


def test_a_flood_in_the_log_stays_small(tmp_path):
    server = Server(tmp_path)
    sysfs.log(server.root, *(f"amdgpu: no-retry page fault {n} {'x' * 500}" for n in range(3000)))
    (event,) = server.discover()["facts"]["health"]["kernel_log"]
    assert (event["count"], len(event["line"])) == (3000, 200)
    assert "fault 2999" in event["line"]


def test_dkms_samples(sample, tmp_path):
    builds = parse_builds(sample("dkms-status.mi325x.txt"))
    assert [build["name"] for build in builds] == ["amdgpu"] * 2 + ["ionic"] * 2 + ["mlnx-ofed-kernel"] * 2
    assert list(builds[0].values()) == ["amdgpu", "6.14.14-2226257.24.04", "6.8.0-106-generic", "installed"]
    server = Server(tmp_path)
    server.write({"proc/sys/kernel/osrelease": "6.8.0-106-generic"})
    server.dkms = sample("dkms-status.mi325x.txt")
    assert "dkms" not in complaints(report_of(server))
    server.dkms = sample("dkms-status.other-kernel-only.txt")
    assert findings_of(report_of(server))["dkms"]["found"] == "amdgpu, mlnx-ofed-kernel not installed for it"


def test_nvidia_smi_samples(sample):
    ((address, h100),) = parse_nvidia_smi(sample("nvidia-smi-query-gpu.h100.csv")).items()
    keys = ("memory_used", "busy_percent", "mig", "uncorrected", "remap_failure", "fabric_state", "error")
    assert (address, h100["memory_total"]) == ("0000:00:09.0", 81559 * 2**20)
    assert [h100[key] for key in keys] == [0, 0, "Disabled", 0, "No", "Completed", None]
    h200 = parse_nvidia_smi(sample("nvidia-smi-query-gpu.h200-mig.csv"))["0000:83:00.0"]
    assert [h200[key] for key in keys] == [55 * 2**20, None, "Enabled", 0, None, "Completed", None]


@pytest.mark.parametrize(("name", "faults"), [("h100", {}), ("h200-mig", {"mig": "fail"})])
def test_a_real_nvidia_gpus_answers_are_judged(name, faults, sample, tmp_path):
    header, row = (line.split(", ") for line in sample(f"nvidia-smi-query-gpu.{name}.csv").splitlines()[:2])
    real = {field.partition(" [")[0]: value for field, value in zip(header, row, strict=True)}
    # nvidia-smi still takes the names that these had before driver 535.
    real |= {field.replace("clocks_event_", "clocks_throttle_"): value for field, value in real.items()}
    server = Server(tmp_path, "h100")
    server.smi = [{**real, "pci.bus_id": row["pci.bus_id"]} for row in server.smi]
    found = server.discover()
    assert {gpu["architecture"] for gpu in found["facts"]["hardware"]["gpus"]} == {"sm90"}
    assert complaints(report_of(found)) == faults


@pytest.mark.parametrize(
    ("names", "gpus"),
    [
        (["mi300x-cpx.node0-cpu", "mi300x-cpx.node2", "mi300x-cpx.node3"], [("0000:05:00.0", "gfx942")] * 2),
        (["mi210.node2", "mi210.node4"], [("0000:63:00.0", "gfx90a"), ("0000:03:00.0", "gfx90a")]),
    ],
)
def test_kfd_samples(names, gpus, sample, tmp_path):
    for number, name in enumerate(names, 9):
        sysfs.write(
            tmp_path / f"sys/class/kfd/kfd/topology/nodes/{number}",
            {"properties": sample(f"kfd-properties.{name}.txt")},
        )
    assert [(gpu["pci"], gpu["architecture"]) for gpu in read_hardware(tmp_path)["gpus"]] == gpus


def test_the_infiniband_sample(sample, tmp_path):
    lines = [line.split(":", 1) for line in sample("sysfs-infiniband.h100-ndr.txt").splitlines()]
    for bus, name in enumerate(dict.fromkeys(path.partition("/")[0] for path, _ in lines)):
        files = {path: value for path, value in lines if path.startswith(f"{name}/")}
        sysfs.write(add_device(tmp_path, f"0000:{bus:02x}:00.0") / "infiniband", files)
    nics = [(function["rdma_device"], function["firmware"], function["psid"]) for function in read_functions(tmp_path)]
    assert nics[2] == ("mlx5_4", "28.41.1000", "MT_0000000838")
    assert nics[8:] == [("mlx5_bond_0", "32.38.3056", "MT_0000000884")]


def test_the_bridges_of_a_real_server_pair_into_links(sample, tmp_path):
    routes = []
    for line in (sample("lspci-PP.mi300x.txt") + sample("lspci-PP.cx7.txt")).splitlines():
        folder = add_device(tmp_path, "/".join(f"0000:{pci}" for pci in line.split()[0].split("/")))
        routes.append([f"{link['port'][5:]}>{link['to'][5:]}" for link in read_route(folder)["links"]])
    assert routes[0] == ["00:01.1>01:00.0", "02:00.0>03:00.0", "04:00.0>05:00.0"]
    assert routes[8] == ["00:01.1>01:00.0", "02:01.0>09:00.0"]
    assert [route[0] for route in routes[:8]] == [route[0] for route in routes[8:]]


@pytest.mark.parametrize(("name", "has_acs"), [("acs-enabled", True), ("cx7", False), ("h100", False)])
def test_the_capability_lists_of_real_devices_are_walked(name, has_acs, sample, tmp_path):
    """Configuration space is rebuilt from what lspci decoded: each capability at its offset, in its order."""
    text, space = sample(f"lspci-vvv.{name}.txt"), bytearray(4096)
    listed = [(int(at, 16), title) for at, title in re.findall(r"Capabilities: \[(\w+).*?\] (.*)", text)]
    plain, extended = (
        [capability for capability in listed if (capability[0] >= 0x100) == kind] for kind in (False, True)
    )
    space[0x34] = plain[0][0]
    for (offset, title), (following, _) in zip(plain, [*plain[1:], (0, "")], strict=True):
        space[offset : offset + 2] = [0x10 if title.startswith("Express") else 0x09, following]
    for (offset, title), (following, _) in zip(extended, [*extended[1:], (0, "")], strict=True):
        header = following << 20 | (0x0D if title.startswith("Access Control") else 0x0B)
        space[offset : offset + 7] = [*header.to_bytes(4, "little"), 0, 0, "ACSCtl:\tSrcValid+" in text]
    status = next(offset for offset, title in plain if title.startswith("Express")) + 0x0A
    flags = re.search(r"DevSta:\t(.*)", text)[1].split()
    space[status] = sum(flag.endswith("+") << bit for bit, flag in enumerate(flags))
    folder = add_device(tmp_path, "0000:00:0c.0", code="060400")
    (folder / "config").write_bytes(space)
    assert read_acs_bridges(tmp_path) == ([folder.name] if has_acs else [])
    assert read_route(folder)["fatal"] == []
    sysfs.set_register(folder, status, space[status] | 0b100)
    assert read_route(folder)["fatal"] == [folder.name]


@pytest.mark.parametrize(("name", "bundle"), [("mi350x-vf", "01.25.17.07"), ("mi325x-vf", None)])
def test_the_bundle_is_what_amd_smi_shows_unless_that_is_meaningless(name, bundle, sample, tmp_path):
    shown = re.search(r"PLDM_BUNDLE\s+FW_VERSION: (\S+)", sample(f"amd-smi-firmware.{name}.txt"))[1]
    server = Server(tmp_path, "mi300x-guest")
    server.gpu(0, **{"fw_version/pldm_fw_version": f"0x{bytes(map(int, shown.split('.'))).hex()}"})
    assert server.discover()["facts"]["health"]["gpus"][sysfs.GPUS[0]]["bundle"] == bundle
