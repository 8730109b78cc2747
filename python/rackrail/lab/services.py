"""What the lab offers its nodes in place of a route out: an allow-list proxy and an image registry."""

import os
import re
import socket
import time
from pathlib import Path
from urllib.parse import urlsplit

import yaml

from rackrail.errors import LabError
from rackrail.lab import cgroups
from rackrail.lab.cache import cached
from rackrail.lab.commands import Argv, run, say, succeeds
from rackrail.lab.image import ARCHIVE_NAME, IMAGE_NAME
from rackrail.lab.state import PROXY_PORT, REGISTRY_PORT, Lab

_HUB_DOMAINS = ("huggingface.co", "hf.co")


def names(lab: Lab) -> tuple[str, ...]:
    return () if lab.air_gap else ("proxy",) if lab.vm else ("proxy", "registry")


def certificate_of(lab: Lab) -> Path:
    return lab.folder / "tls" / "lab-registry.crt"


def registry_image(lab: Lab) -> str:
    return f"{lab.controller_address}:{REGISTRY_PORT}/{IMAGE_NAME}"


def start_proxy(lab: Lab, node_root: Path) -> None:
    """Nodes may reach the Debian mirror that their root came from, and the model hub."""
    sources = re.findall(r"https?://\S+", (node_root / "etc/apt/sources.list").read_text())
    hosts = {urlsplit(url).hostname for url in (*sources, os.environ.get("HF_ENDPOINT", ""))}
    allowed = [f"^{re.escape(host)}$" for host in sorted(filter(None, hosts))]
    allowed += [rf"(^|\.){re.escape(domain)}$" for domain in _HUB_DOMAINS]
    (lab.folder / "proxy.allow").write_text("\n".join(allowed) + "\n")
    lines = [
        *(f"Listen {lab.controller_address}", f"Port {PROXY_PORT}", f"Allow {lab.subnet}"),
        *(f'Filter "{lab.folder / "proxy.allow"}"', "FilterType ere", "FilterDefaultDeny Yes"),
        *("ConnectPort 443", "Timeout 600", "LogLevel Notice"),
    ]
    if upstream := os.environ.get("https_proxy") or os.environ.get("HTTPS_PROXY"):
        lines.append(f"Upstream http {urlsplit(upstream).netloc}")
    config = lab.folder / "proxy.conf"
    config.touch(mode=0o600)
    config.write_text("\n".join(lines) + "\n")
    _start(lab, "proxy", PROXY_PORT, ["tinyproxy", "-d", "-c", config])


def start_registry(lab: Lab, image_folder: Path) -> None:
    certificate = certificate_of(lab)
    certificate.parent.mkdir()
    key = lab.folder / "registry.key"
    run(
        *("openssl", "req", "-x509", "-newkey", "ec", "-pkeyopt", "ec_paramgen_curve:P-256", "-nodes", "-days", "3650"),
        *("-subj", "/CN=rackrail-lab", "-addext", f"subjectAltName=IP:{lab.controller_address}"),
        *("-keyout", key, "-out", certificate),
    )
    storage = cached("registry", [image_folder.name], lambda _: None)
    settings = {
        "version": 0.1,
        "storage": {"filesystem": {"rootdirectory": str(storage)}},
        "http": {
            "addr": f"{lab.controller_address}:{REGISTRY_PORT}",
            "tls": {"certificate": str(certificate), "key": str(key)},
        },
    }
    config = lab.folder / "registry.yml"
    config.write_text(yaml.safe_dump(settings))
    _start(lab, "registry", REGISTRY_PORT, ["docker-registry", "serve", config])

    skopeo = ("env", f"no_proxy={lab.controller_address}", f"NO_PROXY={lab.controller_address}", "skopeo")
    target = f"docker://{registry_image(lab)}"
    if not succeeds(*skopeo, "inspect", "--raw", f"--cert-dir={certificate.parent}", target):
        say("pushing the engine's image to the lab's registry (only once)")
        archive = f"docker-archive:{image_folder / ARCHIVE_NAME}"
        run(*skopeo, "--insecure-policy", "copy", f"--dest-cert-dir={certificate.parent}", archive, target)


def _start(lab: Lab, name: str, port: int, argv: Argv) -> None:
    log = lab.folder / f"{name}.log"
    cgroups.spawn(cgroups.group(lab, name), log, argv)
    deadline = time.monotonic() + 20
    while time.monotonic() < deadline:
        time.sleep(0.2)
        with socket.socket() as client:
            # Another program's listener on every address would answer too.
            if cgroups.processes(cgroups.group(lab, name)) and not client.connect_ex(
                (str(lab.controller_address), port)
            ):
                return
    raise LabError(f"The lab's {name} did not start on port {port}:\n{log.read_text()[-2000:]}")
