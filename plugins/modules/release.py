#!/usr/bin/python
# Copyright: Rackrail contributors
# GNU General Public License v3.0+ (see LICENSE or https://www.gnu.org/licenses/gpl-3.0.txt)

from __future__ import annotations

DOCUMENTATION = r"""
module: release
short_description: "Internal: Move a replica through its life on one node"
description:
  - A release is a numbered folder that holds one node's argv, environment, engine and model.
author: Rackrail contributors (!UNKNOWN)
extends_documentation_fragment: [rackrail.vllm.attributes, rackrail.vllm.internal]
options:
  steps:
    description: They are taken in order. If the run that has the node's lock ends meanwhile, the rest are left out.
    type: list
    elements: dict
    required: true
    suboptions:
      service: {description: The replica's name. A service's first has the service's., type: str, required: true}
      state:
        description: The step to take.
        type: str
        required: true
        choices:
          staged: Write release C(number) from O(spec), beside the one that runs.
          recorded: Write the C(record) of release C(number). Its supervisor starts it on no other files.
          briefed: Store C(brief) with release C(number). With none, the release gets no deep proof.
          localized: Copy the weights of release C(number) to the folder that its O(spec.local_copy) names.
          prefetched: Read the weights of release C(number) into the page cache, if they fit.
          watched: Run the node's watchdog, which finishes an update that is cut off.
          covered: Require, of each service in C(cover), a replica that takes requests.
          pending: Leave C(update) for the watchdog, in case the run ends halfway. With none, cancel that.
          drained: On its head, send it no more requests, wait up to C(timeout) for those under way, and halt.
          emptied: The same for all of a service's replicas at once, each within its own C(drain_timeout).
          halted: Stop the engine and its supervisor, for a restart.
          started: Make release C(number) the current one, and start it.
          accepted: Record that release C(number) has passed C(probe). It then gets requests, and starts at boot.
          stopped: Close the service's front door, and halt its replicas on this node until the next deployment.
          left: Remove the replica from this node. Its model and engine stay.
          absent: Remove the door and every replica. With the node's last service, the watchdog and firewall go too.
      number: {description: The release's number., type: int}
      timeout: {description: Seconds to wait for V(drained). By default the replica's C(drain_timeout)., type: int}
      cover: {description: For each pool the supervisors whose replicas are to serve meanwhile., type: dict}
      update: {description: The C(trial) that the watchdog is to prove and its C(fallback)., type: dict}
      record: {description: The C(roots) of the release's files and each one's SHA-256 in C(files)., type: dict}
      probe: {description: How the release is verified and supervised., type: dict}
      brief: {description: The proof's terms and the user's questions as JSON., type: json}
  reference:
    description: For V(briefed), the last good release's proof in Base64, if another node or replica has stored it.
    type: str
  spec:
    description: This node's part of the release, from M(rackrail.vllm.plan). Any change to it restarts the replica.
    type: dict
    suboptions:
      engine: {description: The engine's name and fingerprint., type: dict, required: true}
      model: {description: The model's commit and fingerprint., type: dict}
      serve: {description: vLLM's command line., type: list, elements: str}
      ray: {description: Ray's command line and cluster., type: dict}
      env: {description: The engine's variables., type: dict, required: true}
      secret_env: {description: The digest of the secret ones., type: str}
      secret_args: {description: The placeholders in the commands., type: list, elements: str}
      container: {description: The image and Docker's options., type: dict}
      venv: {description: The folder of the engine's venv., type: str}
      group: {description: The replica's nodes and the paths to its head., type: dict, required: true}
      address: {description: This node's address., type: str, required: true}
      watch_port: {description: The supervisor's port., type: int, required: true}
      rails: {description: This node's rails., type: list, elements: dict, required: true}
      gpus: {description: The GPUs' indexes., type: list, elements: int, required: true}
      gpu_memory: {description: How much of their memory must be free., type: dict}
      needs: {description: Paths that must exist before a start., type: list, elements: str, required: true}
      firewall: {description: The file of the rules to load first., type: str, required: true}
      home: {description: The engine's home folder., type: str, required: true}
      home_files: {description: Files to write there., type: dict, required: true}
      local_copy: {description: The folder for local copies of shared weights., type: str}
  secret_env:
    description: The secret variables of O(spec), as JSON.
    type: json
"""

EXAMPLES = "# fmt: text (for an example, see roles/service/tasks/steps/release.yml)"

import base64
import json
from pathlib import Path

from ..module_utils.base import paths, run_lock
from ..module_utils.base.changes import Changes, Params, run_module
from ..module_utils.base.names import checked_name, service_of
from ..module_utils.base.system import NodeError, record_text
from ..module_utils.contracts.options import NULLABLE_IN_SPEC, SPEC, TEXT, as_given
from ..module_utils.door import front_door
from ..module_utils.engine.launcher import LOCAL_MODEL
from ..module_utils.firewall import nftables
from ..module_utils.gateway import files as gateway
from ..module_utils.models import page_cache
from ..module_utils.models.content import is_weights
from ..module_utils.models.release_files import RECORD, read_recorded
from ..module_utils.service import local_copies, releases, verification
from ..module_utils.watchdog import unit as watchdog


