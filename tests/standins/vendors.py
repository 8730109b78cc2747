"""The vendors' sites, with their paths, package names and versions, behind a proxy that wants a password.

    vendors.py build apt|dnf    make the repositories
    vendors.py serve            be the proxy, on loopback. mirror.example has the sites, and forged.example has
                                the same but for a stranger's key in place of the vendors'.

The drivers are real DKMS packages of a module that holds nothing but its version.
"""

import base64
import json
import sys
import tempfile
import zipfile
from http.server import SimpleHTTPRequestHandler, ThreadingHTTPServer
from pathlib import Path
from urllib.parse import urlsplit

from packaging_tools import Package, apt_repository, build_rpm, dnf_repository, make_key

HERE = Path(__file__).parent
SITES = Path("/var/lib/standin/sites")
KERNEL = "$(cat /proc/sys/kernel/osrelease)"
RADEON, DOCA = "repo.radeon.com", "linux.mellanox.com/public/repo/doca"
CUDA, TOOLKIT = "developer.download.nvidia.com/compute/cuda/repos", "nvidia.github.io/libnvidia-container"
VENDOR_KEYS = (
    *(f"{RADEON}/rocm/rocm.gpg.key", f"{DOCA}/GPG-KEY-Mellanox.pub", f"{TOOLKIT}/gpgkey"),
    *(
        f"{CUDA}/debian12/x86_64/3bf863cc.pub",
        f"{CUDA}/rhel9/x86_64/D42D0685.pub",
        "download.docker.com/linux/rhel/gpg",
    ),
)
NVIDIA = ("575.57.08", "580.196.07", "590.48.01")
GRAPHICS = Package("libdrm-amdgpu-common", "1.0.0.70002-1")
MSTFLINT = Package(
    "mstflint", "4.21.0-1", files={"/usr/bin/mstflint": f'#!/bin/sh\nexec {HERE}/server.py flint "$@"\n'}
)
SERVICE = "[Service]\nExecStart=sleep infinity\n[Install]\nWantedBy=multi-user.target\n"


def dkms(package, version, name, dkms_version, module, module_version, needs=(), files=None):
    source = '#include "include/kernel.h"\nconst char version[] __attribute__((section(".modinfo"))) = '
    source += f'"version={module_version}\\0depends=ib_core";\n'
    configuration = f"""PACKAGE_NAME={name}
PACKAGE_VERSION={dkms_version}
BUILT_MODULE_NAME=({module} {module}_peermem)
DEST_MODULE_LOCATION=(/updates /updates)
MAKE[0]="gcc -I$kernel_source_dir -c module.c -o {module}.ko && cp {module}.ko {module}_peermem.ko"
CLEAN=true
"""
    folder = f"/usr/src/{name}-{dkms_version}"
    script = (
        f"for old in $(ls /var/lib/dkms/{name} | grep -v kernel); do rm -r /var/lib/dkms/{name}/$old; done\n"
        f"rm -f /var/lib/dkms/{name}/kernel*; dkms install --force {name}/{dkms_version} -k {KERNEL}"
    )
    files = {f"{folder}/dkms.conf": configuration, f"{folder}/module.c": source, **(files or {})}
    return Package(package, version, ("dkms", *needs), files, script)


def rocm(release, stamp, build, headers="dev"):
    """As AMD's do, each package needs exactly its own release's."""
    core = Package("rocm-core", f"{release}.{stamp}-{build}", files={"/opt/rocm/.info/version": f"{release}-{build}\n"})
    profiler = Package("rocprofiler-sdk", f"1.0.0-{build}~22.04")
    hip = Package(f"hip-{headers}", f"{release[:3]}.51831.{stamp}-{build}", exactly(core))
    runtime = Package(f"rocm-hip-runtime-{headers}", core.version, exactly(core, hip))
    sdk = Package("rocm-hip-sdk", core.version, exactly(runtime, profiler))
    return [core, profiler, hip, runtime, sdk, Package("amd-smi-lib", f"26.0.2.{stamp}-{build}", exactly(core))]


def exactly(*packages):
    return tuple(f"{package.name} = {package.version}" for package in packages)


def amdgpu(module, firmware):
    driver = dkms("amdgpu-dkms", f"1:{module}.1-1", "amdgpu", f"{module}-1", "amdgpu", module, ["amdgpu-dkms-firmware"])
    return [driver, Package("amdgpu-dkms-firmware", firmware)]


def nvidia(version, kernel_package, epoch=""):
    program = {"/usr/bin/nvidia-smi": "#!/bin/sh\n"}
    return dkms(kernel_package, f"{epoch}{version}-1", "nvidia", version, "nvidia", version, files=program)


def fabric_manager(name, version):
    return Package(name, f"{version}-1", files={"/usr/lib/systemd/system/nvidia-fabricmanager.service": SERVICE})


def toolkit():
    names = ("nvidia-container-toolkit", "libnvidia-container-tools", "libnvidia-container1")
    programs = dict.fromkeys(("/usr/bin/nvidia-ctk", "/usr/bin/nvidia-container-runtime"), "#!/bin/sh\n")
    for version in ("1.20.0-1", "1.21.0-1"):
        yield from (Package(name, version) for name in names)
        yield Package("nvidia-container-toolkit-base", version, files=programs)


