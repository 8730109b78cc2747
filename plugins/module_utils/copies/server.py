"""Hands one model or image to whoever has the token. It runs from its source, on Python 3.9's standard library alone.

Its one argument names a request file, which it deletes at once because the token is in it.
"""

from __future__ import annotations

import hmac
import json
import subprocess
import sys
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from pathlib import Path
from typing import TYPE_CHECKING, TypedDict
from urllib.parse import unquote

if TYPE_CHECKING:
    from ..models.intake import Expected


class Offer(TypedDict):
    """Either a model's `path` and `files`, or an `image`."""

    address: str
    token: str
    path: str | None
    files: dict[str, Expected]
    image: str | None


def server_for(request: Offer) -> ThreadingHTTPServer:
    """`/` is the image, or the folder's `files` with their sizes and hashes. `/NAME?OFFSET` is the rest of one."""

    class Handler(BaseHTTPRequestHandler):
        def do_GET(self) -> None:
            quoted, __, offset = self.path[1:].partition("?")
            name = unquote(quoted)
            if not hmac.compare_digest(self.headers.get("Authorization", "").encode(), request["token"].encode()):
                self.send_error(401)
            elif name and name not in request["files"]:
                self.send_error(404)
            else:
                self.send_response(200)
                self.end_headers()
                self._send(name, int(offset or 0))

        def _send(self, name: str, offset: int) -> None:
            if name and request["path"]:
                with Path(request["path"], name).open("rb") as stream:
                    self.connection.sendfile(stream, offset)
            elif request["image"]:
                subprocess.run(["docker", "save", "--", request["image"]], stdout=self.connection, check=True)
            else:
                self.wfile.write(json.dumps(request["files"]).encode())

        def handle(self) -> None:
            try:
                super().handle()
            except ConnectionError:
                self.log_message("the other node has hung up, as it does to report its progress")

    return ThreadingHTTPServer((request["address"], 0), Handler)


def main(request_file: Path) -> None:
    request = json.loads(request_file.read_text())
    request_file.unlink()
    server = server_for(request)
    request_file.with_suffix(".port").write_text(str(server.server_address[1]))
    server.serve_forever()


if __name__ == "__main__":
    main(Path(sys.argv[1]))
