"""A service's `verify`: questions with known answers, of the kind that its task takes."""

import base64
import dataclasses
import functools
from collections.abc import Callable, Collection, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from ...module_utils.contracts.release import EMBED, GENERATE, RERANK, TRANSCRIBE, Check, Task
from ..base import parsers
from ..base.parsers import read_settings, setting
from ..base.problems import did_you_mean, refusal
from ..base.tables import table

# The recording is stored with each release, and sent again as its liveness probe.
_LARGEST_RECORDING = 256 * 1024
_DATA = Path(__file__).parents[1] / "data"
_KINDS: dict[Task, str] = {GENERATE: "generate", EMBED: "search", RERANK: "search", TRANSCRIBE: "transcribe"}
_EXAMPLES = {
    "generate": '[{prompt: "The capital of France is", expect: Paris}]',
    "search": '[{query: "a pet", expect: "Dogs bark.", others: ["Rust is a language."]}]',
    "transcribe": "[{audio: hello.ogg, expect: hello}]",
}
_texts = parsers.list_of(parsers.text, split=False)


@dataclass(frozen=True)
class KnownAnswer:
    """`audio` is a file on the controller until `with_recordings` has read it, and then its content in base64."""

    prompt: str | None = setting(parsers.text)
    chat: str | None = setting(parsers.text)
    query: str | None = setting(parsers.text)
    others: tuple[str, ...] = setting(_texts, ())
    audio: str | None = setting(parsers.text)
    language: str | None = setting(parsers.quoted(parsers.matching(r"[a-z]{2,3}", "a language's code", '"en"')))
    expect: tuple[str, ...] = setting(_texts, ())
    adapter: str | None = setting(parsers.text)

    @property
    def kinds(self) -> list[str]:
        given = {
            "generate": self.prompt or self.chat,
            "search": self.query or self.others,
            "transcribe": self.audio or self.language,
        }
        return [kind for kind, is_given in given.items() if is_given]

    def check(self) -> Check:
        check: Check = {"prompt": self.prompt or self.query, "chat": self.chat, "expect": list(self.expect)}
        if self.others:
            check["others"] = list(self.others)
        if self.audio:
            check["audio"] = self.audio
        if self.language:
            check["language"] = self.language
        return check


def read_verify(raw: Any) -> tuple[KnownAnswer, ...]:
    if str(raw).lower() in ("false", "true", "no", "yes", "[]"):
        fix = f"Leave it out for the usual ones, or give your own, like {_EXAMPLES['generate']}."
        raise refusal("this is a list of questions, and no release serves until it has answered some", fix)
    answers = parsers.list_of(lambda item: read_settings(KnownAnswer, item), split=False)(raw)
    for answer in answers:
        if len(answer.kinds) != 1 or not (answer.expect and all(answer.expect)):
            what = (
                "each check needs a `prompt` or a `chat`, and what to `expect`; for other tasks, a `query` or `audio`"
            )
            raise refusal(what, f"Write it like {_EXAMPLES[next(iter(answer.kinds), 'generate')]}.")
        if answer.kinds == ["search"] and not (answer.query and answer.others and len(answer.expect) == 1):
            what = "a search needs a `query`, the one text to `expect` first, and `others`"
            raise refusal(what, f"Write it like {_EXAMPLES['search']}.")
        if answer.language and not answer.audio:
            raise refusal("`language` is that of a recording", f"Write it like {_EXAMPLES['transcribe']}.")
    return answers


def with_recordings(answers: Sequence[KnownAnswer], locate: Callable[[str], Path]) -> tuple[KnownAnswer, ...]:
    return tuple(
        dataclasses.replace(answer, audio=_recording(locate(answer.audio))) if answer.audio else answer
        for answer in answers
    )


def _recording(path: Path) -> str:
    try:
        if not 0 < path.stat().st_size <= _LARGEST_RECORDING:
            fix = "Use a few seconds of speech, as Ogg, MP3 or FLAC."
            raise refusal(f"{path} is empty, or over {_LARGEST_RECORDING // 1024} KiB", fix)
        return base64.b64encode(path.read_bytes()).decode()
    except OSError as error:
        raise refusal(f"cannot read {path}: {error.strerror}", "Give its path from the inventory's folder.") from None


@functools.cache
def _usual(kind: str) -> tuple[KnownAnswer, ...]:
    return with_recordings(read_verify(table("known_answers")[kind]), _DATA.joinpath)


def checks_of(answers: Sequence[KnownAnswer], task: Task, adapter: str | None = None) -> list[Check]:
    """An adapter with no checks of its own must pass the model's."""
    own = [answer for answer in answers if answer.adapter == adapter]
    if not own:
        return checks_of(answers, task) if adapter else [answer.check() for answer in _usual(_KINDS[task])]
    return [answer.check() for answer in own]


def require_suited(answers: Sequence[KnownAnswer], task: Task | None, adapters: Collection[str]) -> None:
    """`task` is None while the model's config has not been seen."""
    for answer in answers:
        if task and answer.kinds != [_KINDS[task]]:
            fix = f"Leave it out, or write it like {_EXAMPLES[_KINDS[task]]}."
            raise refusal(f"the service's task is {task}, which this check does not suit", fix, "verify")
        if answer.adapter and answer.adapter not in adapters:
            fix = did_you_mean(answer.adapter, adapters, "Add it to lora-modules in `args`, outside any vault.")
            raise refusal(f"there is no adapter {answer.adapter!r}", fix, "verify")