def headers(name, version, kernel):
    return Package(name, version, files={f"/usr/lib/modules/{kernel}/build/include/kernel.h": "\n"})


def build_for_apt(kernel):
    system = [headers(f"linux-headers-{kernel}", "6.1.140-1", kernel), MSTFLINT]
    system += [Package("librdmacm1t64", "50.0-2")]
    apt_repository(SITES / "system", [*system, Package("linux-image-amd64", "6.1.140-1")], "system")
    # Only the tests of `upgrade` list these two. A fix can be superseded, in a suite that does not say so.
    fixes = [Package("linux-image-amd64", "6.1.150-1"), Package("librdmacm1t64", "50.0-2+deb12u1")]
    apt_repository(SITES / "security", [*fixes, Package("curl", "99")], "system", "bookworm-security")
    later = [Package("librdmacm1t64", "50.0-3"), Package("pciutils", "1:99")]
    apt_repository(SITES / "updates", later, "system", "bookworm-updates")
    for path, packages in (
        ("amdgpu/30.10.2/ubuntu", amdgpu("6.14.14", "30.10.2.0.30100200-1")),
        ("amdgpu/6.4.3/ubuntu", amdgpu("6.12.12", "1:6.12.12.60403-1")),
        ("rocm/apt/7.0.2", rocm("7.0.2", 70002, 56)),
        ("rocm/apt/7.2.4", rocm("7.2.4", 70204, 93)),
        *((f"graphics/{release}/ubuntu", [GRAPHICS]) for release in ("7.0.2", "7.2.4")),
    ):
        apt_repository(SITES / RADEON / path, packages, "vendor", "jammy", RADEON)
    ofed = dkms("mlnx-ofed-kernel-dkms", "24.10-1", "mlnx-ofed-kernel", "24.10.OFED.1", "mlx5_core", "24.10-3.2.5")
    library = Package("librdmacm1", "2410mlnx54-1", conflicts="librdmacm1t64")
    doca = [ofed, library, Package("doca-ofed", "2.9.3-0.2.2", exactly(ofed, library))]
    doca += [Package("mlnx-fw-updater", "24.10-1")]
    apt_repository(SITES / DOCA / "2.9.3/debian12.5/x86_64", doca, "vendor")
    # The driver's parts have one name in every branch, so apt would take the newest.
    cuda = [nvidia(version, "nvidia-kernel-open-dkms") for version in NVIDIA]
    cuda += [fabric_manager("nvidia-fabricmanager", version) for version in NVIDIA[1:]]
    cuda += [Package("nvidia-open-580", f"{NVIDIA[1]}-1", exactly(cuda[1])), Package("cuda-toolkit-12-9", "12.9.1-1")]
    apt_repository(SITES / CUDA / "debian12/x86_64", cuda, "vendor")
    apt_repository(SITES / TOOLKIT / "stable/deb/amd64", toolkit(), "vendor")


def doca_for_dnf():
    """doca-kernel-support leaves a package that holds a repository of the modules that it has built."""
    module = dkms("kmod-mlnx-ofa_kernel", "24.10-1", "built-here", "1", "mlx5_core", "24.10-3.2.5")
    dnf_repository(SITES / "built-here", [module], None)
    listing = f"[doca-kernel]\nname=doca-kernel\nbaseurl=file://{SITES}/built-here\ngpgcheck=0\n"
    made = build_rpm(
        Package("doca-kernel-repo", "2.9.3-1", files={"/etc/yum.repos.d/doca-kernel.repo": listing}),
        tempfile.mkdtemp(prefix="DOCA.", dir=SITES),
    )
    tool = f"#!/bin/sh\ntest -d /lib/modules/{KERNEL}/build && echo 'Built single package: {made}'\n"
    extra = Package("doca-extra", "0.1.7-1", files={"/opt/mellanox/doca/tools/doca-kernel-support": tool})
    return [extra, Package("doca-ofed", "2.9.3-0.2.2", (module.name,)), Package("mlnx-fw-updater", "24.10-1")]


