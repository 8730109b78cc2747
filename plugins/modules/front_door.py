#!/usr/bin/python
# Copyright: Rackrail contributors
# GNU General Public License v3.0+ (see LICENSE or https://www.gnu.org/licenses/gpl-3.0.txt)

from __future__ import annotations

DOCUMENTATION = r"""
module: front_door
short_description: "Internal: Put HAProxy in front of a service's engines"
description:
  - Passes only the inference API, with the key in C(/var/lib/rackrail/doors/SERVICE/api.key) or one of O(secrets).
  - A relay refuses the requests by which one client could harm another. It needs C(/usr/bin/python3).
  - For prefill and decode, it first installs vllm-router.
  - HAProxy checks a configuration before it replaces the old one, and a reload drops no request.
author: Rackrail contributors (!UNKNOWN)
extends_documentation_fragment: [rackrail.vllm.attributes, rackrail.vllm.internal]
options:
  service:
    description: The service's name.
    type: str
    required: true
  state:
    description: What should be true on this node.
    type: str
    default: open
    choices:
      open: The door runs here.
      known: The door runs elsewhere, and this node has what it takes to verify it.
      absent: Nothing of the door is left.
  port:
    description: The port to which clients connect.
    type: int
  engine:
    description: The engine's IPv4 address and port, as in V(192.168.50.2:20000). Of several, the least busy is asked.
    type: list
    elements: str
  keyed:
    description: Whether requests need a key.
    type: bool
    default: true
  sequence_limit:
    description: The most answers that one request may ask for. By default the plan's, or 256.
    type: int
  prompt_logprobs_limit:
    description: The most tokens in a prompt whose log-probabilities are given. By default the plan's, or 2048.
    type: int
  schema_limit:
    description: Bounds a request's schemas, as the service key does. By default the plan's, or 1000.
    type: int
  media_domains:
    description: The hosts from which the engine may fetch a request's media, or V(*). By default the plan's, or none.
    type: list
    elements: str
  planned:
    description: The rest of the door, from M(rackrail.vllm.plan).
    type: dict
    default: {}
  pip_index:
    description: The index from which to install vllm-router, which a door with a prefill pool needs.
    type: str
  secrets:
    description: JSON with more C(keys), and for TLS a C(certificate) and its C(key). By default, the node's.
    type: json
"""

EXAMPLES = "# fmt: text (for an example, see roles/front_door/tasks/main.yml)"

import json
import re
from typing import cast

from ..module_utils.base.changes import Changes, Params, run_module
from ..module_utils.base.names import checked_name
from ..module_utils.base.system import NodeError
from ..module_utils.contracts.door import BODY_LIMIT, Secrets, completed
from ..module_utils.door import front_door, router
from ..module_utils.software import venvs


def configure(params: Params, changes: Changes) -> None:
    service = checked_name(params["service"])
    if params["state"] == "absent":
        front_door.remove(changes, service)
        return
    if not params["port"]:
        raise NodeError("A front door needs a port.")
    for engine in params["engine"] or [""]:
        if not re.fullmatch(r"[0-9.]+:[0-9]+", engine):
            raise NodeError(f"{engine!r} is not an address and a port. Write it like 192.168.50.2:20000.")
    secrets = front_door.read_secrets(service)
    if params["secrets"]:
        secrets = cast(Secrets, {"keys": [], "certificate": "", "key": "", **json.loads(params["secrets"])})
    given = {"hosts": [], "prefill": [], "supervised": False, "body_limit": BODY_LIMIT, "router": None}
    given |= {**params["planned"], "port": params["port"], "engines": params["engine"], "keyed": params["keyed"]}
    door = completed({**given, "tls": bool(secrets["certificate"])})
    if params["sequence_limit"] is not None:
        if params["sequence_limit"] < 1:
            raise NodeError("A sequence_limit below 1 would refuse every request. Leave it out, or raise it.")
        door["limits"]["sequences"] = params["sequence_limit"]
    if params["schema_limit"] is not None:
        if params["schema_limit"] < 1:
            raise NodeError("A schema_limit below 1 would refuse every schema. Leave it out, or raise it.")
        door["limits"]["schema_properties"] = params["schema_limit"]
    if params["prompt_logprobs_limit"] is not None:
        door["limits"]["scored_tokens"] = params["prompt_logprobs_limit"]
    if params["media_domains"] is not None:
        door["limits"]["media_domains"] = sorted({domain.lower() for domain in params["media_domains"]})
    if door["prefill"] and params["state"] == "open":
        venvs.install(changes, str(router.VENV), [f"vllm-router=={router.VERSION}"], params["pip_index"])
    front_door.configure(
        changes, service, door, secrets, runs_here=params["state"] == "open", catches_up=bool(params["secrets"])
    )


def main() -> None:
    options = {
        "service": {"type": "str", "required": True},
        "state": {"type": "str", "default": "open", "choices": ["open", "known", "absent"]},
        "port": {"type": "int"},
        "engine": {"type": "list", "elements": "str"},
        "keyed": {"type": "bool", "default": True},
        "sequence_limit": {"type": "int"},
        "prompt_logprobs_limit": {"type": "int"},
        "schema_limit": {"type": "int"},
        "media_domains": {"type": "list", "elements": "str"},
        "planned": {"type": "dict", "default": {}},
        "pip_index": {"type": "str", "no_log": True},
        "secrets": {"type": "json", "no_log": True},
    }
    run_module(options, configure)


if __name__ == "__main__":
    main()
