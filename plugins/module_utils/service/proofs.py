"""A release's deep proof on its head: what a deployment asks for, running it, and the record that it leaves."""

from __future__ import annotations

import re
from pathlib import Path
from typing import TypedDict

from ..base import paths, run_lock
from ..base.changes import Changes
from ..base.names import role_of, service_of
from ..base.system import NodeError, digest, read_stored, read_text, record_text
from ..contracts.proof import POOLS, QUESTIONS, Brief, Proof, Subject
from ..contracts.release import GENERATE, Probe, StoredRelease, task_of
from ..door import front_door
from ..engine.client import engine_of, first_certificate
from ..engine.offers import offers_of
from ..models.content import is_weights
from ..models.release_files import read_recorded
from ..proof.chat import CHAT_CHECKS
from ..proof.other_tasks import TaskProof
from ..proof.running import DeepProof, Reference
from . import releases, verification
from .releases import BRIEF, PROOF

# The longest wait for one reply. A question's answer can be thousands of tokens.
REPLY_SECONDS = 1800


class Described(TypedDict):
    """For `rackrail evaluate`. `engine` tells the door to ask this replica, and is None where a router chooses."""

    number: int
    subject: Subject
    proof: Proof | None
    engine: str | None
    servers: list[str]
    ranks_each: int
    certificate: str | None


def read_proof(replica: str, number: int) -> Proof | None:
    return read_stored(paths.release_folder(replica, number) / PROOF, Proof)


def subject_of(replica: str, number: int, probe: Probe) -> Subject:
    folder = paths.release_folder(replica, number)
    release = read_stored(folder / "release.json", StoredRelease)
    if not release or not (argv := release["spec"]["serve"]):
        raise NodeError(f"This node is not the head of release {number} of {replica}. Run site.yml.")
    model, recorded = Path(argv[2]), read_recorded(folder)
    files = {Path(path): sha256 for path, sha256 in (recorded["files"] if recorded else {}).items()}
    weights = [sha256 for path, sha256 in files.items() if is_weights(path.name) and model in path.parents]
    offers = offers_of(argv)
    # Ray Serve does not tell its context.
    if "--max-model-len" not in argv:
        offers["context"] = _positions(model)
    return {
        "model": probe["model"],
        "ranks": probe["ranks"],
        "checks": probe["checks"],
        "offers": offers,
        "has_own_template": _has_template(model),
        "takes_images": '"vision_config"' in (read_text(model / "config.json") or ""),
        "weights": digest(
            sorted(map(str, weights)) if weights and all(weights) else [argv[2], release["spec"]["model"]]
        ),
        # A file that a flag names is known by that flag, and its path may be a secret.
        "files": {
            path.name: digest(sha256)
            for path, sha256 in files.items()
            if path.parent == model and not is_weights(path.name)
        },
    }


def described(replica: str, number: int) -> Described:
    proven, service = releases.read_service(replica)["proven"], service_of(replica)
    if not proven or proven["release"] != number:
        raise NodeError(f"{replica} is being changed. Run this again once the deployment has ended.")
    door, engine = front_door.read_description(service), engine_of(proven["probe"], 0)
    return {
        "number": number,
        "subject": subject_of(replica, number, proven["probe"]),
        "proof": read_proof(replica, number),
        "engine": None if role_of(replica) else f"{engine.address}:{engine.port}",
        "servers": [] if role_of(replica) else list(engine.servers),
        "ranks_each": engine.ranks_each,
        "certificate": first_certificate(front_door.read_secrets(service)["certificate"] or "")
        if door and door["tls"]
        else None,
    }


def _positions(model: Path) -> int | None:
    """At any depth, since models that take images nest their language model's config under many names."""
    found = re.search(r'"(?:max_position_embeddings|n_positions)": *(\d+)', read_text(model / "config.json") or "")
    return int(found[1]) if found else None


def _has_template(model: Path) -> bool:
    return any(model.glob("chat_template.*")) or '"chat_template"' in (read_text(model / "tokenizer_config.json") or "")


