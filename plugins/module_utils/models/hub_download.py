"""Downloads one model from the hub. Runs as a program of its own, under the Python that has huggingface_hub.

Its one argument names a request file, which it deletes at once because the token is in it.
The choice of files, the check of room and the program's frame serve S3 too.
"""

# A program, not a module: it prints and exits.
# pylint: disable=ansible-bad-function

from __future__ import annotations

import errno
import json
import os
import re
import shutil
import sys
from collections.abc import Callable, Iterable, Mapping
from pathlib import Path, PurePosixPath
from typing import Any, TypedDict

from ..base.retries import PASSING_STATUSES, retrying
from ..base.system import NodeError
from .content import EXPORT_FOLDERS, OTHER_RUNTIMES
from .hashes import Hashes, Meter, in_parallel
from .intake import INCOMING, MANIFEST, Manifest, Sums, WeightSet, admit, expected_of, write_manifest

QUANTIZATION_FILE = "hf_quant_config.json"
# Mistral's models have the second in place of the first, and LoRA adapters the third.
CONFIG_FILES = ("config.json", "params.json", "adapter_config.json")
MODULES_FILE = "modules.json"
DESCRIPTIONS = (*CONFIG_FILES, QUANTIZATION_FILE, MODULES_FILE)
PARTIAL_FILES = ".cache/**/*.incomplete"
UNWRITABLE_FIX = (
    "Export it with rw. Under root_squash a node's root is the user nobody, "
    "so on the server give that user the folder: `chown 65534 FOLDER`."
)
_SPARE_BYTES = 2**30
_SAME_WEIGHTS_AGAIN = (".bin", ".pt", ".pth", ".gguf")
# By name, since the library's HTTP client differs between its versions.
_CUT_OFF = re.compile(r"ReadTimeout|ReadError|RemoteProtocol|ChunkedEncoding|ConnectionReset")
_MISMATCH_FIX = "Run again to fetch it anew. If that fails too, check the proxy or the mirror in HF_ENDPOINT."


class DownloadRequest(TypedDict):
    path: str
    id: str
    revision: str | None
    token: str | None
    config_only: bool
    weights: WeightSet
    env: dict[str, str]


class Refused(Exception):
    pass


def wanted_files(sizes: Mapping[str, int], weights: WeightSet = "all") -> dict[str, int]:
    """Leave out copies of the weights in formats that vLLM would not read."""
    with_safetensors = {name.rpartition("/")[0] for name in sizes if name.endswith(".safetensors")}

    def is_a_copy(name: str) -> bool:
        """Each of Sentence Transformers' modules, such as 2_Dense, has weights of its own."""
        folder = name.rpartition("/")[0]
        owner = folder if re.fullmatch(r"\d+_\w+", folder) else ""
        return name.endswith(OTHER_RUNTIMES) or (name.endswith(_SAME_WEIGHTS_AGAIN) and owner in with_safetensors)

    kept = {
        name: size
        for name, size in sizes.items()
        if not is_a_copy(name) and PurePosixPath(name).parts[0] not in EXPORT_FOLDERS
    }
    _require_one_gguf(kept)
    if not ({"shards", "consolidated"} <= set(map(_set_of, kept)) and {"params.json", "config.json"} <= kept.keys()):
        return kept
    return {name: size for name, size in kept.items() if weights == "all" or _set_of(name) in (None, weights)}


def _set_of(name: str) -> WeightSet | None:
    """Of a file of weights, or of their index."""
    if "/" in name or not name.endswith((".safetensors", ".safetensors.index.json")):
        return None
    return "consolidated" if name.startswith("consolidated") else "shards" if name.startswith("model") else None


def _require_one_gguf(files: Mapping[str, int]) -> None:
    models = (name for name in files if name.endswith(".gguf") and "mmproj" not in name)
    quantisations = {re.sub(r"-\d+-of-\d+", "", name) for name in models}
    if len(quantisations) > 1:
        raise Refused(
            f"It has {len(quantisations)} GGUF models, {sum(files.values()) / 2**30:.0f} GiB in all, and vLLM cannot "
            "choose among them. Name a repository with safetensors."
        )


def require_space(folder: Path, files: Mapping[str, int]) -> None:
    places = (folder, folder / INCOMING)
    needed = sum(size for name, size in files.items() if not any((place / name).exists() for place in places))
    free = shutil.disk_usage(folder).free
    if needed + _SPARE_BYTES > free:
        raise Refused(
            f"It needs {needed / 2**30:.1f} GiB more and 1 GiB to spare, but {folder} has {free / 2**30:.1f} GiB free. "
            "Make room, or move rackrail_storage_path."
        )


def files_to_fetch(request: DownloadRequest, manifest: Manifest) -> list[str]:
    wanted = (name for name in manifest["files"] if name in DESCRIPTIONS or not request["config_only"])
    return [name for name in wanted if not Path(request["path"], name).exists()]


