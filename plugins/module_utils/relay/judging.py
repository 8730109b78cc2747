"""Judging a body without holding up the streams that the same process is copying."""

# A program, not a module: it forks and exits.
# pylint: disable=ansible-bad-function

from __future__ import annotations

import asyncio
import contextlib
import gc
import json
import os
import signal
import socket
import traceback
from collections.abc import Callable
from pathlib import Path
from typing import NoReturn, TypeVar, cast

from .refusals import Refusal
from .routes import FORM_PATHS

# Within both, a body is judged in milliseconds. The time goes by the number of values more than by the size.
_QUICK_BYTES = 2**20
_QUICK_PUNCTUATION = 30_000
_HUGE_BYTES = 8 * 2**20
_Verdict = TypeVar("_Verdict")


class Judge:
    def __init__(self) -> None:
        # One child for each bounds the memory, and huge bodies wait only for each other.
        self._large, self._huge = asyncio.Lock(), asyncio.Lock()

    async def run(self, path: str, body: bytes, judge: Callable[[], _Verdict]) -> _Verdict:
        """`judge` reads the body. It raises a Refusal, or returns something that JSON can carry."""
        is_small = len(body) <= _QUICK_BYTES and sum(map(body.count, b",[{")) <= _QUICK_PUNCTUATION
        if is_small and path not in FORM_PATHS:
            return judge()
        async with self._huge if len(body) > _HUGE_BYTES else self._large:
            return await _in_child(judge)


async def _in_child(judge: Callable[[], _Verdict]) -> _Verdict:
    """A thread would not do: the JSON parser holds the interpreter's lock until it is done."""
    ours, theirs = socket.socketpair()
    with ours:
        with theirs:
            if not (child := os.fork()):
                _report(judge, theirs)
        ours.setblocking(False)
        said = b""
        try:
            while piece := await asyncio.get_running_loop().sock_recv(ours, 2**16):
                said += piece
        except asyncio.CancelledError:
            with contextlib.suppress(ProcessLookupError):
                os.kill(child, signal.SIGKILL)
            raise
    if not said:
        raise Refusal("The front door could not check this request.", status=503)
    verdict, refusal = json.loads(said)
    if refusal:
        raise Refusal(*refusal)
    return cast("_Verdict", verdict)


def _report(judge: Callable[[], object], parent: socket.socket) -> NoReturn:
    try:
        gc.disable()
        # A client's connection would stay open for as long as this copy of it does.
        for descriptor in {int(path.name) for path in Path("/proc/self/fd").iterdir()} - {0, 1, 2, parent.fileno()}:
            with contextlib.suppress(OSError):
                os.close(descriptor)
        os.nice(5)
        try:
            verdict = json.dumps([judge(), None])
        except Refusal as refusal:
            verdict = json.dumps([None, [refusal.message, refusal.field, refusal.status]])
        parent.sendall(verdict.encode())
    except Exception:
        traceback.print_exc()
    finally:
        os._exit(0)
