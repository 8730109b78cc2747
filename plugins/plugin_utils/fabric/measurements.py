"""The measurements that each node returns from a round of tests."""

from collections.abc import Mapping, Sequence
from typing import Literal, NotRequired, TypedDict

from ...module_utils.engine.engine_log import LoggedError
from ...module_utils.probes.jobs import BandwidthJob, EngineJob, PacketJob
from ...module_utils.probes.packets import PortState
from ...module_utils.probes.wire import Echoes


class _AtPort(TypedDict):
    rail: int | None


class _ToPeer(_AtPort):
    peer: str
    peer_rail: int | None


class PortReading(_AtPort, PortState):
    test: Literal["ports"]


class ArpAnswers(_AtPort):
    """`holders` has the MAC addresses that answered for each IP address."""

    test: Literal["arp"]
    holders: dict[str, list[str]]


class Ping(_ToPeer, Echoes):
    test: Literal["packets", "cross_rail"]


class Connection(_ToPeer):
    test: Literal["tcp"]
    error: str | None


class BandwidthRun(_ToPeer):
    test: Literal["bandwidth"]
    gbps: float | None
    error: str | None
    dmabuf: bool


class ServerError(_AtPort):
    test: Literal["server"]
    error: str


class Absent(TypedDict):
    """The node lacks ib_write_bw, or the engine of that `replica`."""

    test: Literal["absent"]
    replica: NotRequired[str]


class EngineOutput(TypedDict, total=False):
    """A line from module_utils/probes/in_engine.py. Each test has keys of its own."""

    library: bool
    faults: dict[str, list[str] | None]
    memlock: int
    wrong: int
    sources: list[str]
    script: bool


class EngineRun(TypedDict):
    """`status` is None if the test has not ended. `direct` is whether GPU memory went straight to the NICs."""

    test: Literal["verbs", "all_reduce", "mori"]
    replica: str
    status: int | None
    error: LoggedError | None
    said: list[EngineOutput]
    transports: list[str]
    direct: bool | None
    mori: dict[str, dict[str, float]]


# Both are by host.
Round = Mapping[str, PacketJob | BandwidthJob | EngineJob]
Measured = Mapping[
    str, Sequence[PortReading | ArpAnswers | Ping | Connection | BandwidthRun | ServerError | Absent | EngineRun]
]
