"""An NFS mount: the steps that it lacks, which the planner also asks for, and taking them."""

from __future__ import annotations

import contextlib
import os
import posixpath
import re
import tempfile
from collections.abc import Sequence
from pathlib import Path, PurePosixPath
from typing import NamedTuple, TypedDict

from ..base import paths, systemd
from ..base.changes import Changes
from ..base.system import NodeError, attempt, output, read_text
from . import fstab
from .folders import Folder, leave_mark, read_folder, read_folders
from .mounts import PATIENCE_SECONDS, Mount, split_source, while_answering

DEFAULT_OPTIONS = ("_netdev", "nofail", "x-systemd.automount", "x-systemd.idle-timeout=600", "vers=4.2")
_AUTOMOUNT = "x-systemd.automount"
_NOT_FOR_A_TEST_MOUNT = re.compile(r"x-.*|_netdev|nofail|(no)?auto|defaults|bg|retry=.*")
_DROP_INS = "rackrail-nfs-*.conf"


class Share(TypedDict):
    """`needed_by` names the services that must not start without it."""

    source: str
    path: str
    options: list[str]
    needed_by: list[str]


class ClientState(TypedDict):
    """`files` has fstab and our drop-ins. `mount_units` are those that someone has written by hand."""

    files: dict[str, str]
    mount_units: list[str]


class Steps(NamedTuple):
    files: dict[str, str]
    mount: bool
    mark: bool


class Obstacle(NodeError):
    def __init__(self, what: str, fix: str) -> None:
        self.what, self.fix = what, fix
        super().__init__(f"{what}.\n  {fix}")


def read_client() -> ClientState:
    files = [fstab.FILE, *paths.UNITS.glob(f"*.d/{_DROP_INS}")]
    return {
        "files": {str(path): read_text(path) or "" for path in files},
        "mount_units": sorted(path.name for path in paths.UNITS.glob("*.mount")),
    }


def unit_name(path: str) -> str:
    """As `systemd-escape --path` has it."""
    name = re.sub(rb"^\.|[^\w:./]", lambda found: b"\\x%02x" % found[0][0], os.fsencode(path.strip("/")))
    return name.decode().replace("/", "-")


def is_mounted(source: str, mount: Mount, folder: Folder) -> bool:
    """The folder may also lie inside the share, or be the named part of a wider one."""
    host, export = split_source(mount["source"])
    inside = posixpath.relpath(folder["real_path"], mount["mount_point"])
    names = [(host, export), (host, posixpath.normpath(posixpath.join(export, inside)))]
    return mount["networked"] and split_source(source) in names


def steps_for(share: Share, mount: Mount, folder: Folder, state: ClientState) -> Steps:
    source, path = share["source"], folder["real_path"]
    table = state["files"][str(fstab.FILE)]
    mounted = is_mounted(source, mount, folder)
    if not mounted:
        _require_free(source, mount, folder, fstab.entry_for(table, path))
    point = mount["mount_point"] if mounted else path
    files = {
        str(paths.UNITS / f"{service}.d" / _DROP_INS.replace("*", unit_name(path))): _drop_in(point)
        for service in share["needed_by"]
    }
    # A share that was mounted by hand gets an entry, so that it is there after a reboot.
    if point == path and f"{unit_name(path)}.mount" not in state["mount_units"]:
        files[str(fstab.FILE)] = fstab.with_entry(table, source, path, share["options"])
    return Steps(
        files={name: text for name, text in files.items() if state["files"].get(name) != text},
        mount=not mounted,
        mark=mounted and not folder["silence"] and folder["writable"] and not folder["marked"],
    )


def _require_free(source: str, mount: Mount, folder: Folder, entry: fstab.Entry | None) -> None:
    path = folder["real_path"]
    # systemd is the source of an automount that has nothing on it yet.
    if mount["mount_point"] == path and not mount["source"].startswith("systemd-"):
        units = f"'{unit_name(path)}.automount' '{unit_name(path)}.mount'"
        raise Obstacle(
            f"{mount['source']} is mounted on {path}, where {source} belongs",
            f"Name that source or another path. Or stop what uses it, run `systemctl stop {units}`, and run again.",
        )
    if entry and not entry.ours and split_source(entry.source) != split_source(source):
        raise Obstacle(
            f"line {entry.line + 1} of {fstab.FILE} puts {entry.source} on {path}, where {source} belongs",
            "Name that source or another path, or remove the line.",
        )
    if folder["has_files"]:
        raise Obstacle(
            f"{path} has files, which mounting {source} there would hide", "Move them away, or name another path."
        )
    if folder["silence"] and mount["mount_point"] != path:
        raise Obstacle(folder["silence"], "Bring its server back, or name another path.")


def _drop_in(mount_point: str) -> str:
    unit = unit_name(mount_point).replace("\\", "\\\\")
    return f"""\
# Written by Rackrail. After a power cut the NFS server may come up later than this node, so one try is not enough.
[Service]
ExecStartPre=+/bin/sh -c 'until systemctl start -- "$$0"; do sleep 5; done' {unit}.mount
TimeoutStartSec=15min
"""


