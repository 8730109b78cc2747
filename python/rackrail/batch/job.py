"""The batch job, which runs on the cluster's head with request.json, prompts.jsonl and engine_report.py beside it.

Each outcome is added to a journal on the head. A job that is started again leaves out the rows that the journal has.
"""

from __future__ import annotations

import fcntl
import importlib
import json
import os
import sys
from collections.abc import Iterable, Iterator, Mapping, Sequence
from pathlib import Path
from typing import Any, TypedDict

MARK = "rackrail-batch "
FORMAT = 1
_BATCH_SIZE = 64


class Request(TypedDict):
    """request.json. `model` and `journal` are paths on the head, and `flags` are vLLM's."""

    model: str
    journal: str
    flags: list[str]
    raw: bool
    sampling: dict[str, Any]
    tensor: int | None
    pipeline: int | None
    copies: int | None
    batch_size: int | None


class Prompt(TypedDict):
    """A line of prompts.jsonl: a text, or the user's messages."""

    row: int
    prompt: str | list[dict[str, Any]]


class RowState(TypedDict, total=False):
    """A row gets its prompt, and then an `answer` or a `fault`. The journal has a line for each row that got either."""

    row: int
    prompt: str
    tokenized_prompt: list[int]
    answer: str
    tokens: list[int]
    finish_reason: str
    fault: str


def tell(**progress: object) -> None:
    # In one write, or Ray's logging threads can get in before the line's end.
    print(f"\n{MARK}{json.dumps(progress)}\n", end="", flush=True)


class Journal:
    def __init__(self, file: Path) -> None:
        file.parent.mkdir(parents=True, exist_ok=True)
        self._stream = file.open("a+b")
        fcntl.flock(self._stream, fcntl.LOCK_EX)
        self._stream.seek(0)
        # A power cut can leave half a line, or zeros in place of the last ones.
        text = self._stream.read().partition(b"\0")[0]
        whole = text[: text.rfind(b"\n") + 1]
        self._stream.truncate(len(whole))
        # A row that was set aside is tried again, since the flags may have changed. Its later line counts.
        self.done = {outcome["row"] for outcome in map(json.loads, whole.splitlines()) if "answer" in outcome}

    def add(self, outcomes: Iterable[RowState]) -> None:
        for outcome in outcomes:
            if outcome["row"] not in self.done:
                self.done.add(outcome["row"])
                self._stream.write(json.dumps({"format": FORMAT, **outcome}).encode() + b"\n")
        self._stream.flush()
        os.fsync(self._stream.fileno())


def prepare(row: Prompt, tokenizer: Any, limit: int | None, *, raw: bool) -> RowState:
    """Apply the chat template and tokenize. In Ray's own stages, one row that is refused would end the job."""
    prompt: Any = row["prompt"]
    is_text = isinstance(prompt, str)
    is_chat = not is_text or (bool(tokenizer.chat_template) and not raw)
    try:
        if is_chat:
            messages = [{"role": "user", "content": prompt}] if is_text else prompt
            prompt = tokenizer.apply_chat_template(messages, tokenize=False, add_generation_prompt=True)
        tokens = tokenizer.encode(prompt, add_special_tokens=not is_chat)
    except Exception as error:
        return {"row": row["row"], "fault": f"is refused by the model's tokenizer or chat template ({error})"}
    if limit and len(tokens) >= limit:
        return {
            "row": row["row"],
            "fault": f"has {len(tokens)} tokens, and the model's context is {limit}, answer included",
        }
    return {"row": row["row"], "prompt": prompt, "tokenized_prompt": tokens}


class Endings:
    """Why each answer ended. Ray leaves vLLM's finish_reason out, but an answer that nothing stopped was cut off."""

    def __init__(self, model: Path, tokenizer: Any, sampling: Mapping[str, Any]) -> None:
        self._tokenizer, self._strings = tokenizer, _as_list(sampling.get("stop"))
        self._tokens = set(_as_list(sampling.get("stop_token_ids")))
        if not sampling.get("ignore_eos"):
            self._tokens.add(tokenizer.eos_token_id)
            for file in filter(Path.exists, (model / "generation_config.json", model / "config.json")):
                config = json.loads(file.read_bytes())
                for part in (config, config.get("text_config") or {}):
                    self._tokens.update(_as_list(part.get("eos_token_id")))

    def reason(self, tokens: Sequence[int]) -> str:
        if not tokens or tokens[-1] in self._tokens:
            return "stop"
        text = self._tokenizer.decode(tokens) if self._strings else ""
        return "stop" if any(string in text for string in self._strings) else "length"

    def marked(self, outcome: RowState) -> RowState:
        """The outcome with its finish_reason in place of its tokens."""
        marked = outcome.copy()
        if "answer" in marked:
            marked["finish_reason"] = self.reason(marked.pop("tokens"))
        return marked


