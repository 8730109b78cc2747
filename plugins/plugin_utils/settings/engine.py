"""A service's `engine`: an image or a venv."""

from dataclasses import dataclass
from typing import Any

from ..base import parsers
from ..base.parsers import read_settings, setting
from ..base.problems import refusal
from ..engines.vllm.capabilities import read_version


@dataclass(frozen=True)
class Engine:
    image: str | None = setting(parsers.image)
    """The container image, which is pulled if the node does not have it. It needs `python3` and `vllm` on its
    `PATH`."""
    file: str | None = setting(parsers.absolute_path)
    """A `docker save` archive on the nodes, which is loaded instead of pulling the image."""
    venv: str | None = setting(parsers.absolute_path)
    """The venv's folder, which is built once on shared storage and otherwise on each node. After a release has run from
    a venv, Rackrail never changes it."""
    version: str | None = setting(read_version)
    """The vLLM version to install in a venv (0.11 means 0.11.0); each version needs its own folder. An offline plan
    translates flags for this version."""
    ray_version: str | None = setting(parsers.version)
    """The Ray version to install in a venv (2.56.1 by default). An offline plan uses it to decide whether Ray gets
    token authentication."""
    python: str = setting(parsers.matching(r"python3(\.\d+)?", "a Python's name", "python3.12"), "python3")
    """The Python that creates the venv, such as `python3.12`."""
    packages: tuple[str, ...] = setting(
        parsers.list_of(
            parsers.matching(r"[\w.-]+(\[[\w,.-]+\])?==[\w.+!]+", "a pinned package", "numba==0.65.0"), split=False
        ),
        (),
    )
    """Extra packages to install in the venv, each pinned to a version: `[numba==0.65.0]`."""
    privileged: bool = setting(parsers.boolean, False)
    """Run the image's container with `--privileged`. By default, it is given only the devices that the node has."""
    mounts: tuple[str, ...] = setting(parsers.list_of(parsers.absolute_path, split=False), ())
    """Extra host paths to mount in the image's container, such as a folder of media. Each is mounted read-only, at the
    same path."""

    @property
    def name(self) -> str:
        return self.image or self.venv or ""


def read_engine(raw: Any) -> Engine:
    engine = read_settings(Engine, raw)
    if bool(engine.image) == bool(engine.venv):
        raise refusal("an engine is an image or a venv", "Give {image: NAME} or {venv: /PATH, version: 0.11.0}.")
    others = ("python", "packages") if engine.image else ("file", "privileged", "mounts")
    for key in others:
        if getattr(engine, key) != getattr(Engine(), key):
            raise refusal(f"this has no effect on {'an image' if engine.image else 'a venv'}", "Leave it out.", key)
    return engine