def build_for_dnf(kernel):
    version = kernel.removesuffix(".x86_64")
    system = [Package("kernel-devel", "5.14.0-611.el9"), MSTFLINT, Package("python3-dnf-plugin-versionlock", "4.3.0-1")]
    system += [Package("kernel-core", version), Package("gcc-c++", "11.5.0-5.el9")]
    system += [Package("openssl-libs", f"1:{release}.el9") for release in ("3.0.7-24", "3.2.2-6")]
    system += [Package("openssh-server", f"8.7p1-{release}.el9") for release in (34, 45)]
    cuda = [Package("cuda-toolkit-12-9", "12.9.1-1")]
    for driver in NVIDIA:
        cuda += [Package(name, f"3:{driver}-1") for name in ("nvidia-open", "nvidia-driver", "nvidia-driver-cuda")]
        cuda += [nvidia(driver, "kmod-nvidia-open-dkms", "3:"), fabric_manager("nvidia-fabricmanager", driver)]
    ofed = dkms("mlnx-ofa_kernel-dkms", "25.10-1", "mlnx-ofa_kernel", "25.10", "mlx5_core", "25.10-3.1.8")
    client = Package("docker-ce-cli", "1:28.5.2-1.el9", script="ln -sf docker.hidden /usr/bin/docker")
    dnf_repository(SITES / "system", system, "system")
    # Only the test of `upgrade` lists this one.
    fixes = [Package("kernel-core", "5.14.0-570.58.1.el9"), Package("openssh-server", "8.7p1-46.el9")]
    dnf_repository(SITES / "updates", [Package("gcc-c++", "11.5.0-6.el9")], "system", fixes)
    # The installer's kernel is only in the kickstart tree. Its headers bring a newer OpenSSL along.
    vault, installers = (
        SITES / "dl.rockylinux.org/vault/rocky/9.6/AppStream/x86_64",
        headers("kernel-devel", version, kernel),
    )
    installers.needs = ("openssl-libs >= 1:3.2",)
    dnf_repository(vault / "kickstart", [installers], "system")
    dnf_repository(vault / "os", [Package("kernel-devel", "5.14.0-570.58.1.el9")], "system")
    dnf_repository(SITES / "dl.fedoraproject.org/pub/epel/9/Everything/x86_64", [Package("dkms", "3.2.1-1")], "system")
    for path, packages in (
        (f"{RADEON}/amdgpu/30.10.2/el/9.6/main/x86_64", amdgpu("6.14.14", "30.10.2.0.30100200-1")),
        (f"{RADEON}/amdgpu/6.4.3/el/9.6/main/x86_64", amdgpu("6.12.12", "1:6.12.12.60403-1")),
        (f"{RADEON}/rocm/el9/7.0.2/main", rocm("7.0.2", 70002, 56, "devel")),
        (f"{RADEON}/graphics/7.0.2/el/9.6/main/x86_64", [GRAPHICS]),
        (f"{DOCA}/2.9.3/rhel9.6/x86_64", doca_for_dnf()),
        (f"{DOCA}/3.2.3/rhel9/x86_64", [ofed, Package("doca-ofed", "3.2.3-019000", exactly(ofed))]),
        (f"{CUDA}/rhel9/x86_64", cuda),
        (f"{TOOLKIT}/stable/rpm/x86_64", toolkit()),
        ("download.docker.com/linux/rhel/9/x86_64/stable", [Package("docker-ce", "3:28.5.2-1.el9"), client]),
    ):
        dnf_repository(SITES / path, packages, "vendor")


def build(manager):
    keys = {name: make_key(name) for name in ("system", "vendor", "stranger")}
    kernel = Path("/proc/sys/kernel/osrelease").read_text().strip()
    (build_for_apt if manager == "apt" else build_for_dnf)(kernel)
    files = dict.fromkeys(VENDOR_KEYS, keys["vendor"]) | {"stranger.asc": keys["stranger"]}
    files |= dict.fromkeys(("system.asc", "dl.fedoraproject.org/pub/epel/RPM-GPG-KEY-EPEL-9"), keys["system"])
    for name, content in files.items():
        (SITES / name).parent.mkdir(parents=True, exist_ok=True)
        (SITES / name).write_bytes(content)
    for name, psid in (("fw", "MT_0000000838"), ("other-fw", "MT_0000001244")):
        with zipfile.ZipFile(SITES / f"{name}.bin.zip", "w") as archive:
            archive.writestr(zipfile.ZipInfo("fw.bin"), json.dumps({"version": "28.47.1026", "psid": psid}))
    with zipfile.ZipFile(SITES / "tiny-1-py3-none-any.whl", "w") as wheel:
        wheel.writestr("tiny-1.dist-info/METADATA", "Metadata-Version: 2.1\nName: tiny\nVersion: 1\n")
        wheel.writestr("tiny-1.dist-info/WHEEL", "Wheel-Version: 1.0\nRoot-Is-Purelib: true\n")
        wheel.writestr("tiny-1.dist-info/RECORD", "")


class Proxy(SimpleHTTPRequestHandler):
    protocol_version = "HTTP/1.1"

    def send_head(self):
        if self.headers["Proxy-Authorization"] == "Basic " + base64.b64encode(b"ops:hunter2").decode():
            return super().send_head()
        self.send_response(407)
        self.send_header("Proxy-Authenticate", 'Basic realm="proxy"')
        self.send_header("Content-Length", "0")
        return self.end_headers()

    def translate_path(self, path):
        url = urlsplit(path)
        is_forged = url.hostname == "forged.example" and url.path[1:] in VENDOR_KEYS
        return super().translate_path("/stranger.asc" if is_forged else url.path)


if __name__ == "__main__":
    if sys.argv[1] == "build":
        build(sys.argv[2])
    else:
        ThreadingHTTPServer(("127.0.0.1", 3128), lambda *args: Proxy(*args, directory=SITES)).serve_forever()
