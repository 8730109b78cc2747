"""Which hosts are rebooted, and in what order."""

from collections.abc import Mapping
from dataclasses import replace
from typing import TypedDict

from ..base.addressing import natural_order
from ..base.problems import Problem, Refusal


class Need(TypedDict):
    reasons: list[str]
    allowed: bool
    is_controller: bool
    batch: int


def batches(needs: Mapping[str, Need]) -> list[list[str]]:
    hosts = [host for host, need in needs.items() if need["reasons"] and need["allowed"] and not need["is_controller"]]
    hosts.sort(key=natural_order)
    size = min((needs[host]["batch"] for host in hosts), default=1)
    return [hosts[start : start + size] for start in range(0, len(hosts), size)]


def require_none_left(needs: Mapping[str, Need]) -> None:
    """After the batches. Every host is named, since someone must reboot each."""
    hosts_of: dict[Problem, list[str]] = {}
    for host in sorted((host for host, need in needs.items() if need["reasons"]), key=natural_order):
        need = needs[host]
        if need["is_controller"]:
            fix = "This run is controlled from it, so reboot it yourself and run again."
        elif need["allowed"]:
            fix = "It has just been rebooted, to no effect. Look at its boot entry and initramfs, or cycle its power."
        else:
            fix = "Reboot and run again, or set rackrail_reboot: true."
        what = f"a reboot is needed: {'; '.join(need['reasons'])}"
        hosts_of.setdefault(Problem(what, fix, bad_input=False), []).append(host)
    if hosts_of:
        raise Refusal(*(replace(problem, host=", ".join(hosts)) for problem, hosts in hosts_of.items()))
