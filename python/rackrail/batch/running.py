"""Running a batch on a Ray cluster. The same call takes it up again, whether its job still runs or has been cut off."""

import collections
import inspect
import json
import os
import secrets
from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from pathlib import Path
from typing import Any, TypedDict

from ansible_collections.rackrail.vllm.plugins.module_utils.base.system import digest
from ansible_collections.rackrail.vllm.plugins.module_utils.engine import introspect
from ansible_collections.rackrail.vllm.plugins.module_utils.ray_cluster.dashboard import last_words
from ansible_collections.rackrail.vllm.plugins.plugin_utils.base import zip_archive
from ansible_collections.rackrail.vllm.plugins.plugin_utils.base.argv import read_flags, to_argv
from ansible_collections.rackrail.vllm.plugins.plugin_utils.base.csv_rows import Quotes, Row
from ansible_collections.rackrail.vllm.plugins.plugin_utils.base.problems import Refusal, listing
from ansible_collections.rackrail.vllm.plugins.plugin_utils.engines.vllm.flags import BATCH_OWNED, SHORT_NAMES
from rackrail.batch import job
from rackrail.batch.answers import rejects_file, write_rows
from rackrail.batch.prompts import kind_of, parquet, read_prompts
from rackrail.cluster import Cluster
from rackrail.errors import ClusterError, InputError
from rackrail.jobs.ray_jobs import RayJobs

_RESUME = "The finished rows are kept on the cluster. Run the same command again to resume."

Progress = Callable[[int, int, str], None]


class BatchResult(TypedDict):
    output: str
    answered: int
    cut_off: int
    rejected: int
    rejects_file: str | None
    notices: list[str]


def run_batch(
    cluster: Cluster,
    prompts: str | os.PathLike[str],
    output: str | os.PathLike[str],
    *,
    model: str,
    ray_cluster: str | None = None,
    column: str | None = None,
    answer_column: str = "answer",
    encoding: str | None = None,
    quotes: Quotes = "auto",
    raw: bool = False,
    sampling: Mapping[str, Any] | None = None,
    args: Mapping[str, Any] | None = None,
    tensor: int | None = None,
    pipeline: int | None = None,
    copies: int | None = None,
    batch_size: int | None = None,
    force: bool = False,
    on_progress: Progress | None = None,
) -> BatchResult:
    """`model` is one of the cluster's `models`, or a path on its nodes. `args` are vLLM's flags, as for a service.

    `encoding` is that of a file with no byte-order mark that is not UTF-8. `quotes` says whether a table's quotes
    enclose cells (`csv`) or are part of them (`text`).
    `on_progress` is given the rows done, their total, and the stage.
    """
    target, rows = Path(output), read_prompts(Path(prompts), column, encoding=encoding, quotes=quotes)
    _check_output(target, Path(prompts), rows, answer_column, force=force)
    try:
        argv = to_argv(read_flags(args or {}, BATCH_OWNED, SHORT_NAMES))
    except Refusal as refused:
        raise InputError(str(refused)) from None
    lines = "".join(
        json.dumps({"row": row.number, "prompt": row.prompt}, default=str) + "\n" for row in rows if row.prompt
    )
    if not lines:
        raise InputError(f"No row of {prompts} can be used: row {rows[0].number} {rows[0].fault}.")
    sampling = {"max_tokens": 1024, **(sampling or {})}
    # The name leaves out the layout and the flags, so that a job that ran out of memory can go on with other ones.
    name = f"batch-{digest([lines, model, {'raw': raw, 'sampling': sampling}])}"
    with cluster.jobs(ray_cluster) as jobs:
        spec = jobs.head.spec
        request: job.Request = {
            "model": model if model.startswith("/") else f"{spec['env']['RACKRAIL_MODELS']}/{model}",
            "journal": f"{spec['home']}/batches/{name}.jsonl",
            "flags": argv,
            "raw": raw,
            "sampling": sampling,
            "tensor": tensor,
            "pipeline": pipeline,
            "copies": copies,
            "batch_size": batch_size,
        }
        _see_through(jobs, _job_for(jobs, name, request, lines), lines.count("\n"), on_progress)
        journal = (line for line in jobs.head.lines(["cat", request["journal"]]) if line.startswith(b"{"))
        result = _write(target, rows, {entry["row"]: entry for entry in map(json.loads, journal)}, answer_column)
        list(jobs.head.lines(["rm", request["journal"]]))
    return result


