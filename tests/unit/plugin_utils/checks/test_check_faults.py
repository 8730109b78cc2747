"""Each check, on a server with the fault that it is there to find."""

import shutil
from dataclasses import dataclass, field

import pytest
from checked_nodes import Server, complaints, findings_of, report_of
from standins import sysfs
from standins.sysfs import ACS_CONTROL, DEVICE_STATUS, GPUS, NICS, log, set_register, write

from ansible_collections.rackrail.vllm.plugins.plugin_utils.checks.registry import CHECKS

GIB = 2**30
SLOW, NARROW = {"current_link_speed": "16.0 GT/s PCIe"}, {"current_link_width": 8}
JUST_NOW = 863990


@dataclass
class Fault:
    check: str
    status: str
    found: str
    cause: object
    kind: str = "mi300x"
    settings: dict = field(default_factory=dict)


def file(name, text):
    return lambda server: server.write({name: text})


def at(pci, files, up=0):
    return lambda server: write([server.device(pci), *server.device(pci).parents][up], files)


def register(pci, offset, value, up=0):
    return lambda server: set_register([server.device(pci), *server.device(pci).parents][up], offset, value)


def metrics(pci, **values):
    return lambda server: sysfs.set_metrics(server.device(pci), **values)


def logged(line, seconds=JUST_NOW):
    return lambda server: log(server.root, line, seconds=seconds)


def smi(values, gpus=(2,)):
    return lambda server: [server.smi[gpu].update(values) for gpu in gpus]


def program(name, source):
    return lambda server: server.programs.update({name: source})


def gone(pattern):
    return lambda server: [path.unlink() for path in server.root.glob(pattern)]


def both(*causes):
    return lambda server: [cause(server) for cause in causes]


def as_a_user(server):
    for config in server.root.glob("sys/bus/pci/devices/*/config"):
        config.write_bytes(config.read_bytes()[:64])


def nothing(server):
    pass


def no_gpus(server):
    for pci in GPUS:
        server.unplug(pci)


def no_driver(server):
    shutil.rmtree(server.root / "sys/module/amdgpu")


