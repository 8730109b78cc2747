"""What the lab needs from the machine that it runs on, and that machine's package sources."""

import os
import platform
import re
import shutil
import sys
from pathlib import Path

from rackrail.errors import LabError
from rackrail.lab.commands import run, say

DEBIAN_RELEASE = "bookworm"
DEBIAN_KEYRING = Path("/usr/share/keyrings/debian-archive-keyring.gpg")
PIP = (sys.executable, "-m", "pip")

# Each program, with the package that has it.
_FOR_ANY_LAB = {
    "ip": "iproute2",
    "mmdebstrap": "mmdebstrap",
    "ssh-keygen": "openssh-client",
    "tinyproxy": "tinyproxy-bin",
}
_FOR_CONTAINERS = {
    "docker-registry": "docker-registry",
    "openssl": "openssl",
    "skopeo": "skopeo",
    "systemd-nspawn": "systemd-container",
}
_FOR_VMS = {"mke2fs": "e2fsprogs", "qemu-system-x86_64": "qemu-system-x86"}


def require_root() -> None:
    if sys.platform != "linux" or os.geteuid() != 0:
        raise LabError("The lab makes namespaces and mounts, so it needs root on Linux. Run the command with sudo.")


def prepare(*, vm: bool) -> None:
    """Check the processor, and install the programs that are missing."""
    if platform.machine() != "x86_64":
        raise LabError("The lab's nodes are built for x86-64, which this processor is not.")
    if not vm and "avx2" not in Path("/proc/cpuinfo").read_text().split():
        raise LabError("The lab's engine is built for x86-64 with AVX2, which this processor lacks.")
    programs = _FOR_ANY_LAB | (_FOR_VMS if vm else _FOR_CONTAINERS)
    missing = [package for program, package in programs.items() if not shutil.which(program)]
    if not DEBIAN_KEYRING.exists():
        missing.append("debian-archive-keyring")
    if not missing:
        return
    if not shutil.which("apt-get"):
        raise LabError(f"Install this system's equivalents of these Debian packages: {', '.join(missing)}.")
    say(f"installing {', '.join(missing)}")
    if "docker-registry" in missing:
        _mask("docker-registry.service")
    run("apt-get", "update")
    run("env", "DEBIAN_FRONTEND=noninteractive", "apt-get", "install", "--yes", "--no-install-recommends", *missing)


def _mask(unit: str) -> None:
    """Debian's package would start a registry on every interface. The lab runs its own."""
    if Path("/run/systemd/system").is_dir():
        run("systemctl", "mask", unit)


def debian_mirror() -> str | None:
    """The Debian mirror in apt's settings. Other systems have none, and get mmdebstrap's default."""
    if not shutil.which("apt-get"):
        return None
    release = f"Release: {DEBIAN_RELEASE}"
    mirrors = run("apt-get", "indextargets", "--no-release-info", "--format", "$(REPO_URI)", release).split()
    return next((uri for uri in mirrors if re.fullmatch(r"https?://.*/debian/?", uri)), None)


def python_index() -> str:
    """The index that pip uses. Its help shows the result of all its files and variables."""
    usage = run("env", "COLUMNS=1000", *PIP, "download", "--help")
    found = re.search(r"--index-url <url>[^(]*\(default:?\s+(\S+?)\)", usage)
    if not found:
        raise LabError("`pip download --help` names no index. Upgrade pip.")
    return found[1].rstrip("/")
