"""What the controller asks of a node in a fabric test, and what the node tells its peers."""

from __future__ import annotations

from typing import TypedDict


class PortRecord(TypedDict):
    """A name or an address that the port lacks is empty."""

    rail: int | None
    interface: str
    address: str
    device: str
    gpu: int | None
    infiniband: bool


class _Job(TypedDict):
    peers: list[str]
    timeout: int


class Route(TypedDict):
    """A ping or a connection from one of the node's ports to a peer's. `size` is that of a full-size packet."""

    test: str
    rail: int | None
    peer: str
    peer_rail: int | None
    interface: str
    source: str
    target: str
    size: int


class PacketJob(_Job):
    """`settle` is how many seconds the links may take to come up."""

    ports: list[PortRecord]
    settle: int
    pings: list[Route]
    tcp: list[Route]


class Perftest(TypedDict):
    program: str
    runtime: str
    traffic_class: int | None
    service_level: int | None


class ClientPort(PortRecord):
    peer: str
    target: str


class BandwidthJob(_Job, Perftest):
    """A test that `remembers` is a deployment's, and may leave what it has found for the engines."""

    remembers: bool
    servers: list[PortRecord]
    clients: list[ClientPort]


class EngineRequest(TypedDict):
    """What in_engine.py reads. Each test uses only some of it."""

    test: str
    env: dict[str, str]
    devices: list[str]
    backend: str
    nodes: int
    node_rank: int
    gpus: int
    head: str
    port: int
    script: str
    seconds: int


class Installed(TypedDict):
    """An engine: an image with Docker's options, or a venv."""

    image: str | None
    venv: str | None
    options: list[str]


class EngineJob(_Job, Installed):
    replica: str
    request: EngineRequest


class Served(TypedDict, total=False):
    """A node's TCP `port`, its perftest `ports` by rail, or that its engine is `absent`."""

    port: int
    ports: dict[str, int]
    absent: bool
