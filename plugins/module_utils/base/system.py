"""Reading a node's files and asking its programs."""

from __future__ import annotations

import contextlib
import hashlib
import json
import os
import shlex
import shutil
import subprocess
import time
from collections.abc import Iterator, Mapping, Sequence
from pathlib import Path
from subprocess import PIPE
from typing import Any, TypeVar, cast

FORMAT = 1
# sudo's PATH lacks some of these on some systems.
SEARCH_PATH = "/usr/local/sbin:/usr/local/bin:/usr/sbin:/usr/bin:/sbin:/bin:/snap/bin"


_Stored = TypeVar("_Stored")


class NodeError(Exception):
    """The message names the cause and the fix."""


def attempt(
    argv: Sequence[str], timeout: float = 120, stdin: str = "", env: Mapping[str, str] | None = None
) -> subprocess.CompletedProcess[str]:
    """Run a program. One that is missing or hangs gets the status that a shell would give it."""
    env = {**os.environ, **(env or {}), "PATH": SEARCH_PATH, "LC_ALL": "C.UTF-8"}
    try:
        child = subprocess.Popen(argv, stdin=PIPE, stdout=PIPE, stderr=PIPE, errors="replace", env=env)
    except FileNotFoundError:
        return subprocess.CompletedProcess(argv, 127, "", f"{argv[0]} is not installed")
    try:
        said, complained = child.communicate(stdin, timeout)
        return subprocess.CompletedProcess(argv, child.returncode, said, complained)
    except subprocess.TimeoutExpired:
        # It is not waited for: a program that is stuck in a GPU's driver does not end even now.
        child.kill()
        return subprocess.CompletedProcess(argv, 124, "", f"no answer in {timeout:.0f} s")


def output(argv: Sequence[str], timeout: float = 120, stdin: str = "") -> str:
    done = attempt(argv, timeout, stdin)
    if done.returncode != 0:
        raise NodeError(f"`{shlex.join(argv)}` failed: {(done.stderr or done.stdout).strip()[-1500:]}")
    return done.stdout


def is_installed(program: str) -> bool:
    return shutil.which(program, path=SEARCH_PATH) is not None


def tries(seconds: float, pause: float) -> Iterator[None]:
    """For a loop that polls: one turn at once, and more after each pause until the time is up."""
    deadline = time.monotonic() + seconds
    yield
    while time.monotonic() < deadline:
        time.sleep(pause)
        yield


@contextlib.contextmanager
def replacing(path: Path, *, durably: bool = False) -> Iterator[Path]:
    """Give a draft to write, and then rename it to `path`, so that nobody reads half a file."""
    # Hidden, since a user may have a NAME.new of their own.
    draft = path.with_name(f".{path.name}.new")
    yield draft
    if durably:
        with draft.open("rb") as stream:
            os.fsync(stream.fileno())
    draft.replace(path)


def read_text(path: Path) -> str | None:
    """The exact content, with line ends and stray bytes as they are."""
    try:
        return path.read_bytes().decode(errors="surrogateescape")
    except (FileNotFoundError, NotADirectoryError):
        return None


def read_line(path: Path) -> str | None:
    """One value of sysfs or /proc, where a file can exist and still refuse to be read."""
    try:
        return path.read_text(errors="replace").strip()
    except OSError:
        return None


def read_record(path: Path) -> dict[str, Any] | None:
    """Read one of Rackrail's own JSON files."""
    text = read_text(path)
    if text is None:
        return None
    try:
        record: dict[str, Any] = json.loads(text)
        newer = record["format"] > FORMAT
    except (ValueError, KeyError, TypeError) as error:
        raise NodeError(f"{path} is damaged ({error}). Delete it and run again.") from error
    if newer:
        raise NodeError(f"{path} has format {record['format']}, from a newer Rackrail. Upgrade Rackrail.")
    return record


def read_stored(path: Path, kind: type[_Stored]) -> _Stored | None:
    """A record of this TypedDict. Rackrail wrote it, so its keys are not checked."""
    return cast("_Stored | None", read_record(path))


def record_text(record: Mapping[str, object]) -> str:
    return json.dumps({**record, "format": FORMAT}, indent=2, sort_keys=True) + "\n"


def digest(value: object) -> str:
    """A short name for any JSON value, by which two sides can compare it without showing it."""
    return hashlib.sha256(json.dumps(["rackrail", value], sort_keys=True).encode()).hexdigest()[:16]
