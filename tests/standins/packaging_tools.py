"""Small signed apt and dnf repositories, made with the real tools. It runs on a lab node."""

import re
import shutil
import subprocess
import tempfile
from dataclasses import dataclass, field
from pathlib import Path


@dataclass
class Package:
    """`needs` are in rpm's form, as in `rocm-core = 7.0.2-56`."""

    name: str
    version: str
    needs: tuple = ()
    files: dict = field(default_factory=dict)
    script: str = ""
    conflicts: str = ""


def run(*argv, cwd=None):
    return subprocess.run(list(map(str, argv)), cwd=cwd, check=True, stdout=subprocess.PIPE).stdout


def make_key(name):
    run("gpg", "--quiet", "--batch", "--passphrase=", "--quick-generate-key", f"{name}@example.com", "rsa2048", "sign")
    return run("gpg", "--armor", "--export", f"{name}@example.com")


def _lay_out(package, root):
    for name, content in package.files.items():
        path = root / name.lstrip("/")
        path.parent.mkdir(parents=True, exist_ok=True)
        path.write_bytes(content if isinstance(content, bytes) else content.encode())
        path.chmod(0o755 if path.read_bytes().startswith(b"#!") else 0o644)


def build_deb(package, folder):
    control = f"Package: {package.name}\nVersion: {package.version}\nArchitecture: amd64\nMaintainer: none\n"
    if package.needs:
        control += "Depends: " + ", ".join(re.sub(" (.+)", r" (\1)", need) for need in package.needs) + "\n"
    if package.conflicts:
        control += f"Conflicts: {package.conflicts}\n"
    control += "Description: a stand-in\n"
    files = {**package.files, "DEBIAN/control": control, "DEBIAN/postinst": f"#!/bin/sh\n{package.script}\n"}
    with tempfile.TemporaryDirectory() as scratch:
        _lay_out(Package("", "", files=files), Path(scratch, "root"))
        run("dpkg-deb", "--build", "-Znone", Path(scratch, "root"), folder)


def build_rpm(package, folder):
    epoch, _, rest = package.version.rpartition(":")
    version, release = rest.split("-")
    lines = [f"Name: {package.name}", f"Version: {version}", f"Release: {release}", "Summary: a stand-in"]
    if epoch:
        lines.append(f"Epoch: {epoch}")
    lines += [f"Requires: {need}" for need in package.needs]
    # The node's shell is no rpm's.
    lines += ["License: none", "AutoReqProv: no", "Provides: /bin/sh", "%description", "%post", package.script or ":"]
    with tempfile.TemporaryDirectory() as scratch:
        Path(scratch, "root").mkdir()
        _lay_out(package, Path(scratch, "root"))
        Path(scratch, "spec").write_text("\n".join([*lines, "%files", *package.files]) + "\n")
        options = ["--quiet", f"--buildroot={scratch}/root", f"--define=_topdir {scratch}"]
        run("rpmbuild", "-bb", *options, f"{scratch}/spec")
        return Path(shutil.copy(next(Path(scratch).glob("RPMS/*/*.rpm")), folder))


def apt_repository(folder, packages, signer, suite=None, origin="stand-in"):
    """With no suite it is flat."""
    release = folder / "dists" / suite if suite else folder
    index = release / "main/binary-amd64" if suite else folder
    index.mkdir(parents=True)
    for package in packages:
        build_deb(package, folder)
    (index / "Packages").write_bytes(run("apt-ftparchive", "packages", ".", cwd=folder))
    fields = {"Origin": origin, **({"Codename": suite, "Components": "main"} if suite else {})}
    options = [f"--option=APT::FTPArchive::Release::{name}={value}" for name, value in fields.items()]
    (release / "Release").write_bytes(run("apt-ftparchive", *options, "release", release))
    run("gpg", f"--local-user={signer}@example.com", "--clearsign", "--output=InRelease", "Release", cwd=release)


def _advisory(fixes):
    listed = ""
    for package in fixes:
        version, release = package.version.split("-")
        listed += f'<package name="{package.name}" epoch="0" version="{version}" release="{release}" arch="x86_64"/>'
    update = f'<update type="security"><id>SA-1</id><pkglist><collection>{listed}</collection></pkglist></update>'
    return f"<updates>{update}</updates>"


def dnf_repository(folder, packages, signer, security_fixes=()):
    folder.mkdir(parents=True)
    files = [build_rpm(package, folder) for package in (*packages, *security_fixes)]
    if signer:
        run("rpmsign", "--addsign", f"--define=_gpg_name {signer}@example.com", "--define=__gpg /usr/bin/gpg", *files)
    run("createrepo_c", "--quiet", folder)
    if security_fixes:
        (folder / "updateinfo.xml").write_text(_advisory(security_fixes))
        run("modifyrepo_c", folder / "updateinfo.xml", folder / "repodata")
    if signer:
        run("gpg", f"--local-user={signer}@example.com", "--armor", "--detach-sign", folder / "repodata/repomd.xml")
