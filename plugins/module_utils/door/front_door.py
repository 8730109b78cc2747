"""A service's front door on one node: its record and keys everywhere, and its programs where it runs."""

from __future__ import annotations

import hashlib
import inspect
from pathlib import Path
from typing import NamedTuple, TypedDict

from ..base import fence, history, paths, systemd
from ..base.changes import Changes
from ..base.names import SERVICE_NAME
from ..base.system import NodeError, digest, read_record, read_stored, read_text, record_text
from ..contracts.door import Door, Secrets, completed, has_relay
from ..contracts.roster import door_edition, door_subject
from . import bundle, haproxy_parts, router, router_controller

_FOLDER = paths.CONFIG / "front-door"
# Its unit has this name in it, and a changed unit restarts every router.
_ROUTER_CONTROLLER = _FOLDER / "keeper.py"
_DOOR_SERVICE = haproxy_parts.service_text(_FOLDER / "%i.cfg", "rackrail-door-%i")
_RELAY_SERVICE = f"""\
ExecStart=/usr/bin/python3 -IB {bundle.relay_folder("%i", _FOLDER)}
ExecReload=/bin/kill -HUP $MAINPID
SyslogIdentifier=rackrail-relay-%i
Restart=always
RestartSec=200ms
OOMPolicy=continue
LimitNOFILE=65536
LimitCORE=0
DynamicUser=yes
CapabilityBoundingSet=
ProtectHome=yes
RestrictAddressFamilies=AF_INET AF_UNIX
IPAddressDeny=any
IPAddressAllow=localhost"""
_ROUTER_SERVICE = f"""\
ExecStart=/usr/bin/python3 -I {_ROUTER_CONTROLLER} {_FOLDER}/%i.router.json
SyslogIdentifier=rackrail-router-%i
DynamicUser=yes
Restart=always
RestartSec=2
TimeoutStopSec=10
LimitNOFILE=65536"""
_ONLINE = ("After=network-online.target", "Wants=network-online.target")
_UNIT_TEXTS = {
    "rackrail-door@.service": systemd.unit_text(
        "Front door of vLLM service %i", _DOOR_SERVICE, *_ONLINE, *fence.unit_lines("%i")
    ),
    "rackrail-relay@.service": systemd.unit_text("Relay in the front door of vLLM service %i", _RELAY_SERVICE),
    "rackrail-router@.service": systemd.unit_text("Router of vLLM service %i", _ROUTER_SERVICE),
}


class DoorState(TypedDict):
    """`is_current`: the files and units are what `door` calls for. The keys and `secrets` are digests."""

    door: Door | None
    runs_here: bool
    is_open: bool
    is_current: bool
    has_router: bool
    key: str | None
    other_keys: str
    each_key: list[str]
    certificate: str
    secrets: str | None


class _Record(TypedDict):
    """door.json. An older `door` lacks keys, which `completed` adds."""

    door: Door
    runs_here: bool


class _File(NamedTuple):
    text: str | None
    is_secret: bool = False


def door_unit(service: str) -> str:
    return f"rackrail-door@{service}.service"


def relay_unit(service: str) -> str:
    return f"rackrail-relay@{service}.service"


def router_unit(service: str) -> str:
    return f"rackrail-router@{service}.service"


def door_names() -> list[str]:
    return sorted(path.name for path in paths.DOORS.glob("*") if SERVICE_NAME.fullmatch(path.name))


def read_key(service: str) -> str:
    return (read_text(paths.DOORS / service / paths.API_KEY) or "").strip()


def read_secrets(service: str) -> Secrets:
    record = read_record(paths.DOORS / service / "secrets.json") or {}
    return {"keys": record.get("keys", []), "certificate": record.get("certificate", ""), "key": record.get("key", "")}


def read_description(service: str) -> Door | None:
    record = read_stored(paths.DOORS / service / "door.json", _Record)
    return completed(record["door"]) if record else None


