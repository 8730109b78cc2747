"""A made-up server with 8 GPUs and 8 RDMA NICs, as /sys, /proc and /etc show it.

Every link is relative, so the tree can be moved, or mounted over a node's own.
"""

import os
import struct
from dataclasses import dataclass
from pathlib import Path

KINDS = ("mi300x", "mi300x-guest", "mi300x-cpx", "h100")
KERNEL = "6.8.0-87-generic"
DRIVERS = {"amdgpu": "6.14.14", "nvidia": "575.57.08", "mlx5_core": "24.10-3.2.5"}
VRAM_BYTES = 196592 * 2**20
# Each GPU shares a PCIe switch with one NIC, and each switch has a root complex of its own.
_ROOT_BUSES = range(0x10, 0x90, 0x10)
GPUS = tuple(f"0000:{bus + 5:02x}:00.0" for bus in _ROOT_BUSES)
NICS = tuple(f"0000:{bus + 6:02x}:00.0" for bus in _ROOT_BUSES)
# KFD's order is not PCI order.
KFD_ORDER = (3, 0, 2, 1, 7, 4, 6, 5)
# Offsets in configuration space.
DEVICE_STATUS, ACS_CONTROL = 0x6A, 0x146

_BRIDGE = "060400"
_ENDPOINT, _ROOT_PORT, _UPSTREAM, _DOWNSTREAM = 0, 4, 5, 6
_OS_RELEASE = 'PRETTY_NAME="Ubuntu 24.04.3 LTS"\nVERSION_ID="24.04"\nVERSION_CODENAME=noble\nID=ubuntu\nID_LIKE=debian'
_BOOT_LOG = {
    "amdgpu": (
        "[drm] amdgpu kernel modesetting enabled.",
        "amdgpu: module verification failed: signature and/or required key missing - tainting kernel",
        "amdgpu {gpu}: amdgpu: RAS INFO: ras initialized successfully, hardware ability[7fff] ras_mask[7fff]",
        "amdgpu {gpu}: amdgpu: 0 uncorrectable hardware errors detected in umc block",
        "amdgpu {gpu}: Direct firmware load for amdgpu/psp_13_0_6_cap.bin failed with error -2",
        "amdgpu {gpu}: amdgpu: MODE2 reset",
    ),
    "nvidia": (
        "nvidia: module verification failed: signature and/or required key missing - tainting kernel",
        "NVRM: loading NVIDIA UNIX Open Kernel Module for x86_64  575.57.08  Release Build",
    ),
}


def build(root: Path, kind: str = "mi300x", *, driver_loaded: bool = True) -> Path:
    """Without `driver_loaded` the OS is fresh: no GPU driver, no ROCm, and the kernel's own NIC driver."""
    if kind not in KINDS:
        raise ValueError(f"{kind} is none of {KINDS}")
    tree = _Tree(Path(root), kind == "h100", kind.endswith("guest"), kind.endswith("cpx"), driver_loaded)
    tree.add_system()
    for index in range(8):
        tree.add_pair(index)
    tree.add_others()
    if driver_loaded:
        tree.add_gpu_driver()
    return tree.root


def device(root: Path, pci: str) -> Path:
    return (root / "sys/bus/pci/devices" / pci).resolve()


def write(folder: Path, files: dict[str, object]) -> None:
    for name, value in files.items():
        path = folder / name
        try:
            path.write_text(f"{value}\n")
        except FileNotFoundError:
            path.parent.mkdir(parents=True)
            path.write_text(f"{value}\n")


def set_register(folder: Path, offset: int, value: int) -> None:
    with (folder / "config").open("r+b") as config:
        config.seek(offset)
        config.write(struct.pack("<H", value))


def set_metrics(folder: Path, down: tuple[int, ...] = (), hot_chip: int = 0) -> None:
    """gpu_metrics 1.7, with seven XGMI links. The first slot is the GPU itself."""
    table = bytearray(2208)
    struct.pack_into("<HBB", table, 0, len(table), 1, 7)
    struct.pack_into("<5I", table, 44, 0, 0, hot_chip, 0, 0)
    struct.pack_into("<8H", table, 264, 0xFFFF, *(link not in down for link in range(1, 8)))
    (folder / "gpu_metrics").write_bytes(table)


def log(root: Path, *lines: str, seconds: float = 5) -> None:
    """Add to the kernel's log, at a time since boot."""
    (root / "dev").mkdir(exist_ok=True)
    with (root / "dev/kmsg").open("a") as kmsg:
        kmsg.writelines(f"4,{number},{seconds * 1e6:.0f},-;{line}\n" for number, line in enumerate(lines))


def _link(link: Path, target: Path) -> None:
    link.parent.mkdir(parents=True, exist_ok=True)
    link.symlink_to(os.path.relpath(target, link.parent))


