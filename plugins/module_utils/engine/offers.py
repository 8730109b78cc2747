"""What an engine offers, by the flags with which it was started."""

from __future__ import annotations

from collections.abc import Sequence

from ..contracts.proof import Offers


def offers_of(argv: Sequence[str]) -> Offers:
    values = dict(zip(argv, [*argv[1:], ""]))
    flags = {word.partition("=")[0] for word in argv}

    def number(flag: str) -> int | None:
        return int(values[flag]) if values.get(flag, "").isdecimal() else None

    return {
        "batch": number("--max-num-seqs"),
        "context": number("--max-model-len"),
        # Logits cannot be compared with another release's log-probabilities.
        "most_logprobs": 0 if "logits" in values.get("--logprobs-mode", "") else number("--max-logprobs"),
        "tools": "--enable-auto-tool-choice" in flags,
        "reasoning": "--reasoning-parser" in flags,
        "given_template": "--chat-template" in flags,
    }
