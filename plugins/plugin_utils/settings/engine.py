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
    """Pulled if it is not on the node. It needs `python3` and `vllm` on its `PATH`."""
    file: str | None = setting(parsers.absolute_path)
    """For an image. A `docker save` archive on the nodes, loaded in place of the pull."""
    venv: str | None = setting(parsers.absolute_path)
    """Its folder. Built once if it is shared, else on each node. Once a release has run from it, it is never
    changed."""
    version: str | None = setting(read_version)
    """The vLLM to install in a venv; another version needs another folder. Offline, it decides the flags' form.
    0.11 means 0.11.0."""
    ray_version: str | None = setting(parsers.version)
    """The Ray to install in a venv (default 2.56.1). Offline, it decides on token authentication."""
    python: str = setting(parsers.matching(r"python3(\.\d+)?", "a Python's name", "python3.12"), "python3")
    """For a venv. The Python that makes it, such as `python3.12`."""
    packages: tuple[str, ...] = setting(
        parsers.list_of(
            parsers.matching(r"[\w.-]+(\[[\w,.-]+\])?==[\w.+!]+", "a pinned package", "numba==0.65.0"), split=False
        ),
        (),
    )
    """For a venv. More packages, each pinned: `[numba==0.65.0]`."""
    privileged: bool = setting(parsers.boolean, False)
    """For an image. Run with `--privileged`. The default gives only the devices that the node has."""
    mounts: tuple[str, ...] = setting(parsers.list_of(parsers.absolute_path, split=False), ())
    """For an image. More host paths, read-only, at the same place, such as a folder of media."""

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