def _check_output(output: Path, prompts: Path, rows: Sequence[Row], answer_column: str, *, force: bool) -> None:
    if kind_of(output) == "parquet":
        parquet()
    if output.resolve() == prompts.resolve():
        raise InputError("The answers would replace the prompts. Name another file for them.")
    for file in (output, rejects_file(output)):
        if file.exists() and not force:
            raise InputError(f"{file} exists. Name another output, or give --force.")
    if not os.access(output.absolute().parent, os.W_OK):
        raise InputError(f"Cannot write in {output.absolute().parent}. Make that folder, or name another output.")
    for added in (answer_column, _reason_column(rows, answer_column)):
        if _has_column(rows, added):
            raise InputError(f"{prompts} has a column {added} already. Name another with --answer-column.")


def _has_column(rows: Sequence[Row], name: str) -> bool:
    return any(isinstance(row.fields, dict) and name in row.fields for row in rows)


def _reason_column(rows: Sequence[Row], answer_column: str) -> str:
    """The prompts may be the output of an earlier batch, and so have a finish_reason already."""
    is_taken = answer_column == "finish_reason" or _has_column(rows, "finish_reason")
    return f"{answer_column}_finish_reason" if is_taken else "finish_reason"


def _job_for(jobs: RayJobs, name: str, request: job.Request, lines: str) -> str:
    for found in jobs.all():
        if found["id"].startswith(name) and found["state"] in ("pending", "running"):
            return found["id"]
    files = {"request.json": json.dumps(request), "prompts.jsonl": lines}
    files |= {"batch_job.py": inspect.getsource(job), "engine_report.py": inspect.getsource(introspect)}
    packed = zip_archive.pack((file, text.encode(), False) for file, text in files.items())
    if len(packed) > zip_archive.LIMIT:
        raise InputError(
            f"The zipped prompts are {len(packed) >> 20} MiB, and Ray's limit is {zip_archive.LIMIT >> 20} MiB. "
            "Split the file."
        )
    return jobs.submit(["python3", "batch_job.py"], working_dir=packed, job_id=f"{name}-{secrets.token_hex(2)}")


def _see_through(jobs: RayJobs, job_id: str, total: int, on_progress: Progress | None) -> None:
    done, last = 0, collections.deque[str](maxlen=400)
    try:
        for line in _lines(jobs.logs(job_id)):
            if line.startswith(job.MARK):
                progress = json.loads(line.removeprefix(job.MARK))
                done = progress.get("done", done)
                if on_progress:
                    on_progress(done, total, progress["stage"])
            else:
                last.append(line)
        state = jobs.get(job_id)["state"]
    except (ClusterError, InputError) as error:
        raise ClusterError(f"{error}\n  {_RESUME}") from error
    if state != "succeeded":
        why = f": {last_words(chr(10).join(last))}" if state == "failed" else ""
        raise ClusterError(
            f"The batch has {state} after {done} of {total} rows{why}.\n"
            f"  `rackrail jobs logs {job_id}` has its log. {_RESUME}"
        )


def _lines(pieces: Iterable[str]) -> Iterator[str]:
    rest = ""
    for piece in pieces:
        *whole, rest = (rest + piece).split("\n")
        yield from whole
    yield rest


def _write(output: Path, rows: Sequence[Row], outcomes: Mapping[int, job.RowState], answer_column: str) -> BatchResult:
    answered, rejected, reason_column = [], [], _reason_column(rows, answer_column)
    for row in rows:
        if not row.fault and row.number not in outcomes:
            raise ClusterError(f"The job has ended without an answer for row {row.number}.\n  {_RESUME}")
        if fault := row.fault or outcomes[row.number].get("fault"):
            rejected.append({"row": row.number, "reason": f"It {fault}.", "input": row.fields})
        elif isinstance(row.fields, dict):
            outcome = outcomes[row.number]
            answered.append(
                {**row.fields, answer_column: outcome["answer"], reason_column: outcome.get("finish_reason")}
            )
    rejects = rejects_file(output)
    if rejected:
        write_rows(rejects, rejected)
    else:
        rejects.unlink(missing_ok=True)
    write_rows(output, answered)
    return {
        "output": str(output),
        "answered": len(answered),
        "cut_off": sum(row[reason_column] == "length" for row in answered),
        "rejected": len(rejected),
        "rejects_file": str(rejects) if rejected else None,
        "notices": _notices(rows),
    }


def _notices(rows: Sequence[Row]) -> list[str]:
    if not (starts := [str(row.number) for row in rows if row.may_be_several]):
        return []
    return [
        f"Quotes join several lines into one row, from line {listing(starts)}. "
        "If each line is a row, run again with --quotes text. If the joined rows are intended, give --quotes csv."
    ]
