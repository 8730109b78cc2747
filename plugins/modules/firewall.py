#!/usr/bin/python
# Copyright: Rackrail contributors
# GNU General Public License v3.0+ (see LICENSE or https://www.gnu.org/licenses/gpl-3.0.txt)

from __future__ import annotations

DOCUMENTATION = r"""
module: firewall
short_description: Close ports to all but cluster members, and open ufw or firewalld to them
version_added: 0.1.0
description:
  - Keeps the nftables table C(inet rackrail), loaded at boot. Other tables stay as they are.
  - Closed ports from 1024 up, outside the ephemeral range, also get no route to strangers, by routing table 27245.
  - The ports on which sshd listens, and the one that this connection uses, always stay open.
  - Opens an active ufw or firewalld to O(members) and at O(doors), and withdraws its earlier openings for others.
    It never installs, enables or reloads either, and their explicit refusals still hold.
author: Rackrail contributors (!UNKNOWN)
extends_documentation_fragment: rackrail.vllm.attributes
options:
  members:
    description: IPv4 addresses that may connect to any port.
    type: list
    elements: str
    default: []
  closed:
    description: Ranges of TCP ports, each a list of the first and the last. With none, the table is removed.
    type: list
    elements: list
    default: []
  open:
    description: TCP ports within O(closed) that the table leaves open.
    type: list
    elements: int
    default: []
  doors:
    description: TCP ports to open to everyone in ufw or firewalld.
    type: list
    elements: int
    default: []
  site:
    description: Whether to manage openings in ufw and firewalld. With V(false), both stay as they are.
    type: bool
    default: true
"""

EXAMPLES = r"""
- name: Close Ray's ports
  rackrail.vllm.firewall:
    members: [192.168.50.2, 192.168.50.3]
    closed: [[6379, 6379], [10001, 19999]]
    doors: [8000]
"""


from ..module_utils.base.changes import Changes, Params, run_module
from ..module_utils.base.system import NodeError
from ..module_utils.firewall import nftables, site_firewalls
from ..module_utils.network.links import read_network


def configure(params: Params, changes: Changes) -> None:
    open_ports = [22, *read_network()["ssh_ports"], *params["open"]]
    try:
        rules = nftables.rules_of(params["members"], (map(int, ports) for ports in params["closed"]), open_ports)
    except ValueError as error:
        raise NodeError(f"Members are IPv4 addresses, and a closed range is [first, last]: {error}") from error
    if wrong := [port for port in params["doors"] if not 0 < port < 65536]:
        raise NodeError(f"A door is a TCP port, from 1 to 65535: {wrong}")
    if rules["closed"]:
        nftables.apply(changes, rules)
    else:
        nftables.remove_table(changes)
    if params["site"]:
        site_firewalls.apply(changes, rules["members"], params["doors"])


def main() -> None:
    elements = {"members": "str", "closed": "list", "open": "int", "doors": "int"}
    lists = {name: {"type": "list", "elements": kind, "default": []} for name, kind in elements.items()}
    run_module({**lists, "site": {"type": "bool", "default": True}}, configure)


if __name__ == "__main__":
    main()
