"""Bringing an image to Docker, from its registry or from a file."""

from __future__ import annotations

import base64
import contextlib
import json
import os
import re
import subprocess
import tempfile
from collections.abc import Iterator, Sequence
from pathlib import Path
from typing import TypedDict

from ..base.changes import Changes
from ..base.retries import retrying
from ..base.system import SEARCH_PATH, NodeError, attempt
from . import fetched
from .image_store import keeping_room

_SECONDS = 6 * 3600
_HUB = "https://index.docker.io/v1/"
_DENIED = re.compile(r"unauthorized|denied|forbidden|no basic auth|authenticat|authoriz|\b40[13]\b", re.IGNORECASE)
_PASSING = re.compile(
    r"(status|error|code)\D{0,12}(408|429|50[0234])\b|bad gateway|service unavailable|toomanyrequests"
    r"|time(d )?out|connection reset|\bEOF\b|temporary failure",
    re.IGNORECASE,
)


class Login(TypedDict):
    registry: str
    username: str
    password: str


def registry_of(reference: str) -> str:
    """Under the name by which Docker's config.json knows it."""
    first, slash, __ = reference.partition("/")
    is_host = slash and ("." in first or ":" in first or first == "localhost")
    return first.lower() if is_host and not re.fullmatch(r"([\w-]+\.)?docker\.(io|com)", first) else _HUB


@contextlib.contextmanager
def logged_in(image: str, logins: Sequence[Login]) -> Iterator[dict[str, str]]:
    """The variables that give Docker or skopeo the image's login. It is kept in memory, and only for that long."""
    registry = registry_of(image)
    login = next((login for login in logins if registry_of(f"{login['registry']}/") == registry), None)
    if login is None:
        yield {}
        return
    with tempfile.TemporaryDirectory(dir="/run", prefix="rackrail-login-") as folder:
        secret = base64.b64encode(f"{login['username']}:{login['password']}".encode()).decode()
        Path(folder, "config.json").write_text(json.dumps({"auths": {registry: {"auth": secret}}}))
        yield {"DOCKER_CONFIG": folder, "REGISTRY_AUTH_FILE": f"{folder}/config.json"}


def is_present(image: str) -> bool:
    return attempt(["docker", "image", "inspect", "--", image], 60).returncode == 0


def provide(changes: Changes, image: str, file: str | None, logins: Sequence[Login]) -> None:
    """One that is there is kept, since a tag that has moved must not change a running service."""
    if is_present(image):
        return
    changes.note(image, "absent\n", "present\n")
    if changes.check_mode:
        return
    if file:
        if said := _docker(["load", "--quiet", f"--input={file}"], image, {}):
            raise NodeError(f"Docker cannot load {file}: {said}. Give a whole archive from `docker save`.")
    else:
        with logged_in(image, logins) as login:
            retrying(lambda: _pull(image, login), lambda error: isinstance(error, _PassingFault))
    fetched.note(image)


class _PassingFault(NodeError):
    pass


def _pull(image: str, login: dict[str, str]) -> None:
    if not (said := _docker(["pull", "--quiet", "--", image], image, login)):
        return
    what = f"{image} cannot be pulled: {said}. Nothing was stopped"
    if _PASSING.search(said):
        raise _PassingFault(f"{what}. Check the node's access to the registry, and rackrail_proxy; then run again.")
    if _DENIED.search(said):
        fix = "its login in rackrail_registry_logins" if login else "add a login to rackrail_registry_logins"
        raise NodeError(f"{what}. Check the image's name, and {fix}.")
    raise NodeError(f"{what}. Check the image's name, and that the node can reach its registry.")


def _docker(arguments: list[str], image: str, variables: dict[str, str]) -> str | None:
    """Return what went wrong."""
    env = {**os.environ, **variables, "PATH": SEARCH_PATH}
    argv = ["timeout", str(_SECONDS), "docker", *arguments]
    docker = subprocess.Popen(
        argv, stdin=subprocess.DEVNULL, stdout=subprocess.DEVNULL, stderr=subprocess.PIPE, env=env
    )
    with keeping_room(docker, image):
        said = docker.communicate()[1].decode(errors="replace")
    return " ".join(said.split())[-600:].rstrip(".") or f"status {docker.returncode}" if docker.returncode else None