STOPPED = program("systemctl", "print('failed'); exit(3)")
MISMATCH = "print('Failed to initialize NVML: Driver/library version mismatch'); exit(18)"
XID = "NVRM: Xid (PCI:0000:35:00): {}, pid=1896, name=python3, and more"
THROTTLE = "clocks_throttle_reasons"
INFINIBAND = at(NICS[2], {"infiniband/mlx5_2/ports/1/link_layer": "InfiniBand"})
SMALL_MTU = program("ibv_devinfo", "print('max_mtu:  4096 (5)  active_mtu:  1024 (3)')")
FAULTS = [
    Fault("os", "warn", "Debian", file("etc/os-release", 'PRETTY_NAME="Debian GNU/Linux 12"')),
    Fault("kernel", "warn", "6.8.0-871", file("proc/sys/kernel/osrelease", "6.8.0-871-generic")),
    Fault("rocm", "warn", "6.4.1", file("opt/rocm/.info/version", "6.4.1-83")),
    Fault("rocm", "warn", "7.0.2", nothing, settings={"rocm_version": "6.3"}),
    Fault("driver_version", "warn", "the kernel's own", gone("sys/module/amdgpu/version")),
    Fault("driver_version", "warn", "575.57.08", nothing, "h100", {"nvidia_version": "580.95.05"}),
    Fault("doca", "warn", "none", lambda server: server.packages.clear()),
    Fault("nic_driver", "warn", "25.10-1.2.2", file("sys/module/mlx5_core/version", "25.10-1.2.2")),
    Fault("nic_firmware", "warn", f"28.43.3608 on {NICS[3]}", at(NICS[3], {"infiniband/mlx5_3/fw_ver": "28.43.3608"})),
    Fault("nic_firmware", "warn", "unknown", gone("sys/class/infiniband/mlx5_3/fw_ver")),
    Fault("dkms", "warn", "amdgpu not installed", lambda server: setattr(server, "dkms", "amdgpu/6.14.14: added")),
    Fault("bkc", "warn", "01.25.02.04", at(GPUS[5], {"fw_version/pldm_fw_version": "0x01190204"})),
    Fault("boot_arguments", "warn", "no iommu=pt", file("proc/cmdline", "pci=realloc=off amd_iommu=on iommu=off")),
    Fault("boot_arguments", "warn", "no nokaslr", nothing, "mi300x-guest", {"kernel_arguments": ["nokaslr"]}),
    Fault("memory", "warn", "1.00 TiB", file("proc/meminfo", f"MemTotal: {2**30} kB")),
    Fault("memory", "warn", "unknown", gone("proc/meminfo")),
    Fault("numa_balancing", "warn", "on", file("proc/sys/kernel/numa_balancing", 1)),
    Fault("numa_balancing", "warn", "unknown", gone("proc/sys/kernel/numa_balancing")),
    Fault("kernel_log", "fail", "GPU reset(2) failed", logged("amdgpu 0000:15:00.0: amdgpu: GPU reset(2) failed")),
    Fault("kernel_log", "warn", "239 h ago", logged("amdgpu 0000:15:00.0: amdgpu: GPU reset(2) failed", 100)),
    Fault("kernel_log", "fail", "memory error", logged("amdgpu: 1 new uncorrectable hardware errors detected in umc")),
    Fault("kernel_log", "warn", "page fault", logged("amdgpu: [gfxhub0] no-retry page fault (src_id:0 ring:0)")),
    Fault("kernel_log", "fail", "Xid 79", logged(XID.format(79)), "h100"),
    Fault("kernel_log", "warn", "Xid 31", logged(XID.format(31)), "h100"),
    Fault("kernel_log", "warn", "unknown", gone("dev/kmsg")),
    Fault("pcie_links", "fail", f"16 GT/s x16 instead of 32 GT/s x16 on {GPUS[1]}", at(GPUS[1], SLOW)),
    Fault(
        "pcie_links",
        "fail",
        f"x8 instead of 32 GT/s x16 at the bridge 0000:23:00.0 on {GPUS[1]}",
        at(GPUS[1], NARROW, 2),
    ),
    Fault("pcie_links", "fail", f"bridge 0000:11:00.0 on {GPUS[0]}, {NICS[0]}", at(NICS[0], SLOW, 2)),
    Fault("pcie_links", "fail", NICS[7], at(NICS[7], NARROW)),
    Fault("pcie_links", "warn", NICS[7], at(NICS[7], NARROW), settings={"rail_interfaces": ["eth2"]}),
    Fault("pcie_links", "fail", GPUS[4], at(GPUS[4], NARROW), "h100"),
    Fault("pcie_links", "fail", "bridge", at(GPUS[4], SLOW, 2), "h100"),
    Fault("pcie_links", "warn", "allows 32 GT/s x8", both(at(GPUS[4], NARROW), at(GPUS[4], {"max_link_width": 8}, 1))),
    Fault("pcie_links", "warn", "unknown", at(GPUS[0], {"current_link_speed": "Unknown"})),
    Fault("pcie_errors", "fail", GPUS[6], register(GPUS[6], DEVICE_STATUS, 0b100)),
    Fault(
        "pcie_errors", "fail", GPUS[6], lambda server: (server.device(GPUS[6]) / "config").write_bytes(b"\xff" * 4096)
    ),
    Fault("pcie_errors", "warn", "0000:74:00.0", register(GPUS[6], DEVICE_STATUS, 0b100, 1)),
    Fault("pcie_errors", "warn", GPUS[6], register(GPUS[6], DEVICE_STATUS, 0b100), "mi300x-guest"),
    Fault("pcie_errors", "warn", "unknown", as_a_user),
    Fault("acs", "warn", "on at 0000:12:01.0", register(NICS[0], ACS_CONTROL, 0x1D, 1)),
    Fault("acs", "warn", "unknown", as_a_user),
    Fault("gpu_count", "fail", "7", lambda server: server.unplug(GPUS[3])),
    Fault("gpu_count", "fail", "7", lambda server: server.unplug(GPUS[3]), "h100"),
    Fault("gpu_count", "warn", "7", lambda server: server.unplug(GPUS[3]), "mi300x-guest"),
    Fault("gpu_count", "fail", "7", lambda server: server.unplug(GPUS[3]), "mi300x-guest", {"gpu_count": 8}),
    Fault("gpu_count", "warn", "unknown", gone("sys/bus/pci/devices/*")),
    Fault("gpu_count", "fail", "0", no_gpus),
    Fault("gpu_count", "warn", "0", no_gpus, settings={"services": {}}),
    Fault("gpu_driver", "fail", "amdgpu is not loaded", no_driver),
    Fault("gpu_driver", "fail", f"no driver on {GPUS[2]}", lambda server: server.unbind(GPUS[2])),
    Fault("gpu_driver", "warn", GPUS[2], lambda server: server.unbind(GPUS[2]), settings={"gpu_count": 7}),
    Fault("gpu_driver", "fail", "version mismatch", program("nvidia-smi", MISMATCH), "h100"),
    Fault("gpu_driver", "fail", f"requires reset on {GPUS[2]}", smi({"memory.used": "[GPU requires reset]"}), "h100"),
    Fault("gpu_driver", "warn", "not installed", lambda server: server.programs.pop("nvidia-smi"), "h100"),
    Fault("gpu_driver", "warn", "infoROM", lambda server: setattr(server, "inforom_damaged", True), "h100"),
    Fault("idle_gpus", "fail", f"170 GiB in use on {GPUS[0]}", at(GPUS[0], {"mem_info_vram_used": 170 * GIB})),
    Fault("idle_gpus", "warn", "100% load", at(GPUS[0], {"gpu_busy_percent": 100})),
    Fault("idle_gpus", "fail", f"70 GiB in use on {GPUS[2]}", smi({"memory.used": "71680 MiB"}), "h100"),
    Fault("idle_gpus", "warn", "unknown", gone(f"sys/bus/pci/devices/{GPUS[1]}/mem_info_vram_used")),
    Fault("partitions", "fail", "CPX and NPS1", nothing, "mi300x-cpx"),
    Fault("partitions", "warn", "SPX and NPS4", at(GPUS[0], {"current_memory_partition": "NPS4"})),
    Fault("mig", "fail", GPUS[2], smi({"mig.mode.current": "Enabled"}), "h100"),
    Fault("mig", "warn", GPUS[2], smi({"mig.mode.current": "Enabled"}), "h100", {"services": {}}),
    Fault("mig", "warn", "unknown", program("nvidia-smi", MISMATCH), "h100"),
    Fault(
        "ecc", "fail", f"3 uncorrected errors on {GPUS[2]}", smi({"ecc.errors.uncorrected.volatile.total": "3"}), "h100"
    ),
    Fault("ecc", "fail", "no spare", smi({"remapped_rows.failure": "Yes"}), "h100"),
    Fault("ecc", "warn", "waits", smi({"remapped_rows.pending": "Yes"}), "h100"),
    Fault("ecc", "warn", "unknown", program("nvidia-smi", MISMATCH), "h100"),
    Fault("ecc", "fail", f"2 uncorrected errors on {GPUS[5]}", at(GPUS[5], {"ras/gfx_err_count": "ue: 2\nce: 0"})),
    Fault("ecc", "fail", "1 bad pages that cannot", at(GPUS[5], {"ras/gpu_vram_bad_pages": "0x1 : 0x1000 : F"})),
    Fault("ecc", "warn", "waits for a reset", at(GPUS[5], {"ras/gpu_vram_bad_pages": "0x1 : 0x1000 : P"})),
    Fault("ecc", "warn", "over 1000 corrected", at(GPUS[5], {"ras/umc_err_count": "ue: 0\nce: 4000"})),
    Fault("gpu_links", "fail", f"6 of 7 links up (down: 4) on {GPUS[1]}", metrics(GPUS[1], down=(4,))),
    Fault("gpu_links", "fail", f"(down: 9) on {GPUS[6]}", lambda server: server.nvlinks_down.append((6, 9)), "h100"),
    Fault("temperature", "warn", "the hottest is at 97 C", at(GPUS[3], {"hwmon/hwmon1/temp2_input": 97000})),
    Fault(
        "temperature", "fail", f"critical temperature on {GPUS[3]}", at(GPUS[3], {"hwmon/hwmon1/temp2_input": 100000})
    ),
    Fault("temperature", "warn", "slowed by heat", smi({f"{THROTTLE}.sw_thermal_slowdown": "Active"}), "h100"),
    Fault("temperature", "fail", "its power supply", smi({f"{THROTTLE}.hw_power_brake_slowdown": "Active"}), "h100"),
    Fault("pcie_errors", "fail", f"2 fatal errors on {GPUS[7]}", at(GPUS[7], {"aer_dev_fatal": "TOTAL_ERR_FATAL 2"})),
    Fault("link_flaps", "warn", "9 drops on mlx5_2", at(NICS[2], {"net/eth4/carrier_down_count": 9})),
    Fault("infiniband_mtu", "warn", "1024 instead of 4096 on mlx5_2", both(INFINIBAND, SMALL_MTU)),
    Fault("infiniband_mtu", "warn", "unknown", INFINIBAND),
    Fault("fabric_manager", "fail", "is failed", both(STOPPED, smi({"fabric.state": "In Progress"}, range(8))), "h100"),
    Fault("fabric_manager", "fail", "is failed", both(STOPPED, smi({"fabric.state": "N/A"}, range(8))), "h100"),
    Fault("fabric_manager", "fail", "Timeout", smi({"fabric.status": "Timeout"}), "h100"),
    Fault("fabric_manager", "warn", "coming up", smi({"fabric.state": "In Progress"}), "h100"),
    Fault("clock", "fail", "s behind", lambda server: setattr(server, "skew", -400)),
    Fault("clock", "warn", "s ahead", lambda server: setattr(server, "skew", 30)),
    Fault("peers", "warn", "BIOS 1.7.0", file("sys/class/dmi/id/bios_version", "1.7.0")),
    Fault("peers", "warn", "RDMA NICs 7", lambda server: server.unplug(NICS[0])),
    Fault("peers", "warn", "memory 2171 GiB", file("proc/meminfo", f"MemTotal: {2171 * 2**20} kB")),
]


