"""Engines and models: which node must fetch what, and whether all nodes of a service have the same."""

import re
from collections.abc import Callable, Mapping, Sequence
from functools import partial

from ...module_utils.discovery import Facts
from ...module_utils.engine.builds import EngineState, package_name
from ...module_utils.models.content import is_looked_for
from ...module_utils.models.hub_download import UNWRITABLE_FIX
from ...module_utils.models.intake import WeightSet
from ...module_utils.models.integrity import describe_faults
from ..base.parsers import version_numbers
from ..base.problems import Problems, fault, listing, refusal
from ..base.tables import table
from ..engines.vllm import loaders
from ..settings.engine import Engine
from ..settings.service import Service
from ..topology.nodes import Node
from .containers import container_options
from .fetches import AfterMounting, EngineFetch, Fetch, Kind, ModelFetch
from .named_files import is_visible
from .shared_storage import awaits_share, is_shared, unread_count
from .weight_sets import cannot_load

DEFAULT_RAY_VERSION = "2.56.1"
_USE_A_NEW_VENV = (
    "Give these packages a `venv` of their own: the existing release needs the old venv, "
    "to keep running and for a rollback."
)


Present = Sequence[tuple[Node, Facts]]


def venv_packages(engine: Engine) -> list[str]:
    """Triton compiles a C module at run time, so a venv needs the headers and a compiler."""
    return [f"{engine.python}-venv", f"{engine.python}-dev", "gcc"]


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


def _after_mounting(kind: Kind, path: str, present: Present) -> list[Fetch]:
    is_awaited = any(awaits_share(path, node, facts) for node, facts in present)
    return [AfterMounting(kind=kind, name=path, host=node.name) for node, __ in present if is_awaited]


def engine_fetches(service: Service, present: Present) -> list[Fetch]:
    """A fetch for each node that lacks the engine, or has no report of its version and flags yet."""
    engine = service.engine
    if engine.venv and (awaited := _after_mounting("engine", engine.venv, present)):
        return awaited
    states = {node.name: facts["engines"][engine.name] for node, facts in present}
    pins = venv_pins(service, list(states.values())) if engine.venv else {}
    requirements = venv_requirements(service, list(states.values())) if engine.venv else []
    lacking = [(node, facts) for node, facts in present if _lacks(states[node.name], pins)]
    installers = _writers(engine.venv, lacking) if engine.venv else [node.name for node, __ in lacking]
    fetches: list[Fetch] = []
    for node, facts in present:
        state = states[node.name]
        if state and service.package in state["packages"] and _lacks(state, pins):
            _require_unused(engine, facts)
        report = state["report"] if state else None
        if report is None or loaders.is_unchecked(service.args, report) or _lacks(state, pins):
            fetch = EngineFetch(
                name=engine.name,
                host=node.name,
                downloads=node.name in installers,
                service=service,
                requirements=requirements,
                container_options=container_options(node, privileged=engine.privileged),
            )
            fetches.append(fetch)
    if not fetches:
        _require_same(
            engine.name, present, lambda facts: _fingerprint(facts["engines"][engine.name]), _engine_fix(engine, states)
        )
    return fetches


def _require_unused(engine: Engine, facts: Facts) -> None:
    users = [
        name
        for name, state in facts["services"].items()
        if state["proven"] and state["spec"] and state["spec"]["venv"] == engine.venv
    ]
    if users:
        raise refusal(f"pip would change {engine.venv} under {listing(users)}", _USE_A_NEW_VENV, "engine")


def _fingerprint(state: EngineState | None) -> str:
    return state["fingerprint"] if state else ""


def venv_pins(service: Service, states: Sequence[EngineState | None]) -> dict[str, str]:
    engine = service.engine
    built = next((state["packages"] for state in states if state and service.package in state["packages"]), {})
    if not (built or engine.version) and service.package == "vllm":
        raise refusal(f"there is no vLLM in {engine.venv}", "Give the `version` to install.", "engine")
    if "vllm" in built and engine.version and not _satisfies(built["vllm"], engine.version):
        raise refusal(f"{engine.venv} has vLLM {built['vllm']}, not {engine.version}", _USE_A_NEW_VENV, "engine")
    # A node that joins later gets exactly what the others have. A venv that the user built gets Ray only if needed.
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


def venv_requirements(service: Service, states: Sequence[EngineState | None]) -> list[str]:
    """The pins and, for a new venv, the upper bounds that its vLLM and its Ray failed to declare."""
    pins = venv_pins(service, states)
    pinned = {package_name(name.partition("[")[0]): version for name, version in pins.items()}
    is_new = not any(state and service.package in state["packages"] for state in states)
    bounds = [
        f"{row['bounds']}<{row['below']}"
        for row in table("venv_bounds")["bounds"]
        if is_new and row["package"] in pinned and row["bounds"] not in pinned
        if version_numbers(pinned[row["package"]]) < version_numbers(row["before"])
    ]
    return [*(f"{name}=={version}" for name, version in pins.items()), *bounds]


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


