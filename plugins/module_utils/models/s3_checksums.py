"""The checksums that S3 keeps for an object, worked out again from a file."""

from __future__ import annotations

import base64
import hashlib
import re
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from typing import Any, Protocol

from .hashes import RunningHash

_CRC_BYTES = {"crc64nvme": 8, "crc32c": 4, "crc32": 4}
_ALGORITHMS = ("sha256", "sha1", *_CRC_BYTES)


@dataclass(frozen=True)
class Checksum:
    """`value` is in hex. With `parts`, it is the checksum of the checksums of that many parts of an upload."""

    algorithm: str
    value: str
    parts: int | None


def checksum_of(head: Mapping[str, Any]) -> Checksum | None:
    """`head` is the answer to HeadObject. Only an object that is not encrypted is sure to have an MD5 as its ETag."""
    etag = re.fullmatch(r'"?([0-9a-f]{32})(?:-(\d+))?"?', head["ETag"])
    for algorithm in _ALGORITHMS:
        if given := head.get(f"Checksum{algorithm.upper()}"):
            value, __, parts = given.partition("-")
            if not parts and etag and head.get("ChecksumType") == "COMPOSITE":
                parts = etag[2]
            return Checksum(algorithm, base64.b64decode(value).hex(), int(parts) if parts else None)
    if etag and not head.get("ServerSideEncryption"):
        return Checksum("md5", etag[1], int(etag[2]) if etag[2] else None)
    return None


class _Digest(RunningHash, Protocol):
    def digest(self) -> bytes: ...


class _Crc:
    def __init__(self, algorithm: str) -> None:
        # Only the downloader's venv has it.
        from awscrt import checksums  # type: ignore[import-untyped]  # noqa: PLC0415

        self._add, self._bytes, self._value = getattr(checksums, algorithm), _CRC_BYTES[algorithm], 0

    def update(self, piece: bytes) -> None:
        self._value = self._add(piece, self._value)

    def digest(self) -> bytes:
        return self._value.to_bytes(self._bytes, "big")


class Summer:
    """Takes a file's bytes in order. `cuts` are the offsets at which a new part begins."""

    def __init__(self, checksum: Checksum, cuts: Sequence[int]) -> None:
        self._checksum, self._cuts, self._offset = checksum, list(reversed(cuts)), 0
        self._parts = [self._new()]

    def _new(self) -> _Digest:
        algorithm = self._checksum.algorithm
        return _Crc(algorithm) if algorithm in _CRC_BYTES else hashlib.new(algorithm, usedforsecurity=False)

    def update(self, piece: bytes) -> None:
        while self._cuts and self._cuts[-1] <= self._offset + len(piece):
            length = self._cuts[-1] - self._offset
            self._parts[-1].update(piece[:length])
            self._parts.append(self._new())
            piece, self._offset = piece[length:], self._cuts.pop()
        self._parts[-1].update(piece)
        self._offset += len(piece)

    def value(self) -> str:
        if not self._checksum.parts:
            return self._parts[0].digest().hex()
        whole = self._new()
        whole.update(b"".join(part.digest() for part in self._parts))
        return whole.digest().hex()
