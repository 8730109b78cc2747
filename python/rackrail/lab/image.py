"""The lab's engine as a `docker save` archive, made without a Docker engine."""

import hashlib
import json
import shutil
from pathlib import Path

from rackrail.lab.cache import cached
from rackrail.lab.commands import run
from rackrail.lab.roots import bootstrap, run_inside
from rackrail.lab.wheels import AUDIO_PACKAGE, EXTRA_PACKAGES, RAY_VERSION, VLLM_RELEASE, VLLM_VERSION

IMAGE_NAME = f"rackrail-lab/vllm-cpu:{VLLM_RELEASE}"
ARCHIVE_NAME = "vllm-cpu.tar"
# Every node unpacks the image, and `lab down` deletes it again, file by file.
_UNUSED = ("torch/include", "torch/test")


def image_folder(wheels: Path) -> Path:
    """The folder that holds the archive."""
    return cached("image", [wheels.name, IMAGE_NAME, *_UNUSED], lambda folder: _build(folder, wheels))


def _build(folder: Path, wheels: Path) -> None:
    root, layer = folder / "root", folder / "layer.tar"
    bootstrap(root, ["python3-venv", "libgomp1", "procps"])
    run_inside(root, {}, "python3", "-m", "venv", "/opt/vllm")
    run_inside(
        root,
        {wheels: "/mnt"},
        *("/opt/vllm/bin/pip", "install", "--no-index", "--no-cache-dir", "--find-links=/mnt"),
        *(f"vllm=={VLLM_VERSION}", f"ray[default]=={RAY_VERSION}", *EXTRA_PACKAGES, AUDIO_PACKAGE),
    )
    for name in _UNUSED:
        shutil.rmtree(root / "opt/vllm/lib/python3.11/site-packages" / name)
    run("tar", "--create", "--numeric-owner", "--file", layer, "--directory", root, ".")
    shutil.rmtree(root)
    with layer.open("rb") as stream:
        layer_digest = hashlib.file_digest(stream, "sha256").hexdigest()
    config = {
        "architecture": "amd64",
        "os": "linux",
        "config": {"Env": ["PATH=/opt/vllm/bin:/usr/sbin:/usr/bin"], "Entrypoint": ["vllm", "serve"]},
        "rootfs": {"type": "layers", "diff_ids": [f"sha256:{layer_digest}"]},
    }
    manifest = [{"Config": "config.json", "RepoTags": [IMAGE_NAME], "Layers": [layer.name]}]
    (folder / "config.json").write_text(json.dumps(config))
    (folder / "manifest.json").write_text(json.dumps(manifest))
    parts = ("manifest.json", "config.json", layer.name)
    run("tar", "--create", "--remove-files", "--file", folder / ARCHIVE_NAME, "--directory", folder, *parts)