def model_fetches(
    service: Service, path: str, weights: WeightSet, adapter: str | None, present: Present
) -> list[Fetch]:
    """One for each node that lacks some of the model's files, or their hashes. `adapter` is its name, if it is one."""
    if awaited := _after_mounting("model", path, present):
        return awaited
    problems = Problems()
    for node, facts in present:
        state = facts["models"][path]
        with problems.collect(host=node.name):
            if adapter and state["missing"] and not service.from_hub:
                fix = "Put its adapter_config.json and weights there on every node, or give its Hub id."
                raise fault(f"{path} does not hold the adapter {adapter} of lora-modules", fix)
            if state["damaged"] or (state["missing"] and not service.from_hub):
                raise fault(*describe_faults(path, state, from_hub=service.from_hub))
            if cannot_load(service, state["weights"]):
                what = f"of its two sets of weights, {path} has only the {state['weights']}, and this needs the other"
                raise fault(what, "Set a `revision`, which is downloaded to a folder of its own.")
    problems.raise_any()
    lacking = [(node, facts) for node, facts in present if facts["models"][path]["missing"]]
    if not lacking:
        fix = "Make the copies equal, or set `revision`."
        _require_same(path, present, lambda facts: facts["models"][path]["fingerprint"], fix)
        pinned = [(node, facts) for node, facts in present if facts["models"][path]["commit"]]
        _require_same(path, pinned, lambda facts: str(facts["models"][path]["commit"]), "Set `revision` to one commit.")
        return _hashing(path, present)
    # A node that joins later gets the commit and the weights that the others have, wherever the branch has gone since.
    commit = next(filter(None, (facts["models"][path]["commit"] for __, facts in present)), None)
    revision, writers, hosts = commit or service.revision, _writers(path, lacking), [node.name for node, __ in lacking]
    weights = next(filter(None, (facts["models"][path]["weights"] for __, facts in present)), weights)
    whole = [(node, facts) for node, facts in present if node.name not in hosts and unread_count(path, facts)]
    return _hashing(path, whole) + [
        ModelFetch(
            name=path, host=host, downloads=host in writers, hub_id=service.model, revision=revision, weights=weights
        )
        for host in hosts
    ]


def named_fetches(path: str, present: Present) -> list[Fetch]:
    """As `model_fetches`, for a file or a folder that `args` names."""
    if awaited := _after_mounting("model", path, present):
        return awaited
    # Another service's model is hashed once it has been downloaded.
    awaited_models = [folder for __, facts in present for folder, state in facts["models"].items() if state["missing"]]
    if is_visible(path, awaited_models):
        return []
    if lacking := [node.name for node, facts in present if not facts["contents"][path]["files"]]:
        raise fault(
            f"`args` names {path}, which {listing(lacking)} does not have", "Put it there, or correct the path."
        )
    return _hashing(path, present)


def _hashing(path: str, present: Present) -> list[Fetch]:
    unread = [node.name for node, facts in present if unread_count(path, facts)]
    if not unread:
        _require_same_files(path, present)
        return []
    # A node that has the hashes already passes them to the others on its share.
    sharing = [node.name for node, facts in present if is_shared(path, node, facts)]
    knowing = [host for host in sharing if host not in unread][:1] if set(sharing) & set(unread) else []
    return [ModelFetch(name=path, host=host) for host in (*knowing, *unread)]


def _require_same_files(root: str, present: Present) -> None:
    """A stray file that only some nodes have does not count, unless an engine would look for it."""
    listings = [facts["contents"][root]["files"] for __, facts in present]
    if all(files == listings[0] for files in listings):
        return
    for path in sorted({path for files in listings for path in files}):
        if path == root or is_looked_for(path) or all(path in files for files in listings):
            _require_same(path, present, partial(_hash_of, root, path), "Make the copies equal. Nothing was stopped.")


def _hash_of(root: str, path: str, facts: Facts) -> str:
    return facts["contents"][root]["files"].get(path) or ""


def _require_same(subject: str, present: Present, identity: Callable[[Facts], str], fix: str) -> None:
    groups: dict[str, list[str]] = {}
    for node, facts in present:
        groups.setdefault(identity(facts), []).append(node.name)
    if len(groups) > 1:
        raise fault(f"{subject} is not the same on {' as on '.join(map(listing, groups.values()))}", fix)
