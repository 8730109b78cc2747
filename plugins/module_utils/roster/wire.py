"""How hosts ask each other for news. There are no commands.

It is UDP, so that one socket asks any number of hosts, and a stranger finds no open port. Question and answer are
signed with the cluster's token, over a number that the asker picks.
"""

from __future__ import annotations

import contextlib
import hashlib
import hmac
import json
import secrets
import socket
import time
from collections.abc import Callable, Mapping, Sequence
from typing import Any, TypedDict

from ..base.system import NodeError
from ..contracts.roster import PORT, Entry

_LARGEST = 65507


class News(TypedDict):
    """What `node` tells the asker. `entry` is the asker's own. A host that `knows` has missed no run itself.

    `faults` has the age in seconds of each fatal fault by its check, and `engines` are those that they put at risk.
    `open` names its doors and its gateway, unless it is drained.
    """

    node: str
    entry: Entry | None
    knows: bool
    faults: dict[str, float]
    engines: list[str]
    open: list[str]


class Wire:
    """Answers go to the port of the question. A host asks from PORT itself, which its site's firewall lets in."""

    def __init__(self, token: Callable[[], str], address: str = "", port: int = PORT) -> None:
        self._token, self._socket = token, socket.socket(socket.AF_INET, socket.SOCK_DGRAM)
        self._socket.setsockopt(socket.SOL_SOCKET, socket.SO_RCVBUF, 2**22)
        self._socket.bind((address, port))
        self._answers: dict[str, dict[str, News]] = {}

    def listen(self, news_for: Callable[[str], News | None]) -> None:
        """For ever. It answers questions, and collects the answers to this host's own."""
        while True:
            with contextlib.suppress(OSError, ValueError, KeyError, NodeError):
                packet, sender = self._socket.recvfrom(_LARGEST)
                signature, __, body = packet.partition(b"\n")
                if not (self._token() and hmac.compare_digest(signature, self._signature(body))):
                    continue
                message = json.loads(body)
                if "news" in message:
                    self._answers[message["nonce"]][message["news"]["node"]] = message["news"]
                elif news := news_for(message["asker"]):
                    self._send({"nonce": message["nonce"], "news": news}, sender)

    def ask(self, asker: str, peers: Mapping[str, Sequence[str]], seconds: float, port: int = PORT) -> dict[str, News]:
        """Each peer is asked at all of its addresses, until it answers."""
        nonce, deadline = secrets.token_hex(16), time.monotonic() + seconds
        answers = self._answers[nonce] = {}
        while (silent := peers.keys() - answers.copy()) and time.monotonic() < deadline:
            for address in (address for host in silent for address in peers[host]):
                with contextlib.suppress(OSError):
                    self._send({"nonce": nonce, "asker": asker}, (address, port))
            time.sleep(seconds / 4)
        return {host: news for host, news in self._answers.pop(nonce).copy().items() if host in peers}

    def _send(self, message: Mapping[str, Any], to: tuple[str, int]) -> None:
        body = json.dumps(message).encode()
        # A packet for a dead neighbour waits for ARP, and enough of them would fill the socket.
        self._socket.sendto(self._signature(body) + b"\n" + body, socket.MSG_DONTWAIT, to)

    def _signature(self, body: bytes) -> bytes:
        return hmac.new(self._token().encode(), body, hashlib.sha256).hexdigest().encode()
