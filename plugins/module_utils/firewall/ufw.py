"""Allow rules in ufw: a chain of our own, declared at the end of after.rules.

`ufw allow` takes one address a call and replaces a rule that differs only in its action or comment, and `ufw delete`
reloads the user's chains. Our chain is replaced in one step, and comes after the user's rules, so a `ufw deny` holds.
"""

from __future__ import annotations

import re
from collections.abc import Sequence
from pathlib import Path

from ..base.changes import Changes
from ..base.marked_block import framed, joined, split
from ..base.system import FORMAT, NodeError, is_installed, output, read_text
from ..contracts import roster
from .allow_rules import RuleStore, lines

SETTINGS = Path("/etc/ufw/ufw.conf")
AFTER_RULES = Path("/etc/ufw/after.rules")
CHAIN = "rackrail-input"
_JUMP = f"ufw-after-input -j {CHAIN}"
_ENABLED = re.compile(r"""^ENABLED=["']?yes""", re.MULTILINE | re.IGNORECASE)
_BEGIN, _END = "# BEGIN Rackrail", "# END Rackrail"
_BEGIN_LINE = rf"{_BEGIN}, format (\d+)"


def rules_for(networks: Sequence[str], ports: Sequence[int]) -> list[str]:
    """Written as `iptables --list-rules` prints them."""
    matches = [*(f"-s {network}" for network in networks), *(f"-p tcp -m tcp --dport {port}" for port in ports)]
    watchdogs = f"-p udp -m udp --dport {roster.PORT}"
    return [f"-A {_JUMP}", *(f"-A {CHAIN} {match} -j ACCEPT" for match in (*matches, watchdogs))] if matches else []


def read() -> list[RuleStore]:
    saved = saved_rules(read_text(AFTER_RULES) or "")
    if not (saved or _ENABLED.search(read_text(SETTINGS) or "")):
        return []
    listed = output(["iptables", "--wait", "--list-rules"]) if is_installed("iptables") else ""
    return places_of(listed, saved)


def places_of(listed: str, saved: list[str]) -> list[RuleStore]:
    rules = listed.splitlines()
    # This is `ufw status`'s own test.
    active = "-N ufw-user-input" in rules
    running = [rule for rule in rules if rule == f"-A {_JUMP}" or rule.startswith(f"-A {CHAIN} ")]
    # The kernel comes first: what it refuses never reaches the file, where it would keep ufw from starting.
    return [
        {"zone": "", "saved": False, "filters": active, "ours": running},
        {"zone": "", "saved": True, "filters": active, "ours": saved},
    ]


def change(changes: Changes, place: RuleStore, rules: Sequence[str]) -> None:
    if place["saved"]:
        changes.write(AFTER_RULES, with_rules(read_text(AFTER_RULES) or "", rules))
        return
    changes.note("ufw, running", lines(place["ours"]), lines(rules))
    if not changes.check_mode:
        output(["iptables-restore", "--wait", "--noflush"], stdin=transaction(place["ours"], rules))


def transaction(running: Sequence[str], rules: Sequence[str]) -> str:
    """Input for `iptables-restore --noflush`, where declaring a chain empties that chain alone."""
    unhook = [f"-D {_JUMP}"] * running.count(f"-A {_JUMP}")
    # The jump goes first in its chain, where ufw's own rules drop some ports whoever sends to them.
    load = [f"-I {_JUMP}" if rule == f"-A {_JUMP}" else rule for rule in rules]
    return lines(["*filter", f":{CHAIN} - [0:0]", *unhook, *(load or [f"-X {CHAIN}"]), "COMMIT"])


def saved_rules(text: str) -> list[str]:
    __, block, __ = _split(text)
    rules = [f"-A {line[3:]}" for line in block.splitlines() if line.startswith(("-A ", "-I "))]
    return rules if block == _block(rules) else [*rules, "(edited by hand)"]


def with_rules(text: str, rules: Sequence[str]) -> str:
    before, __, after = _split(text)
    return joined(before, _block(rules), after)


def _block(rules: Sequence[str]) -> str:
    return framed(transaction([], rules).splitlines(), f"{_BEGIN}, format {FORMAT}", _END) if rules else ""


def _split(text: str) -> tuple[str, str, str]:
    before, block, after = split(text, _BEGIN_LINE, _END)
    found = re.match(_BEGIN_LINE, block)
    if not text.count(_BEGIN) == text.count(_END) == (1 if found else 0):
        raise NodeError(f"Rackrail's block in {AFTER_RULES} is damaged. Delete it, from '{_BEGIN}' to '{_END}'.")
    if found and int(found[1]) > FORMAT:
        raise NodeError(f"Rackrail's block in {AFTER_RULES} has format {found[1]}. Upgrade Rackrail.")
    return before, block, after
