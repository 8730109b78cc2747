"""Whether the weights, tokenizer and templates of a release have changed, and whether an old one still has them."""

from collections.abc import Iterator, Mapping, Sequence

from ...module_utils.contracts.release import Outline
from ...module_utils.discovery import Facts
from ...module_utils.models.content import in_doubt
from ...module_utils.models.integrity import describe_faults
from ...module_utils.models.release_files import Recorded, ReleaseFiles, change_since
from ...module_utils.service.release_artifacts import StoredArtifacts, model_folder
from ...module_utils.service.releases import ServiceState
from ..base.problems import fault
from .states import States

_OR_DEPLOY = "Or put the inventory back as it was, and deploy."


def record_of(roots: Sequence[str], facts: Facts) -> Recorded:
    files = {path: sha256 for root in roots for path, sha256 in facts["contents"][root]["files"].items()}
    return {"roots": list(roots), "files": files}


def restart_reason(roots: Sequence[str], states: States, facts: Mapping[str, Facts]) -> str | None:
    """How the files on disk differ from the current release's: "PATH has changed"."""
    changes = (_change(state["files"], state["spec"], roots, facts[host]) for host, state in states.items())
    return next(filter(None, changes), None)


def lost_fallback(number: int, roots: Sequence[str], states: States, facts: Mapping[str, Facts]) -> str | None:
    """Why that release cannot be put back after a failed update. Only its files under `roots` are compared."""
    stored = {host: _stored(state, number) for host, state in states.items()}
    # If a release has no record of its files, only the model's folder can be compared.
    changes = (
        _change(files, spec, roots if files and files["recorded"] else roots[:1], facts[host])
        for host, (files, spec) in stored.items()
    )
    change = next(filter(None, changes), None)
    return f"Release {number} cannot be put back, as its files were replaced: {change}." if change else None


def _stored(state: ServiceState, number: int) -> tuple[ReleaseFiles | None, Outline | None]:
    if state["release"] == number:
        return state["files"], state["spec"]
    return state["previous_files"], state["previous_spec"]


def _change(release: ReleaseFiles | None, spec: Outline | None, roots: Sequence[str], facts: Facts) -> str | None:
    """Only `roots` were discovered. A path that the service no longer uses shows as a changed spec instead."""
    if not (release and spec and spec["model"]):
        return None
    recorded = release["recorded"]
    # With no record, the files are judged by their age, provided that the model's folder is still the same.
    had = recorded["roots"] if recorded else roots if model_folder(spec) in roots else []
    # A share that is not mounted yet is empty, and has lost nothing.
    contents = {root: facts["contents"][root] for root in roots if root in had and facts["contents"][root]["files"]}
    if recorded:
        files = {path: sha256 for path, sha256 in recorded["files"].items() if _is_under(path, contents)}
        release = {**release, "recorded": {"roots": list(contents), "files": files}}
    return change_since(release, contents)


def _is_under(path: str, roots: Mapping[str, object]) -> bool:
    return any(path == root or path.startswith(f"{root.rstrip('/')}/") for root in roots)


def unread_file(roots: Sequence[str], states: States, facts: Mapping[str, Facts]) -> str | None:
    """A file of the current release that has been written to, and not read since."""
    for host, state in states.items():
        recorded = state["files"] and state["files"]["recorded"]
        if recorded and (unread := in_doubt(recorded["files"], record_of(roots, facts[host])["files"])):
            return unread[0]
    return None


def records_to_write(
    roots: Sequence[str], hosts: Sequence[str], number: int | None, states: States, facts: Mapping[str, Facts]
) -> dict[str, Recorded]:
    """For each node on which that release has no record of its files yet. A record is never rewritten."""

    def has_record(state: ServiceState | None) -> bool:
        return bool(state and state["release"] == number and state["files"] and state["files"]["recorded"])

    return {host: record_of(roots, facts[host]) for host in hosts if roots and not has_record(states.get(host))}


def require_artifacts(host: str, number: int, state: ServiceState, found: StoredArtifacts) -> None:
    """Refuse a rollback to a release that could not start on this node, or would start on other files."""
    release, spec = _stored(state, number)
    if release and spec and (lack := next(_lacks(release, spec, found), None)):
        what, fix = lack
        raise fault(f"release {number} cannot start: {what}", f"Nothing was stopped. {fix} {_OR_DEPLOY}", host)


def _lacks(release: ReleaseFiles, spec: Outline, found: StoredArtifacts) -> Iterator[tuple[str, str]]:
    engine, folder = spec["engine"], model_folder(spec)
    if found["silence"]:
        yield found["silence"], "Check that its server is up."
    if not found["docker_runs"]:
        yield "Docker is not running", "Start Docker."
    if not found["engine"] and spec["container"]:
        image_id = spec["container"]["image_id"]
        yield f"Docker no longer has its build of {engine['name']}, {image_id}", "Pull or load that build again."
    if found["engine"] != engine["fingerprint"]:
        how = "has other packages now" if found["engine"] else "is gone"
        yield f"its venv {engine['name']} {how}", "Restore the venv."
    for path in found["absent"]:
        yield f"{path.removesuffix('/.')} is gone", "Put it back."
    if folder and (model := found["model"]):
        if model["missing"] or model["damaged"]:
            yield describe_faults(folder, model, from_hub=False)[0], "Put the model's files back."
        if change := change_since(release, found["contents"]):
            yield change, "Put the release's own files back."
        if spec["model"] and model["fingerprint"] != spec["model"]["fingerprint"]:
            yield f"{folder} has another model now", "Put the release's own files back."
