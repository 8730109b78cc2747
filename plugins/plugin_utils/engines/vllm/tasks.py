"""What a model does once vLLM has loaded it, by vLLM's own rules, and the flags that make it do something else."""

import json
import re
from collections.abc import Mapping
from typing import Any

from ....module_utils.contracts.release import EMBED, GENERATE, RERANK, TRANSCRIBE, Task
from ...base.argv import Flags
from ...base.problems import refusal
from .capabilities import Capabilities, lifetimes

POOLING = (EMBED, RERANK)
# `task` is the flag of older engines.
_BY_FLAG: dict[tuple[str, str], Task] = {
    ("runner", "generate"): GENERATE,
    ("convert", "embed"): EMBED,
    ("convert", "classify"): RERANK,
    ("task", "generate"): GENERATE,
    ("task", "embed"): EMBED,
    ("task", "embedding"): EMBED,
    ("task", "score"): RERANK,
    ("task", "classify"): RERANK,
    ("task", "transcription"): TRANSCRIBE,
}
_GENERATING_NAMES = ("ChatModel", "LMHeadModel")
_UNSERVED_NAMES = ("Classification", "ClassificationModel", "RewardModel", "RewardModeling")
# A model that hears has one of these somewhere in its config.
_HEARING = re.compile(r"audio|speech|sound|whisper|asr|mel_bins|voxtral", re.IGNORECASE)


def found_task(args: Flags, config: Mapping[str, Any], *, has_pooling: bool) -> Task:
    """What the engine will do under these flags. With no config, only the flags can tell of another task."""
    if named := _named_task(args):
        return named
    architecture = _architecture(config)
    if architecture.endswith("ForSequenceClassification") and (labels := _label_count(config)) > 1:
        raise refusal(
            f"this is a classifier with {labels} labels, and Rackrail can neither prove nor serve classification",
            "Use a model that generates, embeds, reranks or transcribes.",
            "model",
        )
    if _only_reranks(architecture):
        return RERANK
    if architecture.endswith(_UNSERVED_NAMES):
        fix = "Use a model that generates, embeds, reranks or transcribes."
        raise refusal(f"Rackrail can neither prove nor serve what a {architecture} does", fix, "model")
    if has_pooling or args.get("runner") == "pooling":
        return EMBED
    if architecture in lifetimes("transcribers"):
        return TRANSCRIBE
    if architecture in lifetimes("architectures") or architecture.endswith(_GENERATING_NAMES):
        return GENERATE
    return EMBED if architecture in lifetimes("embedders") or architecture.endswith("Model") else GENERATE


def require_able(wanted: Task, config: Mapping[str, Any]) -> None:
    """Refuse a task that the model cannot do under any flags. An unfamiliar architecture is taken at its word."""
    architecture = _architecture(config)
    able: tuple[str, ...] = (wanted,)
    if _only_reranks(architecture):
        able = (RERANK,)
    elif architecture in lifetimes("transcribers"):
        able = (TRANSCRIBE,)
    elif architecture in lifetimes("architectures"):
        able = able if _HEARING.search(json.dumps(config, default=str)) else (GENERATE, *POOLING)
    elif architecture in lifetimes("embedders"):
        # vLLM scores a pair of texts with an embedder too, by their cosine.
        able = POOLING
    if wanted not in able:
        raise refusal(f"a {architecture} cannot {wanted}", f"Leave `task` out, or use {able[0]}.", "task")


def _architecture(config: Mapping[str, Any]) -> str:
    names = config.get("architectures")
    return str(names[0]) if isinstance(names, list) and names else ""


def _only_reranks(architecture: str) -> bool:
    return architecture.endswith("ForSequenceClassification") or architecture in lifetimes("rerankers")


def _named_task(args: Flags) -> Task | None:
    return next((task for (flag, value), task in _BY_FLAG.items() if args.get(flag) == value), None)


def _label_count(config: Mapping[str, Any]) -> int:
    """A reranker that is made from a language model compares two of its tokens, and gives one score."""
    if config.get("classifier_from_token"):
        return 1
    labels, count = config.get("id2label"), config.get("num_labels")
    return count if isinstance(count, int) else len(labels) if isinstance(labels, Mapping) else 1


def task_flags(wanted: Task, found: Task, args: Flags, engine: Capabilities, *, is_known: bool) -> Flags:
    """The flags for a `task` that the model would not do by itself. An unknown model is left to do as it will."""
    pools = wanted in POOLING
    if pools == (found in POOLING):
        return {}
    if named := [flag for flag in ("runner", "convert", "task") if args.get(flag) not in (None, "auto", "none")]:
        raise refusal(f"--{named[0]} in `args` makes the engine {found}", "Leave one of the two out.", "task")
    if not is_known:
        return {}
    if wanted == RERANK:
        fix = "Use a cross-encoder, or convert this model through hf-overrides as its card says."
        raise refusal("this model has no head that scores a pair of texts", fix, "task")
    if "runner" in engine.flags:
        return {"runner": "pooling" if pools else "generate"}
    return {"task": "embed" if pools else "generate"}