@pytest.fixture(scope="module")
def healthy(tmp_path_factory):
    return {kind: Server(tmp_path_factory.mktemp(kind), kind).discover() for kind in sysfs.KINDS}


@pytest.mark.parametrize("fault", FAULTS, ids=lambda fault: f"{fault.check}-{fault.status}-{fault.found[:20]}")
def test_a_fault_is_found(fault, healthy, tmp_path):
    server = Server(tmp_path, fault.kind)
    fault.cause(server)
    report = report_of(server, healthy[fault.kind], healthy[fault.kind], **fault.settings)
    finding = findings_of(report)[fault.check]
    assert finding["status"] == fault.status
    assert fault.found in finding["found"]
    assert finding["expected"]
    assert finding["fix"]
    if fault.status == "fail":
        assert not report["ok"]
    if not fault.settings and fault.kind != "mi300x-cpx":
        assert complaints(report, "gpu2") == {}


def test_every_check_has_a_fault_here():
    # Only a BMC knows the IFWI, so its fault is in test_redfish.py.
    assert {fault.check for fault in FAULTS} | {"ifwi"} == CHECKS.keys()


@pytest.mark.parametrize(
    ("kind", "cause", "settings"),
    [
        ("h100", at(GPUS[4], {"current_link_speed": "2.5 GT/s PCIe"}), {}),
        ("h100", STOPPED, {}),
        ("mi300x", metrics(GPUS[0], hot_chip=5000), {}),
        (
            "mi300x",
            at(GPUS[0], {"ras/gpu_vram_bad_pages": "0x1 : 0x1000 : R", "ras/gfx_err_count": "ue: 0\nce: 7"}),
            {},
        ),
        ("h100", lambda server: [row.pop("fabric.state") for row in server.smi], {}),
        ("mi300x", register(GPUS[0], DEVICE_STATUS, 0b1011), {}),
        ("mi300x", register(NICS[0], ACS_CONTROL, 0b10, 1), {}),
        ("mi300x", file("proc/cmdline", "amd_iommu=on pci=bfsort,realloc=off iommu=pt"), {}),
        ("mi300x", file("proc/cmdline", "ro"), {"kernel_arguments": []}),
        ("mi300x", file("proc/meminfo", f"MemTotal: {1511 * 2**20} kB"), {}),
        ("mi300x", file("proc/sys/kernel/numa_balancing", 1), {"numa_balancing": True}),
        ("mi300x", at(NICS[0], {"infiniband/mlx5_0/fw_ver": "32.38.3056"}), {}),
        ("mi300x", gone("opt/rocm/.info/version"), {}),
        ("mi300x", file("sys/module/amdgpu/version", "6.16.6"), {"amdgpu_version": "30.20"}),
        ("mi300x", both(logged("amdgpu: GPU reset(1) failed"), logged("amdgpu kernel modesetting enabled.")), {}),
        ("mi300x", logged("[Hardware Error]: event severity: corrected"), {}),
        ("mi300x-guest", lambda server: [server.unplug(pci) for pci in GPUS[1:]], {}),
        ("mi300x-cpx", nothing, {"gpu_count": 64}),
    ],
)
def test_what_only_looks_like_a_fault_is_none(kind, cause, settings, tmp_path):
    server = Server(tmp_path, kind)
    cause(server)
    assert complaints(report_of(server, **settings)) == {}