def manifest_of(model: str, commit: str, entries: Iterable[Any], weights: WeightSet = "all") -> Manifest:
    """`entries` is the hub's listing. It blots out the hashes of a gated model, and a mirror may give none."""
    listed = {entry.path: entry for entry in entries if hasattr(entry, "size")}
    sizes = {name: entry.size for name, entry in listed.items()}
    files = wanted_files(sizes, weights)
    hashes: dict[str, Sums] = {}
    for name in files:
        lfs = listed[name].lfs
        value, length = (lfs.sha256, 64) if lfs else (listed[name].blob_id, 40)
        if re.fullmatch(f"[0-9a-f]{{{length}}}", value or ""):
            hashes[name] = {"sha256": value} if lfs else {"git_sha1": value}
    manifest: Manifest = {"format": 1, "id": model, "commit": commit, "files": files, "hashes": hashes}
    return manifest if files == wanted_files(sizes) else {**manifest, "weights": weights}


def list_commit(api: Any, model: str, revision: str | None, commit: str) -> list[Any]:
    """Some mirrors list only a branch, so that is asked for. Its listing counts if it is at `commit` afterwards."""
    entries = list(api.list_repo_tree(model, revision=revision, recursive=True))
    if api.model_info(model, revision=revision).sha == commit:
        return entries
    return list(api.list_repo_tree(model, revision=commit, recursive=True))


def download(request: DownloadRequest) -> None:
    import huggingface_hub  # noqa: PLC0415 - The module that starts this program imports it without the library.

    folder, token = Path(request["path"]), request["token"] or False
    manifest: Manifest | None = json.loads((folder / MANIFEST).read_text()) if (folder / MANIFEST).exists() else None
    if not manifest or manifest.get("hashes", {}).keys() != manifest["files"].keys():
        api = huggingface_hub.HfApi(token=token)
        revision = (manifest.get("commit") if manifest else None) or request["revision"]
        commit = retrying(lambda: api.model_info(request["id"], revision=revision).sha, may_pass)
        entries = retrying(lambda: list_commit(api, request["id"], revision, commit), may_pass)
        # A folder keeps the set with which it began.
        weights = manifest.get("weights", "all") if manifest else request["weights"]
        manifest = manifest_of(request["id"], commit, entries, weights)

    folder.mkdir(parents=True, exist_ok=True)
    # The library resumes within a run, and between runs keeps whole files only.
    for leftover in folder.glob(PARTIAL_FILES):
        leftover.unlink()
    require_space(folder, manifest["files"])
    # Written first, so that a download that is resumed next week still gets this commit.
    write_manifest(folder, manifest)
    if not (absent := files_to_fetch(request, manifest)):
        raise Refused("The hub's copy lacks config.json or the weights. Check the id.")
    hashes = Hashes(folder)

    def fetch(name: str) -> None:
        if not (folder / INCOMING / name).exists():
            options = {"revision": manifest["commit"], "local_dir": folder / INCOMING, "token": token}
            retrying(lambda: huggingface_hub.hf_hub_download(request["id"], name, **options), may_pass)
        admit(hashes, name, expected_of(manifest, name), Meter(), "the hub", _MISMATCH_FIX)

    in_parallel(fetch, absent)


def may_pass(error: Exception) -> bool:
    """The library reports a failed request for a file as a missing file, with the request's error as its cause."""
    if (status := getattr(getattr(error, "response", None), "status_code", None)) is not None:
        return status in PASSING_STATUSES
    if isinstance(error.__cause__, Exception) and may_pass(error.__cause__):
        return True
    # hf-xet raises plain RuntimeErrors.
    return isinstance(error, RuntimeError) or bool(_CUT_OFF.search(type(error).__name__))


def explain(error: Exception) -> str:
    kind = type(error).__name__
    status = getattr(getattr(error, "response", None), "status_code", None)
    if kind == "GatedRepoError":
        return "The model is gated. Accept its terms on the hub, and set rackrail_hub_token to that account's token."
    if kind == "RevisionNotFoundError":
        return "The hub has no such revision. Check the service's `revision`."
    if status in (401, 403, 404):
        return f"The hub answered {status}. Check the id, and set rackrail_hub_token if the model is private or gated."
    return (
        f"{kind}: {error}. Check that the node can reach the hub; "
        "see rackrail_proxy, and HF_ENDPOINT in rackrail_hub_env."
    )


def _local_fault(error: Exception) -> str | None:
    if isinstance(error, (Refused, NodeError)):
        return str(error)
    if isinstance(error, PermissionError) and error.filename:
        return f"{error}. {UNWRITABLE_FIX}"
    if isinstance(error, OSError) and (error.filename or error.errno in (errno.ENOSPC, errno.EDQUOT)):
        return f"{error}. Check that the storage is writable and has room."
    return None


def run(
    request_file: Path,
    defaults: Mapping[str, str],
    fetch: Callable[[DownloadRequest], None],
    explain_remote: Callable[[Exception], str],
) -> None:
    """`defaults` are variables that the request's own override."""
    request = json.loads(request_file.read_text())
    request_file.unlink()
    os.environ.update({**defaults, **request["env"]})
    try:
        fetch(request)
    except Exception as error:
        request_file.with_suffix(".error").write_text(_local_fault(error) or explain_remote(error))
        sys.exit(1)


def main(request_file: Path) -> None:
    run(request_file, {"HF_HUB_DISABLE_TELEMETRY": "1", "HF_HUB_DISABLE_PROGRESS_BARS": "1"}, download, explain)
