"""Backend NICs, with a change that undoes itself unless the controller comes back."""

from __future__ import annotations

import shlex
import shutil
from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import TypedDict

from ..base import paths, systemd
from ..base.changes import Changes
from ..base.system import NodeError, attempt, is_installed, output, read_text, tries
from ..contracts.rail import Rail, Spares
from . import first_links, spare_addresses
from .links import SPARE_ADDRESSES, Link, read_links, read_spare_addresses
from .netplan import Netplan
from .network_manager import NetworkManager

NO_MANAGER = "rails are configured through netplan or a running NetworkManager, and this node has neither"
_MANAGERS: dict[str, Netplan | NetworkManager] = {"netplan": Netplan(), "NetworkManager": NetworkManager()}
_UNDO = paths.RUNTIME / "rails-undo"
_UNDO_UNIT = "rackrail-rails-undo"
# Whoever deletes this file decides: the timer to undo the change, or the controller to keep it.
_UNDECIDED = _UNDO / "undecided"
_READ_BACK_SECONDS, _RELEASE_SECONDS = 20, 120


class Saved(TypedDict):
    """What configures the node's NICs, and the files that Rackrail has given it."""

    manager: str | None
    files: dict[str, str]


def read_saved() -> Saved:
    if is_installed("netplan"):
        manager = "netplan"
    elif systemd.state("NetworkManager.service")["active"]:
        manager = "NetworkManager"
    else:
        return {"manager": None, "files": {}}
    folder, pattern = _MANAGERS[manager].saved
    return {"manager": manager, "files": {str(path): read_text(path) or "" for path in folder.glob(pattern)}}


def files_for(manager: str | None, rails: Sequence[Rail]) -> dict[str, str]:
    return _MANAGERS[manager].files(rails) if manager else {}


def interfaces_in(saved: Saved) -> list[str]:
    """The NICs that an earlier run configured, in rail order."""
    return _MANAGERS[saved["manager"]].interfaces_in(saved["files"]) if saved["manager"] else []


def differences(rails: Sequence[Rail], links: Mapping[str, Link]) -> dict[str, str]:
    """What each rail's link has, where that is not what it should have."""
    found = {}
    for rail in rails:
        link = links.get(rail["interface"])
        if link is None:
            found[rail["interface"]] = "no such NIC"
        elif (now := _describe(link["up"], link["addresses"], link["mtu"], link["gateway"])) != _goal(rail):
            found[rail["interface"]] = now
    return found


def _describe(up: bool, addresses: Sequence[str], mtu: int, gateway: str | None) -> str:
    routed = f", routed by {gateway}" if gateway else ""
    return f"{'up' if up else 'down'}, {' '.join(addresses) or 'no address'}, MTU {mtu}{routed}"


def _goal(rail: Rail) -> str:
    return _describe(True, [rail["address"]], rail["mtu"], rail.get("gateway"))


def _manager_of(saved: Saved) -> Netplan | NetworkManager:
    if saved["manager"] is None:
        raise NodeError(f"The {NO_MANAGER}. Install one of them.")
    return _MANAGERS[saved["manager"]]


def try_out(changes: Changes, rails: Sequence[Rail], revert_after: int, spares: Spares) -> bool:
    """Configure the running links only, so that a reboot also undoes it. Return whether `keep` must follow."""
    undo(changes)
    links, saved = read_links(), read_saved()
    missing = [rail["interface"] for rail in rails if rail["interface"] not in links]
    if missing:
        raise NodeError(f"There is no NIC named {', '.join(missing)}. This node has: {', '.join(links)}.")
    wrong, wanted = differences(rails, links), files_for(saved["manager"], rails)
    if saved["files"] == wanted and not wrong and (saved["manager"] or not rails):
        return False
    manager = _manager_of(saved)
    for path in sorted({*saved["files"], *wanted}):
        if saved["files"].get(path) != wanted.get(path):
            changes.note(path, saved["files"].get(path, ""), wanted.get(path, ""))
    for rail in rails:
        if rail["interface"] in wrong:
            changes.note(rail["interface"], wrong[rail["interface"]] + "\n", _goal(rail) + "\n")
    if changes.check_mode:
        return False

    released = set(interfaces_in(saved)) - {rail["interface"] for rail in rails}
    touched = sorted((set(wrong) | released) & set(links))
    first_links.remember({name: links[name] for name in touched if name not in interfaces_in(saved)})
    _arm_undo(manager, {name: links[name] for name in touched}, revert_after)
    try:
        with spare_addresses.kept(changes, rails, spares):
            manager.activate(rails, touched)
            _read_back(rails, manager.hint)
    except NodeError:
        undo(changes)
        raise
    return True