def take_steps(params: Params, changes: Changes) -> None:
    is_taken_over, diffs = run_lock.watch_for_takeover(), []
    for step in params["steps"]:
        if is_taken_over() and not changes.check_mode:
            raise NodeError("The run has lost its lock on this node. Run it again.")
        take_step({**params, **step}, changes)
        diffs += changes.diffs
        changes.diffs.clear()
    changes.diffs += diffs


def take_step(params: Params, changes: Changes) -> None:
    service, state = checked_name(params["service"]), params["state"]
    if state == "staged":
        spec = as_given(params["spec"], NULLABLE_IN_SPEC)
        releases.stage(changes, service, params["number"], spec, json.loads(params["secret_env"] or "{}"))
    elif state == "recorded":
        folder = paths.release_folder(service, params["number"])
        changes.write(folder / RECORD, record_text(params["record"]), 0o600, secret=True)
    elif state == "briefed":
        brief = json.loads(params["brief"] or "null")
        if brief and params["reference"]:
            brief["reference"] = json.loads(base64.b64decode(params["reference"]))
        releases.write_brief(changes, service, params["number"], brief)
    elif state == "localized":
        localize(changes, service, params["number"])
    elif state == "prefetched":
        prefetch(service, params["number"])
    elif state == "watched":
        watchdog.install(changes)
    elif state == "covered":
        require_cover(service, params["cover"])
    elif state == "pending" and params["update"]:
        releases.begin_update(changes, service, params["update"])
    elif state == "pending":
        releases.end_update(changes, service)
    elif state == "started":
        releases.start(changes, service, params["number"])
    elif state == "accepted":
        releases.accept(changes, service, params["number"], params["probe"])
    elif state == "drained":
        releases.drain(changes, {service: params["timeout"]})
    elif state == "emptied":
        releases.drain(changes, dict.fromkeys(replicas_of(service)))
    elif state == "halted":
        releases.halt(changes, service)
    elif state == "left":
        releases.leave(changes, service)
    elif state == "stopped":
        front_door.close(changes, service)
        for replica in replicas_of(service):
            releases.stop(changes, replica)
    else:
        remove(changes, service)


def localize(changes: Changes, replica: str, number: int) -> None:
    folder = paths.release_folder(replica, number)
    if (spec := releases.read_spec(replica, number)) and (recorded := read_recorded(folder)):
        local_copies.provide(changes, folder, recorded, Path(spec["local_copy"]), run_lock.watch_for_takeover())


def prefetch(replica: str, number: int) -> None:
    """A file that cannot be read fails the step, which is better now than once the old release has stopped."""
    folder = paths.release_folder(replica, number)
    if (folder / LOCAL_MODEL).is_dir():
        files = list((folder / LOCAL_MODEL).iterdir())
    else:
        files = list(map(Path, recorded["files"])) if (recorded := read_recorded(folder)) else []
    weights = [path for path in files if is_weights(path.name)]
    page_cache.prefetch(weights, page_cache.available_memory(), run_lock.watch_for_takeover())


def require_cover(replica: str, cover: dict[str, list[str]]) -> None:
    for pool, supervisors in cover.items():
        if not verification.await_cover(service_of(pool), supervisors):
            raise NodeError(
                f"No other replica of {pool} takes requests any more, so {replica} was left as it is.\n"
                "  Bring another replica back first. --force, or -e service_force=true, accepts the outage."
            )


def replicas_of(service: str) -> list[str]:
    return [name for name in releases.replica_names() if service_of(name) == service]


def remove(changes: Changes, service: str) -> None:
    replicas = replicas_of(service)
    is_last = bool(replicas) and replicas == releases.replica_names()
    had_door = service in front_door.door_names()
    front_door.remove(changes, service)
    for replica in replicas:
        releases.leave(changes, replica)
    if is_last:
        nftables.remove(changes)
        changes.remove(releases.UNIT_FILE)
    # A gateway needs it too, and so does a spare of another service.
    others = {*map(service_of, releases.replica_names()), *front_door.door_names()} - {service}
    if (replicas or had_door) and not others and not gateway.FOLDER.exists():
        watchdog.remove(changes)


def main() -> None:
    needs = {
        "staged": ["number"],
        "recorded": ["number", "record"],
        "briefed": ["number"],
        "localized": ["number"],
        "prefetched": ["number"],
        "covered": ["cover"],
        "started": ["number"],
        "accepted": ["number", "probe"],
    }
    states = [*needs, "watched", "pending", "drained", "emptied", "halted", "left", "stopped", "absent"]
    step = {
        "service": TEXT,
        "state": {**TEXT, "choices": states},
        **{name: {"type": "int"} for name in ("number", "timeout")},
        **{name: {"type": "dict"} for name in ("cover", "update", "record", "probe")},
        "brief": {"type": "json", "no_log": True},
    }
    required_if = [("state", state, names) for state, names in needs.items()]
    options = {
        "steps": {"type": "list", "elements": "dict", "required": True, "options": step, "required_if": required_if},
        "spec": {"type": "dict", "options": SPEC},
        "secret_env": {"type": "json", "no_log": True},
        "reference": {"type": "str", "no_log": True},
    }
    run_module(options, take_steps)


if __name__ == "__main__":
    main()
