#!/usr/bin/python3
"""Makes a lab node look like a GPU server, and stands in for the programs that would touch its hardware.

server.py boot                 mount the made-up hardware, as the kernel would find it at power-on
server.py plug mi300x|h100     choose which GPUs the bus shows
server.py plant GPU ecc|link|nothing
server.py modprobe|flint|grubby|update-grub ...
"""

import json
import shutil
import subprocess
import sys
from pathlib import Path

import sysfs

STATE = Path("/var/lib/standin")
NOW, VIEW, ENTRY = STATE / "now", Path("/run/standin"), STATE / "boot-entry"
KINDS = ("mi300x", "h100")
# What a driver shows once it is loaded.
SHOWS = {"amdgpu": ("class/kfd", "mi300x/sys/class/kfd"), "nvidia": ("driver/nvidia", "h100/proc/driver/nvidia")}
PROC_FILES = ("cmdline", "cpuinfo", "sys/kernel/osrelease", "sys/kernel/numa_balancing")


def kernel():
    return "5.14.0-570.el9.x86_64" if "rocky" in Path("/etc/os-release").read_text() else "6.1.0-37-amd64"


def boot():
    if not NOW.exists():
        for kind in KINDS:
            sysfs.build(STATE / kind, kind)
        plug(KINDS[0])
        ENTRY.write_text("ro pci=noaer")
    for name in ("pci", "module/mlx5_core", "class/net", "driver"):
        (VIEW / name).mkdir(parents=True)
    (VIEW / "pci/devices").symlink_to(NOW / "sys/bus/pci/devices")
    (VIEW / "class/infiniband").symlink_to(NOW / "sys/class/infiniband")
    files = (ENTRY.read_text(), "vendor_id : AuthenticAMD\nflags : fpu", kernel(), 1)
    sysfs.write(VIEW / "proc", dict(zip(PROC_FILES, files, strict=True)))
    mounts = [("/sys/class/net", VIEW / "class/net"), (VIEW / "class", "/sys/class"), (VIEW / "pci", "/sys/bus/pci")]
    mounts += [(VIEW / "module", "/sys/module"), (VIEW / "driver", "/proc/driver")]
    mounts += [(VIEW / "proc" / name, f"/proc/{name}") for name in PROC_FILES if Path("/proc", name).exists()]
    # A node's /sys is a tmpfs of its own, with some of the machine's folders in it.
    # If it stayed writable, networkd would wait for udev.
    subprocess.run(
        ["sh", "-ec", "mount -o remount,rw /sys; mkdir -p /sys/module; mount -o remount,ro /sys"], check=True
    )
    for source, target in mounts:
        subprocess.run(["mount", "--rbind", source, target], check=True)

    # Docker passes these to a container, and wants them to be devices.
    Path("/dev/dri").mkdir(exist_ok=True)
    for name in ("kfd", "dri/renderD128"):
        Path("/dev", name).touch()
        subprocess.run(["mount", "--bind", "/dev/null", f"/dev/{name}"], check=True)

    for module in ("mlx5_core", *SHOWS):
        modprobe(module)
    for pci in sysfs.NICS:
        card = sysfs.device(STATE / KINDS[0], pci)
        if (card / "flash").exists():
            shutil.copy(card / "flash", next(card.glob("infiniband/*/fw_ver")))
    sysfs.set_register(sysfs.device(STATE / KINDS[0], "0000:12:00.0"), sysfs.ACS_CONTROL, 0x1D)


def plug(kind):
    NOW.unlink(missing_ok=True)
    NOW.symlink_to(kind)


def plant(number, fault):
    gpu = sysfs.device(NOW, sysfs.GPUS[int(number)])
    sysfs.write(gpu, {"ras/umc_err_count": f"ue: {3 * (fault == 'ecc')}\nce: 0"})
    sysfs.set_metrics(gpu, down=(4,) if fault == "link" else ())


def modprobe(*arguments):
    module = arguments[-1]
    query = ["modinfo", "--field=version", f"--set-version={kernel()}", module]
    version = subprocess.run(query, capture_output=True, text=True, check=False).stdout.strip()
    if not version:
        return f"modprobe: FATAL: Module {module} not found"
    sysfs.write(VIEW / "module" / module, {"version": version})
    if module in SHOWS:
        (VIEW / SHOWS[module][0]).symlink_to(STATE / SHOWS[module][1])
    return None


def flint(*arguments):
    """Like the real one with -y, it burns whatever it is given."""
    options = dict(zip(arguments[::2], arguments[1::2], strict=False))
    found = json.loads(Path(options["-i"]).read_text()) if "-i" in options else None
    card = sysfs.device(NOW, options["-d"]) if "-d" in options else None
    if arguments[-1] == "burn":
        sysfs.write(card, {"flash": found["version"]})
        return
    if card:
        rdma = next(card.glob("infiniband/*"))
        flash = card / "flash" if (card / "flash").exists() else rdma / "fw_ver"
        found = {"version": flash.read_text().strip(), "psid": (rdma / "board_id").read_text().strip()}
    print(
        f"Image type:            FS4\nFW Version:            {found['version']}\nPSID:                  {found['psid']}"
    )


def grubby(*arguments):
    if arguments == ("--info=DEFAULT",):
        print(f'index=0\nargs="{ENTRY.read_text()}"')
        return
    added = arguments[1].removeprefix("--args=").split()
    names = {argument.partition("=")[0] for argument in added}
    ENTRY.write_text(
        " ".join([*(word for word in ENTRY.read_text().split() if word.partition("=")[0] not in names), *added])
    )


def update_grub():
    script = (
        "GRUB_CMDLINE_LINUX_DEFAULT='ro pci=noaer'; for f in /etc/default/grub.d/*.cfg; do [ ! -e $f ] || . $f; done"
    )
    ENTRY.write_bytes(subprocess.check_output(["sh", "-c", f'{script}; printf %s "$GRUB_CMDLINE_LINUX_DEFAULT"']))
    sysfs.write(Path("/boot/grub"), {"grub.cfg": f"menuentry Debian {{\n\tlinux /vmlinuz {ENTRY.read_text()}\n}}"})


if __name__ == "__main__":
    sys.exit(globals()[sys.argv[1].replace("-", "_")](*sys.argv[2:]))
