"""Logs as people keep them: plain or compressed, in UTF-8 or as PowerShell saves them."""

import bz2
import codecs
import contextlib
import gzip
import io
import lzma
import os
import sys
import zlib
from collections.abc import Iterator
from pathlib import Path
from typing import Any

from ansible_collections.rackrail.vllm.plugins.plugin_utils.diagnosis.findings import Diagnosis, diagnose
from ansible_collections.rackrail.vllm.plugins.plugin_utils.diagnosis.scanning import PIECE, scan
from rackrail.errors import InputError

_UNPACKERS: dict[bytes, Any] = {b"\x1f\x8b": gzip.open, b"BZh": bz2.open, b"\xfd7zXZ": lzma.open}


def diagnose_logs(*files: str | os.PathLike[str]) -> Diagnosis:
    """The files are taken to be the nodes of one failure. `-` is standard input."""
    return diagnose({os.fspath(file): scan(_pieces(os.fspath(file))) for file in files})


def _pieces(file: str) -> Iterator[str]:
    try:
        with contextlib.ExitStack() as opened:
            stream: Any = sys.stdin.buffer if file == "-" else opened.enter_context(Path(file).open("rb"))
            if unpack := next((own for magic, own in _UNPACKERS.items() if stream.peek(8).startswith(magic)), None):
                stream = opened.enter_context(unpack(stream))
            yield from _decoded(stream, file)
    except (OSError, EOFError, zlib.error, lzma.LZMAError) as error:
        raise InputError(
            f"Cannot read {file}: {getattr(error, 'strerror', None) or error}. Name a log file."
        ) from error


def _decoded(stream: io.BufferedReader, file: str) -> Iterator[str]:
    first = stream.peek(8)
    if first.startswith((b"PK\x03\x04", b"\x28\xb5\x2f\xfd", b"LPKSHHRH", b"\x89PNG", b"\xff\xd8\xff", b"%PDF")):
        raise InputError(f"{file} is not text. Unpack it, or give the log as text, gzip, bzip2 or xz.")
    is_utf16 = first.startswith((codecs.BOM_UTF16_LE, codecs.BOM_UTF16_BE))
    decoder = codecs.getincrementaldecoder("utf-16" if is_utf16 else "utf-8-sig")("replace")
    held = bytearray()
    # What can be read of an archive that is cut short still counts.
    with contextlib.suppress(EOFError):
        while data := stream.read1(PIECE):
            held += data
            if len(held) >= PIECE:
                yield decoder.decode(held)
                held.clear()
    yield decoder.decode(held, final=True)