def read_door(service: str) -> DoorState:
    record = read_stored(paths.DOORS / service / "door.json", _Record)
    secrets, key = read_secrets(service), read_key(service)
    door, runs_here = (completed(record["door"]), record["runs_here"]) if record else (None, False)
    here = door if runs_here else None
    states = {unit: systemd.state(unit) for unit in _units(service, here)}
    files = _files(service, here, secrets) | _shared_files(here)
    return {
        "door": door,
        "runs_here": runs_here,
        "is_open": states[door_unit(service)]["active"],
        "is_current": (not record or record["door"] == door)
        and all(read_text(path) == file.text for path, file in files.items())
        and all(states[unit]["active"] == states[unit]["enabled"] == on for unit, on in _units(service, here).items()),
        "has_router": router.is_installed(),
        "key": digest(key) if key else None,
        "other_keys": digest(secrets["keys"]),
        "each_key": [digest(one) for one in (key, *secrets["keys"]) if one],
        "certificate": secrets["certificate"],
        "secrets": digest(secrets) if record else None,
    }


def read_editions(service: str) -> list[str] | None:
    """None unless it runs here. It has none if a run was cut off before HAProxy had the keys that are stored."""
    if not (_FOLDER / f"{service}.cfg").exists():
        return None
    door, secrets, key = read_description(service), read_secrets(service), read_key(service)
    if not door or (door["keyed"] and read_text(_FOLDER / f"{service}.digests") != _hashes(key, secrets)):
        return []
    face = {"keyed": door["keyed"], "tls": door["tls"]}
    return [door_edition(first, digest(secrets["keys"]), **face) for first in (digest(key), None)]


def _hashes(key: str, secrets: Secrets) -> str:
    """HAProxy is given the keys' hashes, never the keys."""
    return "".join(hashlib.sha256(one.encode()).hexdigest() + "\n" for one in (key, *secrets["keys"]) if one)


def _units(service: str, door: Door | None) -> dict[str, bool]:
    """Whether each is to run, in the order in which they start."""
    return {
        router_unit(service): bool(door and door["router"]),
        relay_unit(service): bool(door and has_relay(door)),
        door_unit(service): bool(door),
    }


def _files(service: str, door: Door | None, secrets: Secrets) -> dict[Path, _File]:
    """The service's files. One whose text is None must be absent."""
    digests, pem, of_router = (_FOLDER / f"{service}.{end}" for end in ("digests", "pem", "router.json"))
    others = (_FOLDER / f"{service}.cfg", _FOLDER / f"{service}.states")
    files = dict.fromkeys((digests, pem, of_router, *others), _File(None))
    if door:
        files |= {path: _File(text) for path, text in bundle.files(service, door, _FOLDER).items()}
    if door and door["keyed"]:
        files[digests] = _File(_hashes(read_key(service), secrets), True)
    if door and door["tls"]:
        files[pem] = _File(f"{secrets['certificate'].strip()}\n{secrets['key'].strip()}\n", True)
    if door and door["router"]:
        files[of_router] = _File(record_text(router.router_settings(service, door)))
    return files


def _shared_files(door: Door | None) -> dict[Path, _File]:
    units = {paths.UNITS / name: _File(text) for name, text in _UNIT_TEXTS.items()}
    return {**units, _ROUTER_CONTROLLER: _File(inspect.getsource(router_controller))} if door else {}


