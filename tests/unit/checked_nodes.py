"""Made-up servers whose facts come from a sysfs tree, through discovery's own readers."""

import json
import sys
import time
from unittest import mock

from clusters import cluster_of
from standins import sysfs

from ansible_collections.rackrail.vllm.plugins.module_utils.base import system
from ansible_collections.rackrail.vllm.plugins.module_utils.hardware.gpus import read_hardware
from ansible_collections.rackrail.vllm.plugins.module_utils.hardware.health import read_health
from ansible_collections.rackrail.vllm.plugins.module_utils.hardware.machine import read_machine
from ansible_collections.rackrail.vllm.plugins.module_utils.software.installed import parse_builds
from ansible_collections.rackrail.vllm.plugins.plugin_utils.checks.report import make_report

H100 = {
    "compute_cap": "9.0",
    "vbios_version": "96.00.99.00.01",
    "memory.total": "81559 MiB",
    "memory.reserved": "479 MiB",
    "memory.used": "0 MiB",
    "utilization.gpu": "0 %",
    "mig.mode.current": "Disabled",
    "ecc.errors.uncorrected.volatile.total": "0",
    "ecc.errors.corrected.volatile.total": "0",
    "temperature.gpu": "34",
    "temperature.gpu.tlimit": "52",
    "clocks_throttle_reasons.sw_thermal_slowdown": "Not Active",
    "clocks_throttle_reasons.hw_thermal_slowdown": "Not Active",
    "clocks_throttle_reasons.hw_power_brake_slowdown": "Not Active",
    "remapped_rows.pending": "No",
    "remapped_rows.failure": "No",
    "fabric.state": "Completed",
    "fabric.status": "Success",
}
_NVIDIA_SMI = """
import json, sys
if sys.argv[1] == "nvlink":
    for gpu in range(8):
        print(f"GPU {{gpu}}: NVIDIA H100 80GB HBM3 (UUID: GPU-{{gpu}})")
        for link in range(18):
            print(f"\\t Link {{link}}:", "<inactive>" if (gpu, link) in {links_down} else "26.562 GB/s")
    sys.exit()
rows, fields = json.loads({rows!r}), sys.argv[1].partition("=")[2].split(",")
for field in fields:
    if field not in rows[0]:
        print(f'Field "{{field}}" is not a valid field to query.')
        sys.exit(2)
print(", ".join(field + " [MiB]" * field.startswith("memory") for field in fields))
for row in rows:
    print(", ".join(row[field] for field in fields))
if {inforom_damaged}:
    print("WARNING: infoROM is corrupted at gpu 0000:35:00.0")
    sys.exit(14)
"""


class Server:
    def __init__(self, root, kind="mi300x", **options):
        self.root, self.gpus = sysfs.build(root, kind, **options), sysfs.GPUS
        self.packages = {"doca-ofed": ["2.9.3-0.2.1"]}
        self.dkms = f"amdgpu/6.14.14-2226257.24.04, {sysfs.KERNEL}, x86_64: installed\n"
        self.services, self.skew, self.programs = {}, 0, {}
        self.inforom_damaged, self.nvlinks_down = False, []
        self.smi = [{"pci.bus_id": f"0000{pci.upper()}", **H100} for pci in sysfs.GPUS]
        if kind == "h100":
            self.dkms = f"nvidia/575.57.08, {sysfs.KERNEL}, x86_64: installed\n"
            self.programs = {"nvidia-smi": None, "systemctl": "print('active')"}

    def write(self, files):
        sysfs.write(self.root, files)

    def device(self, pci):
        return sysfs.device(self.root, pci)

    def gpu(self, number, **files):
        sysfs.write(self.device(sysfs.GPUS[number]), files)

    def unplug(self, pci):
        (self.root / "sys/bus/pci/devices" / pci).unlink()
        self.unbind(pci)

    def unbind(self, pci):
        (self.device(pci) / "driver").unlink(missing_ok=True)
        for properties in self.root.glob("sys/class/kfd/kfd/topology/nodes/*/properties"):
            if f"location_id {int(pci[5:7], 16) << 8}\n" in properties.read_text():
                properties.write_text("simd_count 0\n")

    def runs(self, name, gpus, *, active=True):
        self.services[name] = {
            "spec": {"gpus": list(gpus)},
            "engine": {"active": active},
            "supervisor": {"phase": "serving"},
        }

    def discover(self):
        """What rackrail.vllm.discover registers, as far as the checks read it."""
        folder = self.root / "bin"
        folder.mkdir(exist_ok=True)
        nvidia_smi = _NVIDIA_SMI.format(
            rows=json.dumps(self.smi), inforom_damaged=self.inforom_damaged, links_down=self.nvlinks_down
        )
        for name, source in self.programs.items():
            (folder / name).write_text(f"#!{sys.executable} -S\n{source or nvidia_smi}")
            (folder / name).chmod(0o755)
        before = time.time()
        with mock.patch.object(system, "SEARCH_PATH", str(folder)):
            machine = read_machine(self.root)
            facts = {
                "host": {"machine": machine, "packages": self.packages, "builds": parse_builds(self.dkms)},
                "health": read_health(machine, self.root),
                "hardware": read_hardware(self.root),
                "services": self.services,
            }
        facts["health"]["clock"] += self.skew
        return json.loads(json.dumps({"facts": facts, "between": [before, time.time()]}))


def report_of(*servers, firmware=None, plan=None, check_mode=False, **settings):
    """The hosts are gpu1, gpu2 and so on. Each is a Server, or the result of a discovery."""
    found = {
        f"gpu{n}": server.discover() if isinstance(server, Server) else server for n, server in enumerate(servers, 1)
    }
    cluster = cluster_of(hosts=tuple(found), **{"gpu_count": None, "rail_interfaces": None, **settings})
    return make_report(cluster, found, firmware=firmware, plan=plan, check_mode=check_mode)


def findings_of(report, host="gpu1"):
    return {finding["check"]: finding for finding in report["hosts"][host]["findings"]}


def complaints(report, host="gpu1"):
    return {
        name: finding["status"]
        for name, finding in findings_of(report, host).items()
        if finding["status"] in ("warn", "fail")
    }
