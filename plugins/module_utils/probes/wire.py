"""Packets sent by hand: ICMP that may not be fragmented, ARP, and TCP. Each leaves from one chosen port."""

from __future__ import annotations

import contextlib
import os
import select
import socket
import struct
import time
from collections.abc import Collection, Sequence
from typing import TypedDict

BURST = 200
_IP_HEADER, _ICMP_HEADER = 20, 8
_SMALL, _SIZE_STEP = 100, 50
# Linux's numbers, which Python's socket module lacks.
_IP_MTU_DISCOVER, _IGNORE_PATH_MTU, _SO_RCVBUFFORCE = 10, 3, 33
_ETHERTYPE_ARP = 0x0806
_ARP = struct.Struct("!HHBBH6s4s6s4s")
_ARP_REQUEST, _ARP_REPLY = 1, 2


class Echoes(TypedDict):
    """`lost` is of BURST full-size packets. If that is all of them, `largest` is the size that still passes."""

    reached: bool
    lost: int
    largest: int | None


def _checksum(data: bytes) -> int:
    return 0xFFFF - int.from_bytes(data + b"\0" * (len(data) % 2), "big") % 0xFFFF


class _Pinger:
    def __init__(self, channel: socket.socket) -> None:
        self._channel, self._id, self._sent = channel, os.urandom(2), 0

    def send(self, sizes: Sequence[int], pause: float, *, until_answered: bool = False) -> list[int]:
        """Return the sizes that came back. Each packet waits for its answer, so that no queue overflows."""
        first, answered = self._sent, set[int]()
        for size in sizes:
            body = self._id + struct.pack("!H", self._sent) + bytes(size - _IP_HEADER - _ICMP_HEADER)
            with contextlib.suppress(OSError):
                self._channel.send(struct.pack("!BxH", 8, _checksum(b"\x08\0" + body)) + body)
            self._sent += 1
            self._collect(answered, {self._sent - 1}, pause)
            if until_answered and answered:
                break
        else:
            self._collect(answered, set(range(first, self._sent)), 1)
        return [sizes[number - first] for number in answered if first <= number < self._sent]

    def _collect(self, answered: set[int], awaited: set[int], seconds: float) -> None:
        deadline, waiting = time.monotonic() + seconds, select.poll()
        waiting.register(self._channel, select.POLLIN)
        while not awaited <= answered and waiting.poll(max(deadline - time.monotonic(), 0) * 1000):
            with contextlib.suppress(OSError):
                packet = self._channel.recv(128)
                icmp = packet[(packet[0] & 15) * 4 :]
                if icmp[0] == 0 and icmp[4:6] == self._id:
                    answered.add(int.from_bytes(icmp[6:8], "big"))


def ping(interface: str, source: str, target: str, size: int) -> Echoes:
    with socket.socket(socket.AF_INET, socket.SOCK_RAW | socket.SOCK_NONBLOCK, socket.IPPROTO_ICMP) as channel:
        with contextlib.suppress(OSError):
            channel.setsockopt(socket.SOL_SOCKET, _SO_RCVBUFFORCE, 2**23)
        try:
            channel.setsockopt(socket.IPPROTO_IP, _IP_MTU_DISCOVER, _IGNORE_PATH_MTU)
            channel.setsockopt(socket.SOL_SOCKET, socket.SO_BINDTODEVICE, interface.encode())
            channel.bind((source, 0))
            channel.connect((target, 0))
        except OSError:
            return {"reached": False, "lost": BURST, "largest": None}
        pinger = _Pinger(channel)
        if not pinger.send([_SMALL] * 10, 0.25, until_answered=True):
            return {"reached": False, "lost": BURST, "largest": None}
        if arrived := len(pinger.send([size] * BURST, 0.005)):
            return {"reached": True, "lost": BURST - arrived, "largest": None}
        ladder = [*range(_SMALL, size, _SIZE_STEP)] * 2
        return {"reached": True, "lost": BURST, "largest": max(pinger.send(ladder, 0.002), default=_SMALL)}


def who_has(interface: str, addresses: Collection[str], seconds: float = 0.3) -> dict[str, list[str]]:
    """The MAC addresses that answer for each address. The request names no sender, so it changes no one's cache."""
    found: dict[str, set[str]] = {}
    with contextlib.suppress(OSError), socket.socket(socket.AF_PACKET, socket.SOCK_DGRAM) as channel:
        channel.bind((interface, _ETHERTYPE_ARP))
        our_mac = channel.getsockname()[4]
        # Only Ethernet has a MAC address of six bytes. Nothing can be asked this way on InfiniBand.
        if len(our_mac) != 6:
            return {}
        for address in [*addresses] * 3:
            request = _ARP.pack(1, 0x0800, 6, 4, _ARP_REQUEST, our_mac, bytes(4), bytes(6), socket.inet_aton(address))
            channel.sendto(request, (interface, _ETHERTYPE_ARP, 0, 0, b"\xff" * 6))
        deadline = time.monotonic() + seconds
        while (left := deadline - time.monotonic()) > 0:
            channel.settimeout(left)
            *__, operation, mac, sender, __, __ = _ARP.unpack_from(channel.recv(64).ljust(_ARP.size))
            if operation == _ARP_REPLY and socket.inet_ntoa(sender) in addresses:
                found.setdefault(socket.inet_ntoa(sender), set()).add(mac.hex(":"))
    return {address: sorted(macs) for address, macs in found.items()}


def connect(source: str, target: str, port: int) -> str | None:
    """Return what went wrong. The time allows for the opening packet to be sent three times."""
    try:
        socket.create_connection((target, port), timeout=4, source_address=(source, 0)).close()
    except OSError as error:
        return (error.strerror or str(error)).lower()
    return None
