"""Engines and models: which node must fetch what, and whether all nodes of a service have the same."""

from __future__ import annotations

import re
from collections.abc import Callable, Mapping, Sequence
from functools import partial
from pathlib import PurePosixPath
from typing import Any

from ...module_utils.discovery import Facts
from ...module_utils.engine.builds import EngineState, Report, package_name
from ...module_utils.models.content import is_looked_for
from ...module_utils.models.hub_download import UNWRITABLE_FIX
from ...module_utils.models.integrity import describe_faults
from ...module_utils.storage.nfs_client import is_mounted
from ..base.problems import Problems, fault, listing, refusal
from ..settings.service import Engine, Service
from ..topology.nodes import Node
from .containers import container_options

DEFAULT_RAY_VERSION = "2.56.1"
# For each kind of work, the key that tells a node to fetch for itself.
FETCH_SWITCHES = {"engines": "install", "models": "download"}
_OWN_VENV = "Give these packages a `venv` of their own: a release needs its old one, to run and to go back to."

# In place of a role's variables, while it cannot be known what the share holds.
_AFTER_MOUNTING = {"awaits_share": True, "install": False, "download": False, "image": None}

Present = Sequence[tuple[Node, Facts]]


def venv_packages(engine: Engine) -> list[str]:
    """Triton compiles a C module at run time, so a venv needs the headers and a compiler."""
    return [f"{engine.python}-venv", f"{engine.python}-dev", "gcc"]


def is_shared(path: str, node: Node, facts: Facts) -> bool:
    if _on_storage(path, node, facts) and node.settings.storage_shared is not None:
        return node.settings.storage_shared
    return facts["mounts"][path]["networked"]


def _on_storage(path: str, node: Node, facts: Facts) -> bool:
    storage, folders = node.settings.storage_path, facts["folders"]
    spellings = ((path, storage), (folders[path]["real_path"], folders[storage]["real_path"]))
    return any(PurePosixPath(inner).is_relative_to(outer) for inner, outer in spellings)


def _awaits_share(path: str, node: Node, facts: Facts) -> bool:
    """What is found in place of a share is the root disk's, and nothing may be put there."""
    source, storage = node.settings.nfs_source, node.settings.storage_path
    if facts["folders"][path]["silence"]:
        return True
    if not (source and _on_storage(path, node, facts)):
        return False
    return not is_mounted(source, facts["mounts"][storage], facts["folders"][storage])


def _writers(path: str, wanting: Present) -> list[str]:
    """Of the nodes that lack something on a share, those that its server lets write."""
    able = [
        node.name
        for node, facts in wanting
        if facts["folders"][path]["writable"] or not facts["mounts"][path]["networked"]
    ]
    if wanting and not able:
        node, facts = wanting[0]
        what = f"{path} must be written, but {facts['mounts'][path]['source']} does not let root write there"
        raise fault(what, UNWRITABLE_FIX, node.name)
    return able


def fetch_shared_once(host_work: Mapping[str, Mapping[str, Any]], nodes: Mapping[str, Node]) -> None:
    """Of the nodes that would fetch into one shared folder, or hash it, for whichever services, leave it to one."""
    fetched = set()
    for host, work in host_work.items():
        node = nodes[host]
        for kind, switch in FETCH_SWITCHES.items():
            for path, variables in work[kind].items():
                if variables[switch] and path.startswith("/") and node.facts and is_shared(path, node, node.facts):
                    folder = _shared_folder(path, node.facts)
                    variables[switch] = folder not in fetched
                    fetched.add(folder)
    _hash_shared_once(host_work, nodes)


def _shared_folder(path: str, facts: Facts) -> tuple[str, str]:
    return path, facts["mounts"][path]["source"] if facts["mounts"][path]["networked"] else ""