def keep(changes: Changes, rails: Sequence[Rail]) -> None:
    """The controller is back: call off the undo, and make the change last."""
    try:
        _UNDECIDED.unlink()
    except FileNotFoundError:
        raise NodeError(
            "The rails were put back before the controller reconnected. Check that no rail or rail subnet carries "
            "SSH. If none does, raise rackrail_rail_revert_after."
        ) from None
    attempt(["systemctl", "stop", f"{_UNDO_UNIT}.timer"])
    shutil.rmtree(_UNDO)
    saved = read_saved()
    manager = _manager_of(saved)
    wanted = manager.files(rails)
    for path, text in wanted.items():
        changes.write(Path(path), text, 0o600)
    for path in saved["files"].keys() - wanted.keys():
        changes.remove(Path(path))
    manager.settle(changes, rails)


def release(changes: Changes) -> None:
    """Give every rail back as it was found."""
    links = read_links()
    taken = {name: links[name] for name in interfaces_in(read_saved()) if name in links}
    if try_out(changes, [], _RELEASE_SECONDS, {}):
        keep(changes, [])
    first_links.restore(changes, taken)


def _read_back(rails: Sequence[Rail], hint: str) -> None:
    for __ in tries(_READ_BACK_SECONDS, 0.2):
        if not (wrong := differences(rails, read_links())):
            return
    found = "; ".join(f"{name} is {state}" for name, state in wrong.items())
    raise NodeError(f"The rails did not take their settings, and were put back: {found}. {hint}")


def _arm_undo(manager: Netplan | NetworkManager, before: Mapping[str, Link], seconds: int) -> None:
    folder, pattern = manager.running
    commands = manager.undo_commands(list(before))
    # The manager restores only what its files describe, not the MTU or what someone added by hand.
    for name, link in before.items():
        commands.append(["ip", "link", "set", "dev", name, "mtu", str(link["mtu"]), "up" if link["up"] else "down"])
        if not link["addresses"]:
            commands.append(["ip", "-4", "address", "flush", "dev", name])
        commands += [["ip", "address", "add", address, "dev", name] for address in link["addresses"]]
        for route in output(["ip", "-4", "route", "show", "dev", name]).splitlines():
            commands.append(["ip", "route", "add", *route.replace(" linkdown", "").split(), "dev", name])
    for name, spares in read_spare_addresses().items():
        commands += [["ip", "address", "add", address, "dev", name] for address in spares]
    (_UNDO / "files").mkdir(parents=True)
    if SPARE_ADDRESSES.exists():
        shutil.copy2(SPARE_ADDRESSES, _UNDO)
    commands += [["rm", "-f", str(SPARE_ADDRESSES)], ["cp", str(_UNDO / SPARE_ADDRESSES.name), str(SPARE_ADDRESSES)]]
    for path in folder.glob(pattern):
        shutil.copy2(path, _UNDO / "files")
    script = [f"rm -f {folder}/{pattern}", f"cp -p {_UNDO}/files/* {folder}/", *map(shlex.join, commands)]
    (_UNDO / "undo.sh").write_text("\n".join([*script, f"rm -rf {_UNDO}"]) + "\n")
    timer = [f"--unit={_UNDO_UNIT}", f"--on-active={seconds}", "--timer-property=AccuracySec=1s", "--collect"]
    _UNDECIDED.touch()
    output(["systemd-run", *timer, "/bin/sh", "-c", f"rm {_UNDECIDED} && . {_UNDO}/undo.sh"])


def undo(changes: Changes) -> None:
    if _UNDO.exists() and not changes.check_mode:
        attempt(["systemctl", "stop", f"{_UNDO_UNIT}.timer", f"{_UNDO_UNIT}.service"])
        attempt(["/bin/sh", str(_UNDO / "undo.sh")])
        shutil.rmtree(_UNDO, ignore_errors=True)
