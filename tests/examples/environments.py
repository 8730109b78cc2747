"""Other people's software that only these tests need, built once in the lab's cache."""

import sys

from nodes import NODES
from running import run

from rackrail.lab import wheels
from rackrail.lab.cache import cached
from rackrail.lab.machine import PIP

# The release whose LLM layer fits the lab's vLLM.
RAY = "2.60.1"
PACKAGES = ("diffusers==0.43.0", "jsonref==1.1.0", "async-timeout==5.0.1")
# The example asks for this one itself, as a job's requirement.
FOR_A_JOB = "xgboost-cpu==3.2.0"


def add_example_wheels(lab):
    pins = [pin for pin in (wheels.RECIPE / "requirements.txt").read_text().splitlines() if not pin.startswith("ray==")]
    wanted = (f"ray[default,data,serve,train,tune]=={RAY}", *PACKAGES, FOR_A_JOB)

    def download(folder):
        (folder / "pins.txt").write_text("\n".join(pins))
        run(*PIP, "download", "-q", *wheels.FOR_DEBIAN_12, "-c", folder / "pins.txt", "--dest", folder, *wanted)

    if not (lab.shared / "wheels").exists():
        run("cp", "-al", cached("example-wheels", [*pins, *wanted], download), lab.shared / "wheels")
        for node in NODES:
            lab.sh(node, "sed -i '/^find-links/s|$| /mnt/shared/wheels|' /etc/pip.conf")
    venv = lab.variables["lab_engine_venv"]
    return {**venv, "venv": "/mnt/shared/venvs/ray", "ray_version": RAY, "packages": [*venv["packages"], *PACKAGES]}


def python_with(name, *packages, without_dependencies=()):
    def build(folder):
        run(sys.executable, "-m", "venv", "--without-pip", folder)
        install = (*PIP, "--python", folder / "bin/python", "install", "-q")
        run(*install, *packages)
        if without_dependencies:
            run(*install, "--no-deps", *without_dependencies)
        # The cache renames the folder, which each program's first line names.
        for program in (folder / "bin").iterdir():
            if not program.is_symlink() and (text := program.read_bytes()).startswith(f"#!{folder}/".encode()):
                program.write_bytes(b"#!/usr/bin/env python\n" + text.partition(b"\n")[2])

    return cached(name, [sys.version, *packages, *without_dependencies], build) / "bin/python"