def _hash_shared_once(host_work: Mapping[str, Mapping[str, Any]], nodes: Mapping[str, Node]) -> None:
    """The `reader` is the node that downloads the folder, or else the one that has least of it left to read."""
    sharing: dict[tuple[str, str], dict[str, tuple[bool, int]]] = {}
    for host, work in host_work.items():
        node = nodes[host]
        for path, variables in work["models"].items():
            if node.facts and "awaits_share" not in variables and is_shared(path, node, node.facts):
                rank = (not variables["download"], _unread(path, node.facts))
                sharing.setdefault(_shared_folder(path, node.facts), {})[host] = rank
    for (path, __), ranks in sharing.items():
        reader = min(ranks, key=ranks.__getitem__)
        for host in ranks:
            host_work[host]["models"][path]["reader"] = reader


def engine_work(service: Service, present: Present) -> dict[str, dict[str, Any]]:
    """The engine role's variables, for each node on which it has something to do."""
    engine = service.engine
    if engine.venv and any(_awaits_share(engine.venv, node, facts) for node, facts in present):
        return {node.name: dict(_AFTER_MOUNTING) for node, __ in present}
    states = {node.name: facts["engines"][engine.name] for node, facts in present}
    pins = venv_pins(service, list(states.values())) if engine.venv else {}
    lacking = [(node, facts) for node, facts in present if _lacks(states[node.name], pins)]
    installers = _writers(engine.venv, lacking) if engine.venv else [node.name for node, __ in lacking]
    work = {}
    for node, facts in present:
        state = states[node.name]
        if state and service.package in state["packages"] and _lacks(state, pins):
            _require_unused(engine, facts)
        if state is None or state["report"] is None or _lacks(state, pins):
            work[node.name] = {
                "image": engine.image,
                "file": engine.file,
                "venv": engine.venv,
                "python": engine.python,
                "requirements": [f"{name}=={version}" for name, version in pins.items()],
                "install": node.name in installers,
                "package": service.package,
                "container_options": container_options(node, privileged=engine.privileged),
            }
    if not work:
        _require_same(
            engine.name, present, lambda facts: _fingerprint(facts["engines"][engine.name]), _engine_fix(engine, states)
        )
    return work


def _require_unused(engine: Engine, facts: Facts) -> None:
    users = [
        name
        for name, state in facts["services"].items()
        if state["proven"] and (state["spec"] or {}).get("venv") == engine.venv
    ]
    if users:
        raise refusal(f"pip would change {engine.venv} under {listing(users)}", _OWN_VENV, "engine")


def _fingerprint(state: EngineState | None) -> str:
    return state["fingerprint"] if state else ""


def venv_pins(service: Service, states: Sequence[EngineState | None]) -> dict[str, str]:
    engine = service.engine
    built = next((state["packages"] for state in states if state and service.package in state["packages"]), {})
    if not (built or engine.version) and service.package == "vllm":
        raise refusal(f"there is no vLLM in {engine.venv}", "Give the `version` to install.", "engine")
    if "vllm" in built and engine.version and not _satisfies(built["vllm"], engine.version):
        raise refusal(f"{engine.venv} has vLLM {built['vllm']}, not {engine.version}", _OWN_VENV, "engine")
    # A node that joins later gets exactly what the others have. Someone's own venv gets Ray only if it needs it.
    pins = dict(built) if any(not state or service.package not in state["packages"] for state in states) else {}
    if engine.version and "vllm" not in built:
        pins["vllm"] = engine.version
    if not built or engine.ray_version or service.executor not in (None, "native"):
        pins.pop("ray", None)
        pins[f"ray[{service.ray_extras}]"] = engine.ray_version or built.get("ray") or DEFAULT_RAY_VERSION
    for package in engine.packages:
        name, __, version = package.partition("==")
        pins.pop(package_name(name), None)
        pins[name] = version
    return pins


def _satisfies(installed: str, wanted: str) -> bool:
    """As for pip, 0.32.0+cpu is a 0.32.0."""
    return wanted in (installed, installed.partition("+")[0])


def _lacks(state: EngineState | None, pins: Mapping[str, str]) -> bool:
    if state is None:
        return True
    have = state["packages"]
    return not all(_satisfies(have.get(package_name(re.sub(r"\[.*", "", name)), ""), pin) for name, pin in pins.items())


