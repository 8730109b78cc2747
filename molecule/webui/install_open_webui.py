"""Installs the makers' Open WebUI in the lab's cache, and links it into the nodes' shared folder.

As in their slim image, the packages that run models are left out.
"""

import importlib.metadata
import re
from pathlib import Path

from rackrail.lab import state, wheels
from rackrail.lab.cache import cached
from rackrail.lab.commands import run
from rackrail.lab.machine import PIP

WEBUI = "open-webui==0.12.4"
# pip goes by this machine's Python, and redis needs async-timeout only on one as old as the nodes'.
ADDED = ("typer", "async-timeout")
LEFT_OUT = "accelerate|azure|chromadb|faster-whisper|google-cloud|onnxruntime|opencv|rapidocr|sentence|transformers"


def install(folder: Path) -> None:
    pip = (*PIP, "install", "--quiet", "--no-compile", *wheels.FOR_DEBIAN_12, "--target", str(folder))
    run(*pip, "--no-deps", WEBUI)
    (webui,) = importlib.metadata.distributions(path=[str(folder)])
    required = [requirement for requirement in webui.requires or () if "extra ==" not in requirement]
    run(*pip, *ADDED, *(requirement for requirement in required if not re.match(LEFT_OUT, requirement)))


if not (shared := state.load().folder / "shared/open-webui").exists():
    run("cp", "-al", cached("open-webui", [WEBUI, LEFT_OUT, *ADDED], install), shared)
