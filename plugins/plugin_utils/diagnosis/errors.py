"""Lines that have the form of an error, whatever they say. A log that has one is not called healthy."""

import re
from collections.abc import Iterator
from dataclasses import dataclass
from enum import IntEnum

from ...module_utils.engine.engine_log import FAILED_WHILE_SERVING, follows_from_another
from ...module_utils.engine.native_errors import FORMS, is_noise, native_error
from .log_text import Piece

_RAISED = re.compile(
    r"(?<![\w.])(?:\w{1,40}\.){0,6}\w{0,60}(?:Error|Exception)(?:(?:\([\w=]+\))?: |(?:\(\w+\))?$)"
    r"|\b(?:vllm[\w ]{0,20}|rackrail): error: "
)
_SOURCE_CODE = re.compile(r"(?:raise|except|class|import|from) +$")
_VAGUE = re.compile(
    r"Traceback \(most recent call last\)|\b(?:ERROR|CRITICAL|FATAL)\b|\berror: |\bKilled$"
    r'|"POST .*" 500\b'
)
_ANCHORS = dict.fromkeys(
    ("error", "exception", "traceback", "critical", "fatal", "killed", '" 500', *(form.anchor for form in FORMS))
)
_QUIET_LEVEL = re.compile(r"(?<![\w./-])(?:\w*warn(?:ing)?|info|debug)(?![\w./-])", re.IGNORECASE)


class Weight(IntEnum):
    """The most telling first."""

    CERTAIN = 0
    # At a library's error level.
    LOGGED = 1
    CONSEQUENCE = 2
    # Vague, but no later answer clears it.
    LASTING = 3
    VAGUE = 4


@dataclass(frozen=True, order=True)
class Error:
    """`text` is the `line` without its prefixes."""

    weight: Weight
    place: int
    text: str
    line: str

    @property
    def is_certain(self) -> bool:
        return self.weight == Weight.CERTAIN

    @property
    def is_cause(self) -> bool:
        return self.weight <= Weight.LOGGED

    @property
    def is_vague(self) -> bool:
        return self.weight == Weight.VAGUE


def errors_in(passage: Piece) -> Iterator[Error]:
    """In their order, up to the first that is certain."""
    for begin, end in sorted({span for anchor in _ANCHORS for span in passage.lines_with(anchor)}):
        line = passage.text[begin:end].strip()
        if found := _read(line):
            weight, text = found
            weight = max(weight, Weight.CONSEQUENCE) if follows_from_another(text) else weight
            yield Error(weight, passage.offset + begin, text[:1000], line)
            if weight == Weight.CERTAIN:
                return


def _read(line: str) -> tuple[Weight, str] | None:
    if is_noise(line):
        return None
    raised, native = _RAISED.search(line), native_error(line)
    if raised and not (_QUIET_LEVEL.search(line, 0, raised.start()) or _SOURCE_CODE.search(line, 0, raised.start())):
        # A library's line may quote an error, and then says more than that does.
        return Weight.CERTAIN, native[0] if native and line[raised.start() :] in native[0] else line[raised.start() :]
    if native:
        return Weight.CERTAIN if native[1] else Weight.LOGGED, native[0]
    vague = _VAGUE.search(line)
    # The access log has a failed request at the level INFO.
    if (
        vague
        and (vague[0].endswith("500") or not _QUIET_LEVEL.search(line, 0, vague.start()))
        and " kernel: " not in line
    ):
        # In a log of JSON objects, the message may stand before the level.
        text = line if '"message":' in line else line[vague.start() :]
        return Weight.LASTING if any(words in line for words in FAILED_WHILE_SERVING) else Weight.VAGUE, text
    return None
