"""What the controller asks of a node in a fabric test, and what the node answers."""

from __future__ import annotations

from typing import TypedDict


class Port(TypedDict):
    rail: int
    interface: str
    address: str
    device: str
    gpu: int | None
    infiniband: bool


class Attempt(TypedDict):
    """A ping or a connection from one of this node's ports to one of `peer`'s."""

    test: str
    rail: int | None
    peer: str
    peer_rail: int | None
    interface: str
    source: str
    target: str
    size: int


class PacketJob(TypedDict):
    """`settle` is how many seconds the ports may take to come up."""

    ports: list[Port]
    settle: int
    pings: list[Attempt]
    tcp: list[Attempt]


class Client(Port):
    peer: str
    target: str


class BandwidthJob(TypedDict):
    program: str
    runtime: str
    traffic_class: int | None
    service_level: int | None
    servers: list[Port]
    clients: list[Client]


class EngineRequest(TypedDict, total=False):
    """What in_engine.py reads. The node adds `seconds`."""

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


class EngineJob(TypedDict):
    replica: str
    image: str | None
    venv: str | None
    options: list[str]
    request: EngineRequest


class Served(TypedDict, total=False):
    """What a node tells its peers: its TCP `port`, its perftest `ports` by rail, or that its engine is `absent`."""

    port: int
    ports: dict[str, int]
    absent: bool