def configure(
    changes: Changes, service: str, door: Door, secrets: Secrets, *, runs_here: bool, catches_up: bool = False
) -> None:
    """A door that is behind stays closed, unless this call `catches_up` by giving it the inventory's keys."""
    if door["keyed"] and not read_key(service) and not changes.check_mode:
        raise NodeError(f"There is no key in {paths.DOORS / service / paths.API_KEY}. Run the secret role first.")
    here, record = door if runs_here else None, paths.DOORS / service / "door.json"
    files = _files(service, here, secrets)
    if here and not changes.check_mode:
        haproxy_parts.check(_FOLDER, {path: file.text or "" for path, file in files.items()})
    changed = [path for path, file in files.items() if not record.exists() or read_text(path) != file.text]
    news = _news(service, door, changed) if here else None
    # The record comes last, so a run that ends before the reloads is not taken to be complete.
    if changed and not changes.check_mode:
        record.unlink(missing_ok=True)
    changes.make_folder(record.parent, 0o700)
    changes.write(record.with_name("secrets.json"), record_text(secrets), 0o600, secret=True)
    for path, file in files.items():
        if file.text is not None:
            # A program's source would fill the diff.
            is_hidden = file.is_secret or path.suffix == ".py"
            changes.write(path, file.text, 0o600 if file.is_secret else 0o644, secret=is_hidden)
    if catches_up:
        fence.lift(changes, door_subject(service), fence.flag(service))
    if here:
        _open(changes, service, here, changed)
    if news:
        history.note(changes, "door", service, news)
    if here and not here["router"]:
        _retire_router(changes, service)
    for unit in reversed([unit for unit, on in _units(service, here).items() if not on]):
        systemd.shut_down(changes, unit)
    for path in (path for path, file in files.items() if file.text is None):
        changes.remove(path)
    if not (here and has_relay(here)):
        changes.remove(bundle.relay_folder(service, _FOLDER))
    changes.write(record, record_text({"door": door, "runs_here": runs_here}), 0o600)


def _news(service: str, door: Door, changed: list[Path]) -> str | None:
    """What its clients will notice, for the history."""
    had, suffixes = read_description(service), {path.suffix for path in changed}
    if not (had and (_FOLDER / f"{service}.cfg").exists()):
        return f"opened on port {door['port']}"
    parts = {"keys": ".digests" in suffixes, "certificate": ".pem" in suffixes, "port": had["port"] != door["port"]}
    parts["limits"] = (had["limits"], had["body_limit"]) != (door["limits"], door["body_limit"])
    names = [name for name, differs in parts.items() if differs]
    return f"new {', '.join(names)}" if names else None


def _open(changes: Changes, service: str, door: Door, changed: list[Path]) -> None:
    haproxy_parts.allow_any_port(changes)
    for name, text in _UNIT_TEXTS.items():
        systemd.add(changes, name, text)
    changes.write(_ROUTER_CONTROLLER, inspect.getsource(router_controller), 0o644, secret=True)
    relay = bundle.relay_folder(service, _FOLDER)
    is_stale = {
        relay_unit(service): any(relay in path.parents for path in changed),
        door_unit(service): any(relay not in path.parents for path in changed),
    }
    # Neither the relay nor the router is root, whatever root's umask.
    if is_stale[relay_unit(service)]:
        changes.run("chmod", "a+rx", str(paths.CONFIG), str(_FOLDER))
        changes.run("chmod", "--recursive", "a+rX", str(relay))
    if door["router"] and not systemd.state(router_unit(service))["active"]:
        changes.run("chmod", "a+rx", str(paths.CONFIG), str(_FOLDER), str(router.VENV.parent))
        changes.run("chmod", "--recursive", "a+rX", str(router.VENV))
    for unit in (unit for unit, on in _units(service, door).items() if on):
        if is_stale.get(unit) and systemd.state(unit)["active"]:
            # The old workers finish their streams.
            changes.run("systemctl", "reload-or-restart", unit)
        systemd.start(changes, unit)
        systemd.enable(changes, unit)


def _retire_router(changes: Changes, service: str) -> None:
    """Its venv goes with the node's last router."""
    settings = _FOLDER / f"{service}.router.json"
    if not settings.exists():
        return
    if not changes.check_mode:
        router.await_streams(service)
    systemd.shut_down(changes, router_unit(service))
    if list(_FOLDER.glob("*.router.json")) == [settings]:
        changes.remove(router.VENV)


def close(changes: Changes, service: str) -> None:
    for unit in reversed(_units(service, None)):
        systemd.shut_down(changes, unit)


def remove(changes: Changes, service: str) -> None:
    """The units go with the node's last door."""
    close(changes, service)
    for path in _files(service, None, read_secrets(service)):
        changes.remove(path)
    changes.remove(bundle.relay_folder(service, _FOLDER))
    if changes.remove(paths.DOORS / service) and set(door_names()) <= {service}:
        for path in (*(paths.UNITS / name for name in _UNIT_TEXTS), _ROUTER_CONTROLLER):
            changes.remove(path)