def provide(changes: Changes, share: Share) -> Folder:
    """Make the share mounted, now and after a reboot, and return what is seen of it."""
    source, given = share["source"], share["path"]
    if not (re.fullmatch(r"[^\s/-][^\s/]*:/.*", source) and PurePosixPath(given).is_absolute() and given.strip("/")):
        raise NodeError(f"Cannot mount {source!r} on {given!r}. Give a source such as nas:/shared, and a full path.")
    mounts, folders = read_folders([given])
    folder, state = folders[given], read_client()
    steps, path = steps_for(share, mounts[given], folder, state), folder["real_path"]
    if folder["silence"] and not steps.mount:
        raise Obstacle(folder["silence"], server_fix(source))
    entry = fstab.entry_for(steps.files.get(str(fstab.FILE), state["files"][str(fstab.FILE)]), path)
    options = entry.options if entry else share["options"]
    if steps.mount and not changes.check_mode:
        _try_out(source, options)

    if steps.mount and folder["silence"]:
        # Our look at the automount has set off an attempt that may still be waiting, perhaps for another server.
        changes.run("systemctl", "stop", "--", f"{unit_name(path)}.mount")
    for name, text in steps.files.items():
        changes.write(Path(name), text)
    if steps.files or steps.mount:
        changes.run("systemctl", "daemon-reload")
    if steps.mount:
        changes.note(path, "", f"{source}\n")
    if steps.mark:
        changes.note(path, "", "marked, so that nodes can tell that they share it\n")
    if changes.check_mode:
        return folder
    if steps.mount:
        _start(source, path, automount=bool(entry) and _AUTOMOUNT in options)
    folder = read_folder(path)
    if folder["writable"] and not folder["marked"]:
        while_answering(path, lambda: leave_mark(Path(path)))
        folder = read_folder(path)
    return folder


def withdraw(changes: Changes) -> None:
    """A share that someone else's entry mounts stays mounted."""
    for drop_in in list(paths.UNITS.glob(f"*.d/{_DROP_INS}")):
        changes.remove(drop_in)
        if not changes.check_mode and not any(drop_in.parent.iterdir()):
            drop_in.parent.rmdir()
    for path in fstab.own_paths(read_text(fstab.FILE) or ""):
        for unit in (f"{unit_name(path)}.automount", f"{unit_name(path)}.mount"):
            if systemd.state(unit)["active"]:
                try:
                    changes.run("systemctl", "stop", "--", unit)
                except NodeError as error:
                    fix = f"`fuser -vm {path}` shows what uses it. End that, and run again."
                    raise Obstacle(f"{path} cannot be unmounted", fix) from error
        changes.write(fstab.FILE, fstab.without_entry(read_text(fstab.FILE) or "", path))


def server_fix(source: str) -> str:
    return f"Check that the NFS server on {split_source(source)[0]} is up, and that this node reaches its port 2049."


def _try_out(source: str, options: Sequence[str]) -> None:
    """Mount it elsewhere first: fstab then never has a line that does not work, and the server's own words are kept."""
    paths.RUNTIME.mkdir(parents=True, exist_ok=True)
    place = Path(tempfile.mkdtemp(dir=paths.RUNTIME, prefix="nfs-trial-"))
    test_options = ",".join(["retry=0", *(option for option in options if not _NOT_FOR_A_TEST_MOUNT.fullmatch(option))])
    done = attempt(["mount.nfs", source, str(place), "-o", test_options], timeout=PATIENCE_SECONDS)
    attempt(["umount", "--lazy", "--no-canonicalize", str(place)], timeout=5)
    with contextlib.suppress(OSError):
        place.rmdir()
    if done.returncode != 0:
        said = (done.stderr.strip().splitlines() or ["no reason given"])[-1].removeprefix("mount.nfs: ")
        fix = server_fix(source)
        if re.search("denied|No such file|not permitted", said):
            fix = "Check the path, and that the server exports it to this node's address: `exportfs -v` there shows."
        elif re.search("not supported|incorrect mount option", said):
            fix = f"Check the options {','.join(options)}. An older server needs vers=4.1 or vers=3."
        raise Obstacle(f"{source} cannot be mounted: {said}", fix)


def _start(source: str, path: str, *, automount: bool) -> None:
    """Through systemd, as at boot."""
    for kind in ("automount", "mount") if automount else ("mount",):
        output(["systemctl", "start", "--", f"{unit_name(path)}.{kind}"], timeout=PATIENCE_SECONDS)
    mounts, folders = read_folders([path])
    if folders[path]["silence"] or not is_mounted(source, mounts[path], folders[path]):
        raise Obstacle(
            f"systemd has not mounted {source} on {path}", f"See `systemctl status '{unit_name(path)}.mount'`."
        )
