"""Logs as people keep them: plain or compressed, in UTF-8 or as PowerShell saves them."""

import bz2
import codecs
import contextlib
import gzip
import io
import lzma
import os
import re
import sys
import zlib
from collections.abc import Iterable, Iterator
from pathlib import Path
from typing import Any

from ansible_collections.rackrail.vllm.plugins.plugin_utils.diagnosis.findings import Diagnosis, diagnose
from ansible_collections.rackrail.vllm.plugins.plugin_utils.diagnosis.log_text import PIECE
from ansible_collections.rackrail.vllm.plugins.plugin_utils.diagnosis.scanning import scan
from rackrail.errors import InputError

_UNPACKERS: dict[bytes, Any] = {b"\x1f\x8b": gzip.open, b"BZh": bz2.open, b"\xfd7zXZ": lzma.open}
_UNPACK = "Unpack it, and name the logs in it."
_AS_TEXT = "Give what `journalctl --output=short-iso` prints."
# What each is and what to do, by a pattern of its first bytes.
_NO_LOGS = {
    rb"PK\x03\x04|7z\xbc\xaf|.{257}ustar[\0 ]": ("an archive", _UNPACK),
    rb"\x28\xb5\x2f\xfd": ("packed by zstd", _UNPACK),
    rb"LPKSHHRH": ("a binary journal", _AS_TEXT),
    rb"__CURSOR=": ("a journal's binary export", _AS_TEXT),
    rb"\x89PNG|\xff\xd8\xff|%PDF": ("a picture or a PDF", "Give the log as text."),
}
# Signs of a binary file. A log may have a terminal's codes, and a long run of zeros from a power cut or a rotation.
_CONTROL = re.compile(r"[\x01-\x06\x10-\x1a\x1c-\x1f]|\x00(?<!\x00\x00)\x00{0,15}+(?!\x00)")
_MOST_CONTROLS = 0.02
_SAMPLE = 2**14
_NOTHING = re.compile(r"(?:[\s\x00]++|-- (?:No entries|(?:Logs|Journal) begins? at [^\n]*) --)*+")


def diagnose_logs(*files: str | os.PathLike[str]) -> Diagnosis:
    """The files are taken to be the nodes of one failure. `-` is standard input."""
    return diagnose({os.fspath(file): scan(_pieces(os.fspath(file))) for file in files})


def _pieces(file: str) -> Iterator[str]:
    try:
        with contextlib.ExitStack() as opened:
            stream: Any = sys.stdin.buffer if file == "-" else opened.enter_context(Path(file).open("rb"))
            if unpack := next((read for magic, read in _UNPACKERS.items() if stream.peek(8).startswith(magic)), None):
                stream = opened.enter_context(unpack(stream))
            yield from _text_only(_decoded(stream, file), file)
    except (OSError, EOFError, zlib.error, lzma.LZMAError) as error:
        raise InputError(
            f"Cannot read {file}: {getattr(error, 'strerror', None) or error}. Name a log file."
        ) from error


def _text_only(pieces: Iterable[str], file: str) -> Iterator[str]:
    """A file in which no fault could show must not pass for a healthy log."""
    length, controls, is_empty = 0, 0, True
    for piece in pieces:
        sample = piece[:_SAMPLE]
        length += len(sample) - sample.count("\0")
        controls += len(_CONTROL.findall(sample))
        is_empty = is_empty and bool(_NOTHING.fullmatch(piece))
        if not is_empty and controls > max(_MOST_CONTROLS * length, 1):
            raise InputError(f"{file} is binary, and not a log. Give the log as text, gzip, bzip2 or xz.")
        yield piece
    if is_empty:
        name = "Standard input" if file == "-" else file
        raise InputError(f"{name} is empty. Engines log to standard error too, so save the log with 2>&1.")


def _decoded(stream: io.BufferedReader, file: str) -> Iterator[str]:
    first = stream.peek(512)
    for start, (kind, fix) in _NO_LOGS.items():
        if re.match(start, first, re.DOTALL):
            raise InputError(f"{file} is {kind}, and not text. {fix}")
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
