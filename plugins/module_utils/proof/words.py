"""A proof's result, for people."""

from __future__ import annotations

from ..contracts import proof as checks
from ..contracts.proof import Compared, Fault, Score, Summary
from .findings import NO_TIME
from .running import TRADES

_SUSPECTS = {
    checks.RECALL: "Suspect the KV cache's type, a sliding window, RoPE's settings or the attention backend.",
    checks.LONG_INPUT: "Suspect `pooler-config`, RoPE's settings or the attention backend.",
    checks.IMAGES: "Suspect the vision encoder's attention backend, `mm-processor-kwargs` or the chat template.",
    checks.LONG_ANSWER: "Suspect the decode kernels, captured graphs, speculative decoding or a default penalty.",
    checks.CHAT: "Check the chat template and the reasoning parser against the model's card.",
    checks.REASONING: "Check `reasoning-parser` against the model's card.",
    checks.TOOLS: "Check `tool-call-parser` and the chat template against the model's card.",
    checks.SCHEMA: "Check `structured-outputs-config` and `reasoning-parser`.",
    checks.LOAD: "Suspect a race in the all-to-all backend or the KV connector, or a kernel for large batches.",
    checks.SAMPLING: "Suspect speculative decoding or the sampler's kernels.",
    checks.RANKS: "Suspect that rank's GPUs and NICs; `rackrail check --fabric` tests them.",
    checks.COMPARISON: "Suspect a quantisation, a kernel or a model config that differs, and else the GPUs.",
    checks.POOLS: "Suspect the KV connector, or a flag that differs between the pools.",
    checks.QUESTIONS: "`rackrail evaluate --save` keeps every reply, to see which are wrong.",
}


def summary_rows(summary: Summary) -> list[tuple[str, str, str]]:
    """Each check, its outcome and the detail. A check that was cut short has two rows."""
    outcomes = {"proved": summary["proved"], "accepted": summary["accepted"], "left out": summary["left_out"]}
    return [
        (check, name, found[check]) for check in checks.CHECKS for name, found in outcomes.items() if check in found
    ]


def notices_of(replica: str, summary: Summary) -> list[str]:
    """What an operator could mend: a loss, a doubt, or a budget that was too small. `status` has the rest."""
    return [
        f"{replica}: {check} was {outcome}{'' if outcome == 'accepted' else ':'} {detail}."
        + (" `proof.seconds` allows more." if NO_TIME in detail and check != checks.QUESTIONS else "")
        for check, outcome, detail in summary_rows(summary)
        if outcome == "accepted" or (outcome == "left out" and (NO_TIME in detail or check == checks.LOAD))
    ]


def fault_lines(fault: Fault) -> list[str]:
    """What has changed, what to suspect, and how to go ahead all the same."""
    check, changed = fault["check"], fault["changed"]
    since = ""
    if changed is not None:
        since = f"Changed since the last good release: {', '.join(changed) or 'no setting that the plan shows'}."
    if check == checks.QUESTIONS:
        way_out = "If that score will do, lower `proof.floor`."
    elif check in TRADES and changed:
        way_out = f"If this is a trade that you mean to make, set `proof: {{accept: [{', '.join(changed)}]}}`."
    elif check == checks.RECALL:
        way_out = "If the model itself cannot use so long a context, lower `max-model-len` or `proof.context`."
    else:
        way_out = f"To go ahead without this check, set `proof: {{skip: [{check}]}}`."
    return [f"{since} {suspects_of(fault)}".strip(), way_out]


def suspects_of(fault: Fault) -> str:
    return _SUSPECTS[fault["check"]]


def comparison_line(changes: Compared) -> str:
    return (
        f"Of {changes['shared']:,} shared questions, the saved result had {changes['right_before']:,} right. "
        f"{changes['lost']:,} went from right to wrong, and {changes['gained']:,} the other way."
    )


def score_lines(score: Score) -> list[str]:
    lines = [
        f"{100 * score['score']:.1f} % right. With the margin of error that is "
        f"{100 * score['low']:.1f} to {100 * score['high']:.1f} %, at 95 % confidence.",
        f"That is {score['right']:,} of {score['asked']:,} questions, asked {score['concurrency']} at once.",
    ]
    if score["asked"] < score["questions"]:
        lines.append(f"They are a sample of the file's {score['questions']:,}.")
    if score["cut_off"]:
        lines.append(f"Wrong answers that were cut off: {score['cut_off']:,}. --max-tokens allows longer ones.")
    if score["refused"]:
        lines.append(f"Questions that were refused, as when one does not fit the context: {score['refused']:,}.")
    return lines