def prove_in_depth(changes: Changes, replica: str, number: int, probe: Probe, *, as_pair: bool = False) -> Proof | None:
    """None if no deployment has asked for it, or if the release has served before."""
    folder, settled = paths.release_folder(replica, number), releases.settled(releases.read_service(replica)["proven"])
    brief = read_stored(folder / BRIEF, Brief)
    if not brief or number in (accepted["release"] for accepted in settled):
        return None
    if (brief["asks_the_pair"] and POOLS not in brief["terms"]["skip"]) != as_pair:
        brief["questions"] = []
    alone = read_proof(replica, number) if as_pair else None
    before = brief["reference"] or (read_proof(replica, settled[0]["release"]) if settled else None)
    if alone:
        if POOLS in brief["terms"]["skip"]:
            return None
        # The router chooses the rank, and words a refusal in its own way.
        brief["terms"]["skip"] += [check for check in CHAT_CHECKS if check not in alone["summary"]["proved"]]
        door = verification.door_to(service_of(replica), engine_of(probe, REPLY_SECONDS))
        subject, reference = subject_of(replica, number, probe), Reference(alone, f"{replica} on its own", POOLS)
        deep: DeepProof | TaskProof = DeepProof(door, {**subject, "ranks": 1}, brief, reference, before)
    else:
        deep = _own_proof(replica, number, probe, brief, before)
    proof = _watched(deep, replica, probe)
    if alone:
        proof = _with_pair(alone, proof)
    if fault := proof["fault"]:
        releases.log_rejection(replica, f"the new release fails the check `{fault['check']}`: {fault['what']}")
    else:
        changes.write(folder / PROOF, record_text(proof), 0o600, secret=True)
        changes.diffs.clear()
    return proof


def repeat(replica: str) -> Proof | None:
    """The proof of the release that serves, against its own stored answers. Those stay, so that drift cannot add up."""
    if not (proven := releases.read_proven(replica)):
        return None
    number, probe = proven["release"], proven["probe"]
    if not (brief := read_stored(paths.release_folder(replica, number) / BRIEF, Brief)):
        return None
    if brief["asks_the_pair"]:
        brief["questions"] = []
    return _watched(_own_proof(replica, number, probe, brief, read_proof(replica, number)), replica, probe)


def _own_proof(replica: str, number: int, probe: Probe, brief: Brief, before: Proof | None) -> DeepProof | TaskProof:
    endpoint, subject = engine_of(probe, REPLY_SECONDS), subject_of(replica, number, probe)
    if (task := task_of(probe)) == GENERATE:
        return DeepProof(endpoint, subject, brief, Reference(before) if before else None)
    return TaskProof(endpoint, subject, brief, Reference(before) if before else None, task=task)


def _watched(deep: DeepProof | TaskProof, replica: str, probe: Probe) -> Proof:
    try:
        return verification.while_watching(replica, probe, deep.run, run_lock.watch_for_takeover())
    finally:
        deep.engine.over.set()


def _with_pair(alone: Proof, pair: Proof) -> Proof:
    """The replica's own proof, with what the two pools have shown together as one more check."""
    if fault := pair["fault"]:
        return {**alone, "fault": {**fault, "what": f"across the pools, {fault['what']}"}}
    summary, shown, left_out = alone["summary"], pair["summary"]["proved"], pair["summary"]["left_out"]
    summary["seconds"] = round(summary["seconds"] + pair["summary"]["seconds"], 1)
    summary["proved"][POOLS] = ", ".join(check for check in shown if check != POOLS) + " through prefill and decode"
    if lacking := [check for check in left_out if check not in summary["left_out"]]:
        summary["left_out"][POOLS] = "; ".join(f"{check}: {left_out[check]}" for check in lacking)
    if QUESTIONS in shown:
        summary["proved"][QUESTIONS] = shown[QUESTIONS]
    baseline = alone["baseline"].copy()
    baseline["marks"] = pair["baseline"]["marks"] or baseline["marks"]
    return {"summary": summary, "baseline": baseline, "score": pair["score"] or alone["score"], "fault": None}
