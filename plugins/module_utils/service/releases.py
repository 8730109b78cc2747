"""A replica on a node: numbered release folders, the link to the current one, and the unit that runs it."""

from __future__ import annotations

import time
from collections.abc import Collection, Mapping
from pathlib import Path
from typing import NamedTuple, TypedDict, cast

from ..base import fence, history, paths, run_lock, systemd
from ..base.changes import Changes
from ..base.names import SERVICE_NAME, pool_of
from ..base.system import NodeError, attempt, digest, read_record, read_stored, read_text, record_text
from ..base.systemd import UnitState
from ..contracts.proof import Brief
from ..contracts.release import Accepted, Outline, Probe, Proven, ReleaseSpec, StoredRelease, Update, is_head
from ..engine import screening
from ..firewall import nftables
from ..models.release_files import ReleaseFiles, read_release_files
from ..supervision import bundle
from ..supervision.liveness import DrainWatch
from ..supervision.release import DRAIN_REQUEST, RECORD
from ..supervision.state import SERVING, State
from . import local_copies
from .release_changes import what_changed

KEPT_RELEASES = 5
BRIEF, PROOF = "brief.json", "proof.json"
JOURNAL_FIELD = "RACKRAIL_REPLICA"
_UPDATE = "update.json"
UNIT_TEMPLATE = "rackrail-engine@.service"
UNIT_FILE = paths.UNITS / UNIT_TEMPLATE
UNIT_TEXT = systemd.unit_text(
    "vLLM service %i",
    f"""\
Type=notify
ExecStart=/usr/bin/python3 -I -B {paths.SERVICES}/%i/current/{bundle.ENTRY} run
ExecStopPost=/usr/bin/python3 -I -B {paths.SERVICES}/%i/current/{bundle.ENTRY} clean
SyslogIdentifier=rackrail-%i
# This restarts the supervisor. The engine is restarted by the supervisors, on all of its nodes at once.
Restart=always
RestartSec=2
OOMPolicy=continue
KillMode=mixed
TimeoutStopSec=45
LimitMEMLOCK=infinity
LimitNOFILE=1048576
TasksMax=infinity
# Bounded, but wide enough for eight ranks' tracebacks at once.
LogRateLimitIntervalSec=30s
LogRateLimitBurst=20000""",
    "Wants=network-online.target",
    f"After=network-online.target remote-fs.target docker.service {nftables.UNIT}",
)


class ServiceState(TypedDict):
    """The specs are outlines. `previous_spec` is that of the release to which a rollback leads.

    `proof` is the path of the last good release's deep proof, if this node has it. A replica that `is_behind` has
    missed a change, and gets no requests.
    """

    release: int | None
    highest_release: int
    spec: Outline | None
    previous_spec: Outline | None
    files: ReleaseFiles | None
    previous_files: ReleaseFiles | None
    hidden: list[str]
    proven: Proven | None
    proof: str | None
    engine: UnitState
    supervisor: State | None
    supervisor_revision: int
    update: Update | None
    secrets: dict[str, str]
    is_behind: bool


class _Described(NamedTuple):
    number: int
    spec: Outline
    hidden: list[str]
    revision: int


def engine_unit(replica: str) -> str:
    return f"rackrail-engine@{replica}.service"


def fence_flag(replica: str) -> Path:
    return fence.flag(f"@replica-{replica}")


def log_rejection(replica: str, why: str) -> None:
    """An engine that answers wrongly logs nothing of it, and the doctor would find no fault."""
    fields = {JOURNAL_FIELD: replica, "SYSLOG_IDENTIFIER": f"rackrail-{replica}", "MESSAGE": f"rackrail: error: {why}"}
    attempt(
        ["logger", "--journald"], stdin="".join(f"{name}={' '.join(text.split())}\n" for name, text in fields.items())
    )


def replica_names() -> list[str]:
    return sorted(path.name for path in paths.SERVICES.glob("*") if SERVICE_NAME.fullmatch(path.name))


