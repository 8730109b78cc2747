"""The forms in which the libraries beneath vLLM report an error. They print it, and often abort with no traceback."""

from __future__ import annotations

import re
from typing import NamedTuple


class Form(NamedTuple):
    """Every such line has the `anchor`, in some case. A library also logs at its error level what it gets over."""

    anchor: str
    pattern: re.Pattern[str]
    is_fatal: bool


def _form(anchor: str, pattern: str, *, is_fatal: bool = True) -> Form:
    return Form(anchor, re.compile(pattern), is_fatal)


# A path with a line number. Its length is bounded, as a log may have a line of many megabytes.
_PLACE = r"(?<![\w./-])[\w./-]{1,300}:\d+"
FORMS = (
    # MoRI's log and its checks. NVSHMEM and rocSHMEM have the same checks.
    _form("] [error]", r"(?:\[\w+\] )?\[error\] ", is_fatal=False),
    _form("] [critical]", r"(?:\[\w+\] )?\[critical\] "),
    _form(" failed with ", rf"\[{_PLACE}\] [\w ]+ failed with "),
    # NVSHMEM.
    _form("status: ", rf"{_PLACE}: (?:non-zero|error) status: "),
    _form("null value", rf"{_PLACE}: NULL value "),
    _form("nvshmem", r"(?<![\w./-])[\w./-]{0,300}nvshmem[\w./-]{0,300}:(?:\w+:)?\d+: ", is_fatal=False),
    _form("exiting", rf"{_PLACE}: .*, exiting ?\.\.\."),
    # DeepEP and DeepGEMM, from a kernel and from the host.
    _form("deepep", r"DeepEP (?:[^:]{0,80}timeout|error:)"),
    _form("assertion", rf"Assertion failed: {_PLACE}|(?:{_PLACE}: .{{0,500}})?Assertion [`'].{{1,500}}['`] failed"),
    _form("exception (", rf"\w+ exception \({_PLACE}\): "),
    # UCX, and the signal handler that it installs.
    _form("ucx", r"UCX +ERROR ", is_fatal=False),
    _form("ucx", r"UCX +FATAL "),
    _form("caught signal", r"Caught signal \d+ \("),
    # NIXL, PyTorch and gRPC log as glog does. Ray has the level after the time.
    *(_form(suffix, r"\b[EF]\d{4} [\d:.]{8,30} +(?:\d+ )?[\w./-]+:\d+\] ", is_fatal=False) for suffix in (".c", ".h")),
    _form(" e ", r"\[[\d-]+ [\d:,]+ E \d+ \d+\] ", is_fatal=False),
    _form(" c ", r"\[[\d-]+ [\d:,]+ [CF] \d+ \d+\] "),
    _form("check failed", r"Check failed: "),
    # NCCL and RCCL warn of everything.
    _form("ccl warn", r"[NR]CCL WARN .*(?i:fail|error|invalid|unable|timeout|timed out|abort)", is_fatal=False),
    _form("[fatal error]", r"\[FATAL ERROR\]"),
    _form("ccl failure", r"Test [NR]CCL failure "),
    # HIP, CUDA and their libraries. HIP's runtime prints at level 0 only what it cannot get over.
    _form(" us: ", r"(?<!\S):0:\w+\.[ch]pp *:\d+ *: \d+d? us: "),
    _form("error", r"\b(?:HIP|Hip|CUDA|Cuda|rocBLAS|rocblaslt|hipBLASLt|MIOpen|LLVM) (?i:error)\b"),
    _form("failure", r"\b(?:HIP|Hip|CUDA|Cuda) failure\b"),
    _form("hsa_status_error", r"(?:Queue \w+ [Aa]borting with error ?: )?HSA_STATUS_ERROR"),
    _form("hiperror", r"\bhipError(?!NotReady|PeerAccessAlreadyEnabled|_t)\w+", is_fatal=False),
    _form("by gpu", r"(?:Memory access fault|HW Exception) by GPU"),
    # AITER.
    _form("[aiter", rf"\[AITER\] {_PLACE}|\[aiter ERROR\]|\[aiter\] .{{0,100}}failed jit build"),
    # Any process.
    _form("terminate called", r"terminate called "),
    _form("fatal python error", r"Fatal Python error: "),
    _form("fault", r"Segmentation fault|Segfault encountered"),
    _form("core dumped", r"[A-Z][a-z ]{1,30} +\(core dumped\)"),
    _form(" received at ", r"\*\*\* SIG(?:SEGV|ABRT|BUS|ILL|FPE) received at "),
)
# Healthy engines print these as errors. Ray prints a stack when it ends a worker; one that crashes has a line above it.
_NOISE = re.compile(
    r"metrics exporter agent|is over 95% full|Unable to register cu\w+ factory|Failed to import Triton kernels"
    r"|Error retrieving safetensors|\*\*\* SIGTERM received at |logging\.cc:\d+: +(?:PC: )?@ "
)
_RAISED = re.compile(r"(?:Error|Exception|rackrail: error): ")
_QUIET_LEVEL = re.compile(r"\bWARNING\b|\bNCCL INFO\b")


def is_noise(line: str) -> bool:
    """Not if those words are the message of an error that was raised."""
    noise = _NOISE.search(line)
    return bool(noise and not _RAISED.search(line, 0, noise.start()))


def native_error(line: str) -> tuple[str, bool] | None:
    """The line from where the library's own words begin, and whether the library gives up."""
    lower = line.lower()
    found = [
        (match.start(), form.is_fatal)
        for form in FORMS
        if form.anchor in lower and (match := form.pattern.search(line))
    ]
    if not found or is_noise(line) or _QUIET_LEVEL.search(line):
        return None
    return line[min(start for start, __ in found) :].strip()[:1000], any(is_fatal for __, is_fatal in found)
