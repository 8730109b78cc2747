"""Lists the releases on pip's package index and keeps their Python source in a cache."""

import io
import json
import os
import re
import tempfile
import zipfile
from dataclasses import dataclass
from pathlib import Path, PurePosixPath
from urllib.parse import urljoin
from urllib.request import Request, urlopen

from rackrail.lab.cache import cache_folder
from rackrail.lab.machine import python_index

OLDEST = (0, 8, 3)
FINAL_WHEEL = re.compile(r"vllm-(\d+(?:\.\d+)+)-.*linux.*_x86_64\.whl")
READ_AHEAD = 1 << 21
TIMEOUT_SECONDS = 180


@dataclass(frozen=True)
class Wheel:
    version: str
    url: str
    size: int


class RemoteFile(io.RawIOBase):
    """A file on a web server that zipfile can seek in."""

    def __init__(self, wheel: Wheel) -> None:
        self.wheel = wheel
        self.position = 0
        self.start = 0
        self.block = b""

    def seekable(self) -> bool:
        return True

    def seek(self, offset: int, whence: int = os.SEEK_SET) -> int:
        self.position = offset + {os.SEEK_SET: 0, os.SEEK_CUR: self.position, os.SEEK_END: self.wheel.size}[whence]
        return self.position

    def read(self, size: int = -1) -> bytes:
        end = self.wheel.size if size < 0 else min(self.position + size, self.wheel.size)
        if end <= self.position:
            return b""
        if self.position < self.start or end > self.start + len(self.block):
            last = min(max(end, self.position + READ_AHEAD), self.wheel.size) - 1
            request = Request(self.wheel.url, headers={"Range": f"bytes={self.position}-{last}"})
            with urlopen(request, timeout=TIMEOUT_SECONDS) as response:
                if response.status != 206:
                    raise OSError(f"{self.wheel.url} is not served in ranges")
                self.start, self.block = self.position, response.read()
        data = self.block[self.position - self.start : end - self.start]
        self.position += len(data)
        return data


def numbers(version: str) -> tuple[int, ...]:
    return tuple(int(part) for part in version.split("."))


def wheels() -> list[Wheel]:
    """One wheel for each final release, oldest first."""
    page = f"{python_index()}/vllm/"
    request = Request(page, headers={"Accept": "application/vnd.pypi.simple.v1+json"})
    with urlopen(request, timeout=TIMEOUT_SECONDS) as response:
        files = json.load(response)["files"]
    found = {
        name[1]: Wheel(name[1], urljoin(page, file["url"]), file["size"])
        for file in files
        if (name := FINAL_WHEEL.fullmatch(file["filename"])) and numbers(name[1]) >= OLDEST
    }
    return [found[version] for version in sorted(found, key=numbers)]


def unpacked(wheel: Wheel) -> Path:
    """The directory that holds the wheel's METADATA and vllm/, fetched if the cache lacks it."""
    cache = cache_folder() / "vllm-sources"
    target = cache / wheel.version
    if target.is_dir():
        return target
    cache.mkdir(parents=True, exist_ok=True)
    # Renamed at the end, so that an interrupted download never passes for a release.
    with tempfile.TemporaryDirectory(dir=cache) as scratch, zipfile.ZipFile(RemoteFile(wheel)) as archive:
        root = Path(scratch) / wheel.version
        for member in sorted(archive.infolist(), key=lambda member: member.header_offset):
            path = PurePosixPath(member.filename)
            if path.parts[0] == "vllm" and path.suffix == ".py":
                archive.extract(member, root)
            elif path.parts[0].endswith(".dist-info") and path.name == "METADATA":
                root.mkdir(exist_ok=True)
                (root / "METADATA").write_bytes(archive.read(member))
        root.rename(target)
    return target
