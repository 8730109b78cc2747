"""Reading an engine's log: the stage that a start has reached, and the first real error."""

from __future__ import annotations

import re
from collections.abc import Iterable, Mapping, Sequence
from typing import TypedDict

from .native_errors import is_noise, native_error

# In the order of a start. Ranks report out of step, so the furthest stage counts.
_STAGES = (
    (r"^rackrail: (waiting for .*)", r"\1"),
    (r"^rackrail: Ray has all|non-default args|Launching vLLM|vLLM API server version", "starting vLLM"),
    (r"Initializing a V\d LLM engine|Started DP Coordinator", "connecting the ranks"),
    (r"Starting to load model", "loading the weights"),
    (r"Loading \w+ checkpoint shards: +(\d+%)", r"loading the weights, \1"),
    (r"Loading weights took|Model loading took", "compiling and sizing the KV cache"),
    (r"KV cache size", "warming up"),
    (r"Capturing (?:CUDA )?graph", "capturing graphs"),
    (r"Starting vLLM (?:API )?server", "starting the API server"),
)
_COLOUR = re.compile(r"\x1b\[[0-9;]*[A-Za-z]")
_PREFIX = re.compile(
    r"^(?:\([^()]*pid=\d+[^()]*\)\s*|\[rank\d+\]:\s*|(?:ERROR|CRITICAL) [\d-]+ [\d:]+ \[[^\]]+\]\s?|\s+)*"
)
_HARMLESS = re.compile(r"^(?:WARNING|INFO|DEBUG)\b|^\[?W\d{3,4} |^[\d: ,-]+\s(?:WARNING|INFO)\b|^\w*Warning\b")
_ERROR = re.compile(
    r"^(?:\w+\.)*\w*(?:Error|Exception)(?:\(\w+\))?(?::|$)|^(?:vllm[\w ]*|rackrail): error: |^docker: |^Value error, "
)
# What the other processes say when one has failed.
_CONSEQUENCE = re.compile(
    r"initialization failed|See root cause|EngineDeadError|Executor failed"
    r"|Connection (?:closed|reset) by peer|Broken pipe"
    r"|died unexpectedly|\bcancelled\b|CancelledError|Failed to recv|failed to recv|ActorDiedError|^rackrail: the "
    r"|^rackrail: \w+ ended with status"
)
# Such an error does not say of which file or setting it speaks. One that is raised in its place does.
_NAMES_NOTHING = re.compile(r"(?:\w+\.)*(?:JSONDecodeError|UnicodeDecodeError|KeyError):")
_CHAINED = re.compile(r"During handling of the above exception|The above exception was the direct cause")
_ECHO = re.compile(r"non-default args|args: Namespace|with config: |Unknown vLLM environment|following environment var")
_KILLED = re.compile(r"^rackrail: .* was killed by signal|^rackrail: the container ended with status 137")

# The doctor looks for these in lower case. An engine has been launched, has been told to stop, or has served:
LAUNCHED = ("vllm api server version", "non-default args", "launching vllm")
TOLD_TO_STOP = ("api server: shutdown triggered", "shutting down fastapi http server")
SERVED = ('completions http/1.1" 200', "ready to roll", *(f"generation throughput: {digit}" for digit in "123456789"))
# What the API server logs when it refuses a request, or a client hangs up.
CLIENTS_ERRORS = (
    *(f"vllm{kind}error" for kind in ("client", "validation", "notfound", "unprocessableentity")),
    *("loraadapternotfounderror", "requestvalidationerror", "clientdisconnect", "error with model "),
    *("this model's maximum context length is", "is longer than the maximum model length", "' is too large: "),
    *("conversation roles must alternate", "default chat template is no longer allowed", "tool choice requires --"),
)
OF_A_CLIENT = (*CLIENTS_ERRORS, "received request ", "generated response ", "error in preprocessing prompt inputs")
# A worker or a KV transfer has failed. The engine may go on answering, so a later answer proves nothing.
FAILED_WHILE_SERVING = ("hit an exception", "transfer fail")
# The model has written a tool call badly, and the client gets it as text.
UNPARSED_CALL = "error in extracting tool call"
_API_SERVER = re.compile(r"\(apiserver|\[(?:serving\w*|api_server|api_router|server_utils|chat_utils|connections)\.py:")

CAUSE, CONSEQUENCE = 0, 1


class LoggedError(TypedDict):
    kind: int
    time: float
    text: str


def stage(lines: Iterable[str]) -> str:
    furthest, description = -1, "starting"
    for line in lines:
        if line.startswith("rackrail: starting"):
            furthest, description = -1, "starting"
        for position, (pattern, template) in enumerate(_STAGES):
            found = re.search(pattern, line) if position >= furthest else None
            if found:
                furthest, description = position, found.expand(template)
    return description


def absent_from(lines: Iterable[str], patterns: Sequence[str]) -> list[str]:
    """The patterns that no line matches. A line in which vLLM only repeats its settings proves nothing."""
    said = [_COLOUR.sub("", line) for line in lines if not _ECHO.search(line)]
    return [pattern for pattern in patterns if not any(re.search(pattern, line, re.IGNORECASE) for line in said)]


def first_error(lines: Sequence[tuple[float, str]]) -> LoggedError | None:
    """The earliest line that is a cause, or else that a library logged as an error, or else a consequence."""
    texts = [_PREFIX.sub("", _COLOUR.sub("", line)).rstrip() for __, line in lines]
    errors: list[LoggedError] = []
    logged: list[LoggedError] = []
    for number, text in enumerate(texts):
        if _CHAINED.match(text) and errors and _NAMES_NOTHING.match(errors[-1]["text"]):
            errors[-1]["kind"] = CONSEQUENCE
        if _HARMLESS.match(text) or is_noise(text) or any(words in text.lower() for words in OF_A_CLIENT):
            continue
        time, native = lines[number][0], native_error(text)
        if _KILLED.match(text):
            errors.append({"kind": CAUSE, "time": time, "text": text})
        elif _CONSEQUENCE.search(text) and (native or _ERROR.search(text) or text.startswith("rackrail: ")):
            errors.append({"kind": CONSEQUENCE, "time": time, "text": text})
        elif _ERROR.search(text):
            # pydantic names the reason on the lines that follow.
            detail = texts[number + 1 : number + 3] if "validation error" in text else []
            reason = [line for line in detail if line and not line.startswith(("For further", "rackrail: "))]
            whole = " ".join([text, *reason]).partition(" [type=")[0]
            errors.append({"kind": CAUSE, "time": time, "text": whole[:1000]})
        elif native:
            (errors if native[1] else logged).append({"kind": CAUSE, "time": time, "text": native[0]})
    return min([*errors, *logged], key=lambda error: error["kind"], default=None)


def follows_from_another(error: str) -> bool:
    return bool(_CONSEQUENCE.search(error))


def is_of_the_api_server(lower_line: str) -> bool:
    return bool(_API_SERVER.search(lower_line)) and "enginedead" not in lower_line


def earliest(errors: Mapping[str, LoggedError]) -> str | None:
    """The host on which the trouble began."""
    return min(errors, key=lambda host: (errors[host]["kind"], errors[host]["time"]), default=None)
