"""Where this host stands: what it has, what the cluster expects of it, and closing whatever is behind."""

from __future__ import annotations

import contextlib
from collections.abc import Collection

from ..base import fence, history, paths, systemd
from ..base.changes import Changes
from ..base.system import attempt, digest, read_line, read_stored, record_text
from ..contracts import roster
from ..contracts.maintenance import BY_THE_OPERATOR, BY_THE_WATCH
from ..contracts.roster import Editions, Entry, Lag, RosterState, StoredRoster
from ..door import front_door
from ..gateway import files as gateway
from ..service import maintenance, releases
from ..supervision.release import DRAIN_REQUEST

RECORD = paths.ROSTER / "roster.json"
TOKEN = paths.ROSTER / "token"
# There while no peer answers, and so also after a boot if this host was the last one running.
ALONE = paths.ROSTER / "alone"


def read_roster() -> StoredRoster | None:
    if not (stored := read_stored(RECORD, StoredRoster)):
        return None
    return {
        "node": stored["node"],
        "peers": stored["peers"],
        "entries": stored["entries"],
        "releases": stored["releases"],
        "watch": stored["watch"],
    }


def read_editions() -> Editions:
    record = read_stored(gateway.RECORD, gateway.Record)
    doors = {name: front_door.read_editions(name) for name in front_door.door_names()}
    proven = {name: releases.read_proven(name) for name in releases.replica_names()}
    return {
        "doors": {name: editions for name, editions in doors.items() if editions is not None},
        "replicas": {name: roster.replica_edition(one["probe"]) for name, one in proven.items() if one},
        "gateway": gateway.generation_served(record["door"]) if record and record["runs_here"] else None,
    }


def read_state() -> RosterState:
    (heard, behind), token, editions = fence.read(), read_line(TOKEN), read_editions()
    return {
        "stored": read_roster(),
        "token": digest(token) if token else None,
        "editions": editions,
        "heard": heard,
        "behind": [subject for subject in behind if subject in roster.subjects_of(editions)],
        "is_unsure": fence.UNSURE.exists(),
        "is_alone": ALONE.exists(),
    }


def store(changes: Changes, wanted: StoredRoster, lag: Lag | None) -> None:
    """With a `lag`, a run says where this host stands, so that it need not wait for a peer."""
    changes.write(RECORD, record_text(wanted), 0o600, secret=True)
    if lag is None:
        return
    heard, behind = fence.read()
    if (heard, behind) != (lag["heard"], lag["behind"]) or fence.UNSURE.exists():
        changes.note("behind", *("".join(f"{subject}\n" for subject in of) for of in (behind, lag["behind"])))
    if not changes.check_mode:
        with fence.guarded():
            fence.write(lag["heard"], lag["behind"])
            fence.UNSURE.unlink(missing_ok=True)
        enforce()


def take(entry: Entry) -> None:
    """An entry that a peer has for this host. One that it has taken before, or an older one, changes nothing.

    It opens nothing: a run that is about to bring this host up to date has already told the peers that it is back.
    """
    with fence.guarded():
        heard, before = fence.read()
        if entry["since"] <= heard:
            return
        behind = roster.behind(read_editions(), entry)
        if entry["drained"]:
            maintenance.mark(BY_THE_WATCH if entry["is_unfit"] else BY_THE_OPERATOR)
        fence.write(entry["since"], list(dict.fromkeys([*before, *behind])))
    for subject in (subject for subject in behind if subject not in before):
        history.observe("catch-up", subject, "has missed a change, and takes no requests until a deployment reaches it")


def doubt() -> None:
    """Before the doors start. Only the first call after a boot finds no folder."""
    if not fence.FOLDER.exists():
        fence.FOLDER.mkdir(parents=True)
        if (stored := read_roster()) and stored["peers"].keys() - {stored["node"]}:
            fence.UNSURE.touch()
    enforce()


def enforce() -> None:
    """A supervisor takes a request to drain for a minute only, so this is called again and again."""
    if not paths.ROSTER.exists():
        return
    with fence.guarded():
        behind, is_unsure = fence.read()[1], fence.UNSURE.exists()
        doors = {name: roster.door_subject(name) for name in front_door.door_names()}
        for name, subject in doors.items():
            _close(name, front_door.door_unit(name), is_closed=is_unsure or subject in behind)
        _close(paths.GATEWAY.name, gateway.HAPROXY_UNIT, is_closed=is_unsure or roster.GATEWAY in behind)
        _drain(releases.replica_names() if is_unsure or paths.UPGRADE.exists() else behind)


def _close(name: str, unit: str, *, is_closed: bool) -> None:
    flag = fence.flag(name)
    if is_closed and not flag.exists():
        flag.parent.mkdir(parents=True, exist_ok=True)
        flag.touch()
        # At a boot, stopping a unit that has yet to start would also cancel what waits for it.
        if systemd.state(unit)["active"]:
            attempt(["systemctl", "stop", "--no-block", unit])
    elif flag.exists() and not is_closed:
        flag.unlink()
        if systemd.is_enabled(unit):
            attempt(["systemctl", "start", "--no-block", unit])


def _drain(replicas: Collection[str]) -> None:
    for name in releases.replica_names():
        request, flag = paths.SERVICES / name / DRAIN_REQUEST, releases.fence_flag(name)
        with contextlib.suppress(FileNotFoundError):
            if name in replicas:
                flag.touch()
                request.touch()
            else:
                flag.unlink()
                request.unlink()


def forget(changes: Changes) -> None:
    changes.remove(paths.ROSTER)
    changes.remove(fence.FOLDER)