def _engine_fix(engine: Engine, states: Mapping[str, EngineState | None]) -> str:
    if engine.venv:
        return "Delete the venv on the nodes that differ, and run again: they get the versions that the others have."
    digests = [digest for state in states.values() if state for digest in state["repo_digests"]]
    if engine.file or not digests:
        return "Run `docker rmi` on the old one, and run again."
    return f"The tag has moved between pulls. Name one build by its digest, as in {digests[0]}."


def engine_report(service: Service, present: Present) -> Report | None:
    states = (facts["engines"][service.engine.name] for __, facts in present)
    return next((state["report"] for state in states if state and state["report"]), None)


def model_work(service: Service, path: str, present: Present) -> dict[str, dict[str, Any]]:
    """The model role's variables, for each node on which it has something to do."""
    if any(_awaits_share(path, node, facts) for node, facts in present):
        return {node.name: dict(_AFTER_MOUNTING) for node, __ in present}
    problems = Problems()
    for node, facts in present:
        state = facts["models"][path]
        with problems.collect(host=node.name):
            if state["damaged"] or (state["missing"] and not service.from_hub):
                raise fault(*describe_faults(path, state, from_hub=service.from_hub))
    problems.raise_any()
    lacking = [(node, facts) for node, facts in present if facts["models"][path]["missing"]]
    if not lacking:
        _require_same(
            path,
            present,
            lambda facts: facts["models"][path]["fingerprint"],
            "Make the copies equal, or set `revision`.",
        )
        pinned = [(node, facts) for node, facts in present if facts["models"][path]["commit"]]
        _require_same(path, pinned, lambda facts: str(facts["models"][path]["commit"]), "Set `revision` to one commit.")
        return _hash_work(path, present)
    # A node that joins later gets the commit that the others have, wherever the branch has gone since.
    commit = next(filter(None, (facts["models"][path]["commit"] for __, facts in present)), None)
    common = {"id": service.model, "path": path, "revision": commit or service.revision}
    writers = _writers(path, lacking)
    work = {node.name: {**common, "download": node.name in writers} for node, __ in lacking}
    whole = [(node, facts) for node, facts in present if node.name not in work and _unread(path, facts)]
    return _hash_work(path, whole) | work


def named_work(path: str, present: Present) -> dict[str, dict[str, Any]]:
    """As `model_work`, for a file or a folder that `args` names."""
    if any(_awaits_share(path, node, facts) for node, facts in present):
        return {node.name: dict(_AFTER_MOUNTING) for node, __ in present}
    # Another service's model is hashed once it has been downloaded.
    if any(path in facts["models"] and facts["models"][path]["missing"] for __, facts in present):
        return {}
    return _hash_work(path, present)


def _hash_work(path: str, present: Present) -> dict[str, dict[str, Any]]:
    unread = [node.name for node, facts in present if _unread(path, facts)]
    if not unread:
        _require_same_files(path, present)
        return {}
    # A node that has the hashes already passes them to the others on its share.
    sharing = [node.name for node, facts in present if is_shared(path, node, facts)]
    knowing = [host for host in sharing if host not in unread][:1] if set(sharing) & set(unread) else []
    return {host: {"path": path, "download": False, "hash_only": True} for host in (*knowing, *unread)}


def _unread(path: str, facts: Facts) -> int:
    return list(facts["contents"][path]["files"].values()).count(None)


def _require_same_files(root: str, present: Present) -> None:
    """A stray file that only some nodes have is no difference, unless an engine would look for it."""
    copies = [facts["contents"][root]["files"] for __, facts in present]
    if all(files == copies[0] for files in copies):
        return
    for path in sorted({path for files in copies for path in files}):
        if path == root or is_looked_for(path) or all(path in files for files in copies):
            _require_same(path, present, partial(_hash_of, root, path), "Make the copies equal. Nothing was stopped.")


def _hash_of(root: str, path: str, facts: Facts) -> str:
    return facts["contents"][root]["files"].get(path) or ""


def _require_same(subject: str, present: Present, identity: Callable[[Facts], str], fix: str) -> None:
    groups: dict[str, list[str]] = {}
    for node, facts in present:
        groups.setdefault(identity(facts), []).append(node.name)
    if len(groups) > 1:
        raise fault(f"{subject} is not the same on {' as on '.join(map(listing, groups.values()))}", fix)