def _config(vendor: str, product: str, code: str, port: int) -> bytes:
    """Power management, then PCI Express; error reporting, then on a downstream port ACS, turned off."""
    space = bytearray(4096)
    struct.pack_into("<HHHHI", space, 0, int(vendor, 16), int(product, 16), 0x0006, 0x0010, int(code, 16) << 8)
    space[0x0E], space[0x34] = code == _BRIDGE, 0x40
    struct.pack_into("<BB", space, 0x40, 0x01, 0x60)
    # Device Control has the reporting of fatal errors on, as on a healthy device.
    struct.pack_into("<BBHIH", space, 0x60, 0x10, 0, port << 4 | 2, 0, 0x000F)
    has_acs = port in (_ROOT_PORT, _DOWNSTREAM)
    struct.pack_into("<I", space, 0x100, (0x140 << 20 if has_acs else 0) | 0x10001)
    if has_acs:
        struct.pack_into("<IHH", space, 0x140, 0x1000D, 0x005F, 0)
    return bytes(space)


@dataclass
class _Tree:
    root: Path
    nvidia: bool
    guest: bool
    cpx: bool
    loaded: bool

    @property
    def driver(self) -> str:
        return "nvidia" if self.nvidia else "amdgpu"

    @property
    def gpu_id(self) -> str:
        return "10de:2330" if self.nvidia else "1002:74b5" if self.guest else "1002:74a1"

    def add_system(self) -> None:
        tuned = self.loaded and not (self.nvidia or self.guest)
        vendor = "GenuineIntel" if self.nvidia else "AuthenticAMD"
        write(
            self.root,
            {
                "etc/os-release": _OS_RELEASE,
                "etc/group": "root:x:0:\nvideo:x:44:\nrender:x:992:",
                "proc/cpuinfo": f"processor\t: 0\nvendor_id\t: {vendor}\nflags\t\t: fpu{' hypervisor' * self.guest}",
                "proc/cmdline": f"BOOT_IMAGE=/vmlinuz-{KERNEL} ro{' pci=realloc=off iommu=pt amd_iommu=on' * tuned}",
                "proc/meminfo": f"MemTotal:       {(1260 if self.guest else 2267) * 2**20} kB",
                "proc/uptime": "864000.00 1000.00",
                "proc/sys/kernel/osrelease": KERNEL,
                "proc/sys/kernel/numa_balancing": int(self.nvidia or not self.loaded),
                "proc/sys/kernel/random/boot_id": "00000000-0000-4000-8000-000000000001",
                "sys/class/dmi/id/bios_version": "1.8.2",
            },
        )
        (self.root / "sys/module/mlx5_core").mkdir(parents=True)
        log(self.root, f"Linux version {KERNEL}", "RAS: Correctable Errors collector initialized.")

    def add_function(
        self, parent: Path, pci: str, ids: str, code: str, port: int = _ENDPOINT, driver: str | None = None
    ) -> Path:
        folder, (vendor, product) = parent / pci, ids.split(":")
        write(folder, {"vendor": f"0x{vendor}", "device": f"0x{product}", "class": f"0x{code}"})
        write(folder, {"max_link_speed": "32.0 GT/s PCIe", "max_link_width": 16})
        # A virtual function has no link of its own.
        speed, width, node = ("Unknown", 0, -1) if self.guest else ("32.0 GT/s PCIe", 16, int(pci[5:7] >= "50"))
        write(folder, {"current_link_speed": speed, "current_link_width": width, "numa_node": node})
        (folder / "config").write_bytes(_config(vendor, product, code, port))
        _link(self.root / "sys/bus/pci/devices" / pci, folder)
        if driver:
            _link(self.root / "sys/bus/pci/drivers" / driver / pci, folder)
            _link(folder / "driver", self.root / "sys/bus/pci/drivers" / driver)
        return folder

    def add_pair(self, index: int) -> None:
        bus = _ROOT_BUSES[index]

        def bridge(parent: Path, offset: int, slot: int, ids: str, port: int) -> Path:
            return self.add_function(parent, f"0000:{bus + offset:02x}:{slot:02x}.0", ids, _BRIDGE, port, "pcieport")

        above_gpu = above_nic = self.root / f"sys/devices/pci0000:{bus:02x}"
        if not self.guest:
            switch = bridge(bridge(above_gpu, 0, 1, "1022:14ab", _ROOT_PORT), 1, 0, "1000:c030", _UPSTREAM)
            above_gpu, above_nic = (bridge(switch, 2, slot, "1000:c030", _DOWNSTREAM) for slot in (0, 1))
            if not self.nvidia:  # An Instinct GPU has a switch of its own inside.
                above_gpu = bridge(bridge(above_gpu, 3, 0, "1022:1500", _UPSTREAM), 4, 0, "1022:1501", _DOWNSTREAM)
        code = "030200" if self.nvidia else "120000"
        self.add_function(above_gpu, GPUS[index], self.gpu_id, code, driver=self.driver if self.loaded else None)

        ids = "15b3:101e" if self.guest else "15b3:1021"
        nic = self.add_function(above_nic, NICS[index], ids, "020000", driver="mlx5_core")
        self.add_interface(nic, f"eth{index + 2}")
        rdma = nic / f"infiniband/mlx5_{index}"
        write(rdma, {"fw_ver": "28.46.3048", "board_id": "MT_0000000838"})
        write(rdma / "ports/1", {"state": "4: ACTIVE", "phys_state": "5: LinkUp", "link_layer": "Ethernet"})
        write(rdma / "ports/1", {"rate": "400 Gb/sec (4X NDR)"})
        _link(rdma / "device", nic)
        _link(self.root / "sys/class/infiniband" / rdma.name, rdma)
        write(self.root, {f"dev/infiniband/uverbs{index}": ""})

    def add_interface(self, nic: Path, name: str) -> None:
        write(nic / "net" / name, {"operstate": "up", "mtu": 1500, "carrier_down_count": 1})
        _link(nic / "net" / name / "device", nic)
        _link(self.root / "sys/class/net" / name, nic / "net" / name)

    def add_others(self) -> None:
        """The management NIC, the BMC's graphics, and an HGX board's NVSwitches."""
        first = self.root / "sys/devices/pci0000:00"
        self.add_interface(self.add_function(first, "0000:00:02.0", "8086:1563", "020000", driver="ixgbe"), "eth0")
        self.add_function(first, "0000:00:03.0", "1a03:2000", "030000", driver="ast")
        for slot in range(4, 8) if self.nvidia else ():
            driver = "nvidia-nvswitch" if self.loaded else None
            self.add_function(first, f"0000:00:{slot:02x}.0", "10de:22a3", "068000", driver=driver)

    def add_gpu_driver(self) -> None:
        write(self.root / "sys/module", {f"{name}/version": DRIVERS[name] for name in (self.driver, "mlx5_core")})
        log(self.root, *(line.format(gpu=GPUS[0]) for line in _BOOT_LOG[self.driver]))
        if self.nvidia:
            write(self.root / "proc/driver/nvidia/gpus", {f"{pci}/information": "Model: NVIDIA H100" for pci in GPUS})
            return
        write(self.root, {"opt/rocm/.info/version": "7.0.2-56"})
        for pci in GPUS:
            mode = "CPX" if self.cpx else "SPX"
            write(device(self.root, pci), {"current_compute_partition": mode, "current_memory_partition": "NPS1"})
            write(device(self.root, pci), {"mem_info_vram_total": VRAM_BYTES, "mem_info_vram_used": 285 * 2**20})
            write(device(self.root, pci), {"gpu_busy_percent": 0, "vbios_version": "113-M3000100-103"})
            write(device(self.root, pci), {"fw_version/pldm_fw_version": "0x0119030c"})
            write(device(self.root, pci), {"ras/umc_err_count": "ue: 0\nce: 0", "ras/gpu_vram_bad_pages": ""})
            write(device(self.root, pci), {"hwmon/hwmon1/temp2_input": 41000, "hwmon/hwmon1/temp2_crit": 100000})
            set_metrics(device(self.root, pci))
        self.add_kfd()

    def add_kfd(self) -> None:
        kfd, parts = self.root / "sys/devices/virtual/kfd/kfd", 8 if self.cpx else 1
        nodes = [{"cpu_cores_count": 96, "simd_count": 0, "location_id": 0, "domain": 0}] * 2
        nodes += [
            {
                "cpu_cores_count": 0,
                "simd_count": 1216 // parts,
                "gfx_target_version": 90402,
                "vendor_id": 0x1002,
                "device_id": int(self.gpu_id[5:], 16),
                "location_id": int(GPUS[index][5:7], 16) << 8 | part,
                "domain": 0,
                "drm_render_minor": 128 + 8 * index + part,
            }
            for index in KFD_ORDER
            for part in range(parts)
        ]
        for number, values in enumerate(nodes):
            node = kfd / f"topology/nodes/{number}"
            write(node, {"properties": "\n".join(f"{name} {value}" for name, value in values.items())})
            write(node, {"gpu_id": 1000 + number if values["simd_count"] else 0})
            if values["simd_count"]:
                write(node, {"mem_banks/0/properties": f"heap_type 1\nsize_in_bytes {VRAM_BYTES // parts}"})
        (kfd / "proc").mkdir()
        _link(self.root / "sys/class/kfd/kfd", kfd)