def read_service(replica: str) -> ServiceState:
    release, proven = _read_release(paths.SERVICES / replica / "current"), read_proven(replica)
    before = way_back(proven, release.number if release else None)
    previous = _read_release(paths.release_folder(replica, before["release"])) if before else None
    secrets = {name: read_text(paths.secret_file(replica, name)) for name in (paths.GROUP_TOKEN, paths.RAY_TOKEN)}
    proofs = (paths.release_folder(replica, entry["release"]) / PROOF for entry in settled(proven)[:1])
    return {
        "release": release.number if release else None,
        "highest_release": max(_numbers(replica), default=0),
        "spec": release.spec if release else None,
        "previous_spec": previous.spec if previous else None,
        "files": read_release_files(paths.SERVICES / replica / "current", engine_unit(replica)) if release else None,
        "previous_files": read_release_files(paths.release_folder(replica, previous.number)) if previous else None,
        "hidden": release.hidden if release else [],
        "proven": proven,
        "proof": next((str(path) for path in proofs if path.exists()), None),
        "engine": systemd.state(engine_unit(replica)),
        "supervisor": read_stored(paths.SERVICES / replica / RECORD, State),
        "supervisor_revision": release.revision if release else bundle.REVISION,
        "update": read_update(replica),
        "secrets": {name: digest(value.strip()) for name, value in secrets.items() if value},
        "is_behind": replica in fence.read()[1],
    }


def read_settings(replica: str, public: Collection[str]) -> dict[str, str]:
    """Of the current release. Each of `public` is a pool and the name of a flag or variable, as in "llm --seed"."""
    release = read_stored(paths.SERVICES / replica / "current/release.json", StoredRelease)
    names = [name for pool, __, name in (entry.partition(" ") for entry in public) if pool == pool_of(replica)]
    return screening.reported_settings(release["spec"], names) if release else {}


def read_update(replica: str) -> Update | None:
    record = read_record(paths.SERVICES / replica / _UPDATE)
    return {"trial": record["trial"], "fallback": record["fallback"]} if record else None


def begin_update(changes: Changes, replica: str, update: Update) -> None:
    """Leave the update for the watchdog, if this run holds the lock: only by that can it tell when the run ends."""
    if not changes.check_mode and run_lock.is_held():
        changes.write(paths.SERVICES / replica / _UPDATE, record_text(update), 0o600, secret=True)


def end_update(changes: Changes, replica: str) -> None:
    if not changes.check_mode:
        (paths.SERVICES / replica / _UPDATE).unlink(missing_ok=True)


def settled(proven: Proven | None) -> list[Accepted]:
    """The releases to which a rollback may lead, the latest first.

    A trial of `rackrail tune` is `provisional`, and so is a pool's release until it has answered with the other pool.
    """
    if not proven:
        return []
    latest: Accepted = {"release": proven["release"], "probe": proven["probe"]}
    return [entry for entry in (latest, *proven["earlier"]) if not entry["probe"].get("provisional")]


def way_back(proven: Proven | None, current: int | None) -> Accepted | None:
    """The release to which a rollback leads. After an update that was cut off, that is the last proven one."""
    return next((entry for entry in settled(proven) if entry["release"] < (current or 0)), None)


def read_spec(replica: str, number: int) -> Outline | None:
    release = _read_release(paths.release_folder(replica, number))
    return release.spec if release else None


def _read_release(folder: Path) -> _Described | None:
    if not (folder / bundle.ENTRY).exists() or not (record := read_stored(folder / "release.json", StoredRelease)):
        return None
    spec, secrets = record["spec"], (read_record(folder / "secrets.json") or {}).get("env", {})
    return _Described(
        record["number"], screening.outline(spec, secrets), screening.hidden_names(spec), _revision(record)
    )


def _revision(release: StoredRelease) -> int:
    return release.get("supervisor", 1)