def _as_list(value: Any) -> list[Any]:
    return value if isinstance(value, list) else [] if value is None else [value]


def _layout(request: Request) -> tuple[int, int, int]:
    """Tensor and pipeline sizes, and the number of copies. By default one copy has every GPU."""
    import ray  # noqa: PLC0415 - The controller imports this file too, and has no Ray.

    counts = [int(node["Resources"].get("GPU", 0)) for node in ray.nodes() if node["Alive"]]
    tensor = request["tensor"] or (1 if request["pipeline"] and request["pipeline"] > len(counts) else min(counts))
    pipeline = request["pipeline"] or (1 if request["tensor"] else len(counts))
    if tensor * pipeline > sum(counts):
        sys.exit(f"ValueError: tensor {tensor} and pipeline {pipeline} take more than the cluster's {sum(counts)} GPUs")
    return tensor, pipeline, request["copies"] or sum(counts) // (tensor * pipeline)


def _answer(request: Request, options: dict[str, Any], rows: Sequence[RowState]) -> Iterator[list[RowState]]:
    import ray  # noqa: PLC0415
    from ray.data import llm  # noqa: PLC0415

    ray.init()
    tensor, pipeline, copies = _layout(request)
    tell(stage=f"loading the model: tensor {tensor}, pipeline {pipeline}, copies {copies}")
    # On Ray's executor the engine's actor takes no GPU, and its placement group can span nodes.
    options |= {
        "tensor_parallel_size": tensor,
        "pipeline_parallel_size": pipeline,
        "distributed_executor_backend": "ray",
    }
    known = llm.vLLMEngineProcessorConfig.model_fields
    stages = ("chat_template_stage", "tokenize_stage", "detokenize_stage")
    settings = dict.fromkeys(stages if stages[0] in known else ("apply_chat_template", "tokenize", "detokenize"), False)
    if "should_continue_on_error" in known:
        settings["should_continue_on_error"] = True
    size, sampling = request["batch_size"] or _BATCH_SIZE, request["sampling"]
    config = llm.vLLMEngineProcessorConfig(
        model_source=request["model"], engine_kwargs=options, concurrency=copies, batch_size=size, **settings
    )
    build = getattr(llm, "build_processor", None) or llm.build_llm_processor
    processor = build(config, preprocess=lambda _: {"sampling_params": dict(sampling)})
    ray.data.DataContext.get_current().enable_progress_bars = False
    answered = processor(ray.data.from_items(list(rows), override_num_blocks=-(-len(rows) // size)))
    for batch in answered.map(_as_text).iter_batches(batch_size=None, prefetch_batches=0):
        yield [json.loads(text) for text in batch["outcome"]]


def _as_text(row: Mapping[str, Any]) -> dict[str, str]:
    """One column, so that answers and faults have one schema."""
    outcome: RowState
    if error := row.get("__inference_error__"):
        outcome = {"fault": f"is refused by vLLM ({error})"}
    else:
        outcome = {"answer": str(row["generated_text"]), "tokens": list(map(int, row["generated_tokens"]))}
    return {"outcome": json.dumps({"row": int(row["row"]), **outcome})}


def main() -> None:
    request: Request = json.loads(Path("request.json").read_text())
    if not Path(request["model"], "config.json").exists():
        sys.exit(f"ValueError: there is no model in {request['model']}. Add it to the cluster's `models`, and deploy")
    journal = Journal(Path(request["journal"]))
    with Path("prompts.jsonl").open() as prompts:
        rows = [row for row in map(json.loads, prompts) if row["row"] not in journal.done]
    tell(done=len(journal.done), stage="reading the prompts")
    if not rows:
        return
    import transformers  # noqa: PLC0415
    from vllm import SamplingParams  # noqa: PLC0415

    options = importlib.import_module("engine_report").given_options([request["model"], *request["flags"]])
    # A mistake here would set every row aside.
    SamplingParams(**request["sampling"])
    trust = {"trust_remote_code": options.get("trust_remote_code", False)}
    tokenizer = transformers.AutoTokenizer.from_pretrained(options.get("tokenizer", request["model"]), **trust)
    if template := options.pop("chat_template", None):
        tokenizer.chat_template = Path(template).read_text("utf-8") if os.path.isfile(template) else template  # noqa: PTH113 - Path refuses a long text.
    limit = options.get("max_model_len")
    prepared = [prepare(row, tokenizer, limit if limit and limit > 0 else None, raw=request["raw"]) for row in rows]
    journal.add(row for row in prepared if "fault" in row)
    if usable := [row for row in prepared if "fault" not in row]:
        endings = Endings(Path(request["model"]), tokenizer, request["sampling"])
        for outcomes in _answer(request, options, usable):
            journal.add(map(endings.marked, outcomes))
            tell(done=len(journal.done), stage="answering")


if __name__ == "__main__":
    main()
