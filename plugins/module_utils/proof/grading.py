"""Whether a reply has a question's answer, and what a number of right ones says."""

from __future__ import annotations

import math
import re
from decimal import Decimal

from ..engine.client import contains

_NUMBER = r"(?:(?<![\w)])-)?(?:\d{1,3}(?:,\d{3})+(?!\d)|\d+)(?:\.\d+)?|(?<![\w.])-?\.\d+"
# Where a reply says that its answer follows.
_FINAL = re.compile(
    r"(?<!#)####(?!#)(?![ \t]*\d+\. )(?=[ \t]*\$?-?\d)|\\boxed\{|answer(?: is\b|:)", re.IGNORECASE | re.MULTILINE
)
_Z = 1.96


def expected_of(answer: str) -> str:
    """GSM8K gives the working, and then #### and the result."""
    return answer.rpartition("####")[2].strip()


def is_right(expected: str, reply: str) -> bool:
    """A number or a letter is read after the last "answer is" or the like. Without that, the last one counts."""
    # LaTeX writes 1,000 as 1{,}000 or 1\,000.
    reply = re.sub(r"\{,\}|,?\\[,!]", ",", reply).replace("\u2212", "-").replace("-$", "-")
    # A box outranks whatever follows it.
    reply = re.sub(r"(?s)\A(.*\\boxed\{(?:[^{}]|\{[^{}]*\})*\}).*", r"\1", reply) if "\\boxed{" in reply else reply
    *working, final = _FINAL.split(reply)
    if re.fullmatch(_NUMBER, number := expected.strip("$%. ") if expected[:1] != "." else expected):
        given = (_stated_number(final) if working else []) or re.findall(_NUMBER, reply)[-1:]
        return len(given) == 1 and Decimal(given[0].replace(",", "")) == Decimal(number.replace(",", ""))
    if re.fullmatch(r"\(?[A-H]\)?", expected):
        # The article at the start of a sentence is no choice.
        letters = re.findall(r"\b[A-H]\b", final)[:1] if working else re.findall(r"\b(?!A [a-z]{3})[A-H]\b", final)
        return letters[-1:] == [expected.strip("()")]
    return contains(" ".join(reply.split()).casefold(), [" ".join(expected.rstrip(".").split()).casefold() or expected])


def _stated_number(final: str) -> list[str]:
    """In the sentence that gives the answer: a number in bold, or else the first after its last equals sign.

    A whole sentence after "Answer:" ends with its number.
    """
    sentence = re.split(r"\.\s|\n", final.lstrip("*: \n"))[0]
    if re.match(r"-?\\[dt]?frac", sentence):
        return re.findall(_NUMBER, sentence)
    bold = " ".join(re.findall(r"\*\*([^*]+)\*\*", sentence))
    rest = sentence.rpartition("=")[2]
    return (
        re.findall(_NUMBER, bold)[:1] or re.findall(_NUMBER, rest)[-1 if re.match(r"[A-Z][a-z]* ", rest) else 0 :][:1]
    )


def interval(right: int, asked: int) -> tuple[float, float]:
    """Wilson's, for 95 %. Unlike the usual formula, it holds for few questions and for scores near 0 or 1."""
    if not asked:
        return 0.0, 1.0
    centre = (right + _Z**2 / 2) / (asked + _Z**2)
    half = _Z * math.sqrt(right * (asked - right) / asked + _Z**2 / 4) / (asked + _Z**2)
    return max(centre - half, 0.0), min(centre + half, 1.0)


def is_worse(lost: int, gained: int) -> bool:
    """McNemar's test on the questions whose mark has changed: chance would do this once in a thousand times."""
    changed = lost + gained
    return 1000 * sum(math.comb(changed, count) for count in range(gained + 1)) < 1 << changed