def _numbers(replica: str) -> list[int]:
    return sorted(int(path.name) for path in (paths.SERVICES / replica / "releases").glob("*") if path.name.isdigit())


def read_proven(replica: str) -> Proven | None:
    record = read_record(paths.SERVICES / replica / "proven.json")
    return cast("Proven", {key: value for key, value in record.items() if key != "format"}) if record else None


def _write_proven(changes: Changes, replica: str, proven: Proven) -> None:
    """With no diff, as a weak password could be guessed from an edition."""
    changes.write(paths.SERVICES / replica / "proven.json", record_text(proven), 0o600, secret=True)


def stage(changes: Changes, replica: str, number: int, spec: ReleaseSpec, secret_env: Mapping[str, str]) -> None:
    """Write a release beside the running one. It counts as there once release.json is, which comes last."""
    folder = paths.release_folder(replica, number)
    changes.make_folder(paths.SERVICES / replica, 0o700)
    changes.write(folder / "secrets.json", record_text({"env": dict(secret_env)}), 0o600, secret=True)
    for name, text in bundle.files().items():
        changes.write(folder / name, text, 0o644, secret=True)
    changes.diffs.clear()
    running = read_stored(paths.SERVICES / replica / "current/release.json", StoredRelease)
    # A release that is rewritten in place goes on under the supervisor that it has.
    revision = _revision(running) if running and running["number"] == number else bundle.REVISION
    record: StoredRelease = {"number": number, "spec": spec, "supervisor": revision}
    if changes.write(folder / "release.json", record_text(record), 0o600):
        # What an operator wants to see is how it differs from the release that runs.
        changes.diffs[-1] |= screening.release_diff(running, record)
    systemd.install(changes, UNIT_TEMPLATE, UNIT_TEXT)


def write_brief(changes: Changes, replica: str, number: int, brief: Brief | None) -> None:
    path = paths.release_folder(replica, number) / BRIEF
    if brief:
        changes.write(path, record_text(brief), 0o600, secret=True)
    else:
        changes.remove(path)
    changes.diffs.clear()


def start(changes: Changes, replica: str, number: int) -> None:
    """Whether the engine survives its start is for the verification to say, with the log of every node."""
    unit = engine_unit(replica)
    running = systemd.state(unit)["active"]
    if running and read_service(replica)["release"] != number and not changes.check_mode:
        raise NodeError(f"Another release of {replica} is running. Stop it on every node first.")
    changes.link(paths.SERVICES / replica / "current", f"releases/{number}")
    if not running:
        changes.note(unit, "stopped\n", "started\n")
        if not changes.check_mode:
            attempt(["systemctl", "start", unit])


def drain(changes: Changes, timeouts: Mapping[str, int | None]) -> None:
    """On heads that serve: have the front doors send no more requests, wait for those under way, and halt.

    With no timeout, a replica has the one with which it was accepted.
    """
    draining: dict[str, DrainWatch] = {}
    for replica, seconds in timeouts.items():
        state = read_service(replica)
        spec, is_serving = state["spec"], state["supervisor"] and state["supervisor"]["phase"] == SERVING
        if spec and is_serving and state["proven"] and state["engine"]["active"] and is_head(spec):
            limit = state["proven"]["probe"]["drain_timeout"] if seconds is None else seconds
            draining[replica] = DrainWatch(paths.SERVICES / replica, spec, limit)
    is_taken_over = run_lock.watch_for_takeover()
    while draining and not changes.check_mode:
        # Nobody would start what it then stopped.
        if is_taken_over():
            for replica in draining:
                (paths.SERVICES / replica / DRAIN_REQUEST).unlink(missing_ok=True)
            return
        for replica in draining:
            (paths.SERVICES / replica / DRAIN_REQUEST).touch()
        time.sleep(0.25)
        for replica, requests in list(draining.items()):
            if not (is_done := requests.is_done()) and requests.is_late():
                changes.warn(f"{replica} still had requests at the end of its drain_timeout. They are cut off.")
            if is_done or requests.is_late():
                halt(changes, replica)
                del draining[replica]


