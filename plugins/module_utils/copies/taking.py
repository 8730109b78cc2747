"""Taking a model or an image that another node offers."""

from __future__ import annotations

import contextlib
import http.client
import json
import os
import shutil
import subprocess
import tempfile
import time
from collections.abc import Iterator
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass, field
from pathlib import Path
from urllib.parse import quote

from ..base.system import SEARCH_PATH, NodeError
from ..models.hashes import READERS, Hashes, Meter
from ..models.hub_download import Refused, require_space
from ..models.intake import INCOMING, MANIFEST, Expected, admit, read_manifest
from ..software.image_store import keeping_room

_PIECE = 1 << 20
_FIX = "Run again to go on. With rackrail_copy_between_nodes: false, each node fetches its own."


@dataclass(frozen=True)
class Sender:
    address: str
    port: int
    token: str = field(repr=False)
    fix: str = _FIX

    @contextlib.contextmanager
    def get(self, name: str = "", offset: int = 0) -> Iterator[http.client.HTTPResponse]:
        with contextlib.closing(http.client.HTTPConnection(self.address, self.port, timeout=30)) as connection:
            try:
                connection.request("GET", f"/{quote(name)}?{offset}", headers={"Authorization": self.token})
                channel = connection.sock
                with connection.getresponse() as reply:
                    if reply.status != 200:
                        raise NodeError(f"{self.address} answers {reply.status}. {self.fix}")
                    # Docker gathers a whole image before it sends the first byte.
                    channel.settimeout(120 if name else 3600)
                    yield reply
            except (OSError, http.client.HTTPException) as error:
                raise NodeError(f"The copy from {self.address} failed: {error}. {self.fix}") from error


def take_image(sender: Sender) -> None:
    """Docker checks each layer against its digest."""
    with sender.get() as reply, tempfile.TemporaryFile() as said:
        env = {**os.environ, "PATH": SEARCH_PATH}
        load = subprocess.Popen(["docker", "load"], stdin=subprocess.PIPE, stdout=said, stderr=said, env=env)
        with keeping_room(load, "The image"), contextlib.suppress(BrokenPipeError), load:
            shutil.copyfileobj(reply, load.stdin, _PIECE)  # type: ignore[arg-type]
        if load.wait() != 0:
            said.seek(0)
            why = said.read().decode(errors="replace").strip()[-500:]
            raise NodeError(f"Docker refuses the image from {sender.address}: {why}. {_FIX}")


def take_model(sender: Sender, folder: Path, seconds: float) -> str | None:
    """Copy for about that long. Return how far it has come, or None once every file is there."""
    deadline = time.monotonic() + seconds
    with sender.get() as reply:
        listing: dict[str, Expected] = json.load(reply)
    sizes = {name: expected["size"] for name, expected in listing.items()}
    with sender.get(MANIFEST) as reply:
        commit = json.load(reply)["commit"]
    if (begun := read_manifest(folder)) and begun["commit"] != commit:
        raise NodeError(
            f"{folder} was begun at commit {begun['commit']}, and {sender.address} has {commit}. Delete one of them."
        )
    folder.mkdir(parents=True, exist_ok=True)
    lacking = {
        name: size - _size(_partial(folder, name)) for name, size in sizes.items() if not (folder / name).exists()
    }
    try:
        require_space(folder, lacking)
    except Refused as refused:
        raise NodeError(f"{folder} cannot be copied. {refused}") from None
    hashes, checks, progress = Hashes(folder), [], None
    fix = f"Run again. If it is damaged again, delete it on {sender.address}, which then downloads it anew."
    # Each file is checked while the next is on its way.
    with ThreadPoolExecutor(READERS) as pool:
        for name in lacking:
            if not ((folder / INCOMING / name).exists() or _take_file(sender, folder, name, sizes[name], deadline)):
                progress = _progress(folder, sizes)
                break
            checks.append(pool.submit(admit, hashes, name, listing[name], Meter(), sender.address, fix))
            if name == MANIFEST:
                # It is first, so that whatever completes the folder later keeps to its commit.
                checks[-1].result()
    for check in checks:
        check.result()
    return progress


def _progress(folder: Path, sizes: dict[str, int]) -> str:
    done = sum(
        _size(folder / INCOMING / name) or _size(folder / name) or _size(_partial(folder, name)) for name in sizes
    )
    return f"{done / 2**30:.1f} of {sum(sizes.values()) / 2**30:.1f} GiB"


def _take_file(sender: Sender, folder: Path, name: str, size: int, deadline: float) -> bool:
    partial = _partial(folder, name)
    partial.parent.mkdir(parents=True, exist_ok=True)
    with partial.open("ab" if _size(partial) <= size else "wb") as stream, sender.get(name, stream.tell()) as reply:
        while piece := reply.read(_PIECE):
            stream.write(piece)
            if time.monotonic() > deadline and stream.tell() < size:
                return False
        if stream.tell() != size:
            raise NodeError(f"{name} from {sender.address} ends after {stream.tell()} of {size} bytes. {_FIX}")
        stream.flush()
        os.fsync(stream.fileno())
    partial.rename(folder / INCOMING / name)
    return True


def _partial(folder: Path, name: str) -> Path:
    return folder / INCOMING / f"{name}.incomplete"


def _size(file: Path) -> int:
    try:
        return file.stat().st_size
    except FileNotFoundError:
        return 0
