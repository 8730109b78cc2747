#!/usr/bin/python
# Copyright: Rackrail contributors
# GNU General Public License v3.0+ (see LICENSE or https://www.gnu.org/licenses/gpl-3.0.txt)

from __future__ import annotations

DOCUMENTATION = r"""
module: model
short_description: Download a model, and check every shard
version_added: 0.1.0
description:
  - Checks each shard against the index and its own header. A damaged file is reported, never deleted.
  - Downloads what is missing from the hub at one commit, or from S3, if there is room, and shows its progress.
  - A downloaded file is put in place only if it has the hub's hash, or S3's checksum.
  - The download goes on if the connection is lost, and the next run picks it up.
author: Rackrail contributors (!UNKNOWN)
extends_documentation_fragment: [rackrail.vllm.attributes, rackrail.vllm.polled]
options:
  path:
    description: The model's folder.
    type: str
    required: true
  id:
    description: The model's id on the hub, or C(s3://BUCKET/FOLDER).
    type: str
  revision:
    description:
      - A branch, tag or commit. A folder keeps the commit with which it began.
      - For S3, the RV(commit) of another node. The download is refused if the objects have changed since.
    type: str
  weights:
    description:
      - Which set to download from a repository that has both Mistral's consolidated files and the usual shards.
      - A folder keeps the set with which it began.
    type: str
    choices: [shards, consolidated, all]
    default: all
  config_only:
    description: Fetch only the config and the list of files, which are enough to plan with.
    type: bool
    default: false
  list_only:
    description: Only return RV(absent).
    type: bool
    default: false
  wait:
    description: If false, the download is only begun. A later call waits for it, and says if it has failed.
    type: bool
    default: true
  python:
    description: A Python that has huggingface_hub, or boto3 for S3. Without it, the folder is only checked.
    type: str
  token:
    description: The hub's token.
    type: str
  env:
    description: A mapping of variables for the download, such as E(HF_ENDPOINT). They override the node's proxy.
    type: raw
"""

EXAMPLES = r"""
- name: Check a model
  rackrail.vllm.model:
    path: /mnt/shared/models/Qwen/Qwen3-32B
"""

RETURN = r"""
commit:
  description: The commit, if Rackrail downloaded the model. For S3, a digest of the folder's listing.
  returned: when the model is whole
  type: str
absent:
  description: The files that the model has on the hub, and the folder lacks.
  returned: with O(list_only)
  type: list
  elements: str
"""

import json
from pathlib import Path

from ..module_utils.base.changes import Changes, Params, Result, run_module
from ..module_utils.base.system import NodeError
from ..module_utils.models.download_unit import POLL_SECONDS, Download
from ..module_utils.models.intake import S3, absent_files
from ..module_utils.models.integrity import describe_faults, inspect_model
from ..module_utils.software import proxy


def provide(params: Params, changes: Changes) -> Result:
    folder = Path(params["path"])
    if params["list_only"]:
        return {"absent": absent_files(folder)}
    download = Download(folder)
    if not changes.check_mode and download.outlasts(POLL_SECONDS if params["wait"] else 0):
        return {"progress": download.progress()} if params["wait"] else {}

    state = inspect_model(folder)
    is_enough = state["config"] is not None if params["config_only"] else not state["missing"]
    if is_enough and not state["damaged"]:
        return {"commit": state["commit"]}
    if params["id"] and not state["damaged"]:
        if changes.check_mode:
            at = "" if params["id"].startswith(S3) else f" at {params['revision'] or 'its newest commit'}"
            changes.note(str(folder), "", f"{params['id']}{at}\n")
            return {}
        if params["python"] and params["elapsed"]:
            raise NodeError(f"{params['id']} could not be downloaded. {download.error() or download.advice()}")
        if params["python"]:
            request = {name: params[name] for name in ("id", "revision", "token", "config_only", "weights")}
            env = {**proxy.variables(), **json.loads(params["env"] or "{}")}
            download.start(changes, params["python"], {**request, "env": env})
            return {"progress": download.progress()} if params["wait"] else {}
    raise NodeError(".\n  ".join(describe_faults(str(folder), state, from_hub=bool(params["id"]))))


def main() -> None:
    options = {
        "path": {"type": "str", "required": True},
        "id": {"type": "str"},
        "revision": {"type": "str"},
        "weights": {"type": "str", "default": "all", "choices": ["shards", "consolidated", "all"]},
        "config_only": {"type": "bool", "default": False},
        "list_only": {"type": "bool", "default": False},
        "wait": {"type": "bool", "default": True},
        "python": {"type": "str"},
        "token": {"type": "str", "no_log": True},
        "env": {"type": "raw", "no_log": True},
        "elapsed": {"type": "int", "default": 0},
    }
    run_module(options, provide)


if __name__ == "__main__":
    main()