def halt(changes: Changes, replica: str) -> None:
    """Stop the replica here, and forget the supervisor's count of restarts and failures."""
    systemd.shut_down(changes, engine_unit(replica))
    if not changes.check_mode:
        for name in (RECORD, DRAIN_REQUEST):
            (paths.SERVICES / replica / name).unlink(missing_ok=True)


def stop(changes: Changes, replica: str) -> None:
    """Halt at the operator's wish: a later deploy that fails must not bring it back."""
    end_update(changes, replica)
    halt(changes, replica)
    if (proven := read_proven(replica)) and not proven["stopped"]:
        _write_proven(changes, replica, {**proven, "stopped": True})
        history.note(changes, "release", replica, "stopped")


def accepted(before: Proven | None, number: int, probe: Probe) -> Proven:
    """Going back to a release forgets those after it, so that a second rollback goes further back."""
    kept = KEPT_RELEASES if probe.get("provisional") else KEPT_RELEASES - 1
    earlier = [entry for entry in settled(before) if entry["release"] < number][:kept]
    return {"release": number, "probe": probe, "stopped": False, "earlier": earlier}


def accept(changes: Changes, replica: str, number: int, probe: Probe) -> None:
    """The release has answered correctly: it gets requests, starts at boot, and is the one to go back to."""
    before = read_proven(replica)
    proven = accepted(before, number, probe)
    if proven != before or not systemd.is_enabled(engine_unit(replica)):
        history.note(changes, "release", replica, _acceptance(replica, before, proven))
    systemd.enable(changes, engine_unit(replica))
    _write_proven(changes, replica, proven)
    fence.lift(changes, replica, fence_flag(replica), paths.SERVICES / replica / DRAIN_REQUEST)
    # The highest stays, so that its number is not given again.
    kept = {number, *(entry["release"] for entry in proven["earlier"]), *_numbers(replica)[-1:]}
    local_copies.keep_only(changes, replica, number)
    for old in set(_numbers(replica)) - kept:
        changes.remove(paths.release_folder(replica, old))


def _acceptance(replica: str, before: Proven | None, now: Proven) -> str:
    """In words, for the history."""
    old, new = (
        read_stored(paths.release_folder(replica, one["release"]) / "release.json", StoredRelease) if one else None
        for one in (before, now)
    )
    name = f"release {now['release']}" + " (on trial)" * bool(now["probe"].get("provisional"))
    if before and before["release"] == now["release"]:
        return f"{name} started again" if before["probe"] == now["probe"] else f"{name} has new checks or timeouts"
    if not (old and new):
        return f"{name} deployed"
    verb = "rolled back to" if now["release"] < old["number"] else "updated to"
    return f"{verb} {name}: {what_changed(old['spec'], new['spec'])}"


def leave(changes: Changes, replica: str) -> None:
    """Remove the replica from this node. Models, images and venvs stay."""
    end_update(changes, replica)
    halt(changes, replica)
    for number in _numbers(replica):
        release = read_stored(paths.release_folder(replica, number) / "release.json", StoredRelease)
        ray = release["spec"].get("ray") if release else None
        if ray and not _shares_ray_folder(replica, ray["folder"]):
            changes.remove(paths.RAY_LOGS / ray["folder"].rpartition("/")[2])
    changes.remove(paths.CACHES / replica)
    stores = local_copies.stores_of(replica)
    if changes.remove(paths.SERVICES / replica):
        history.note(changes, "release", replica, "removed")
    local_copies.sweep(changes, stores)
    fence.lift(changes, replica, fence_flag(replica))


def _shares_ray_folder(replica: str, folder: str) -> bool:
    """The folder is named after a block of ports, which an old release may have left to another service."""
    specs = (read_service(other)["spec"] for other in replica_names() if other != replica)
    return any(spec and spec["ray"] and spec["ray"]["folder"] == folder for spec in specs)
