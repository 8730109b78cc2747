"""The settings of the fabric: how its rails are routed, its lossless class, and how it is proved."""

from dataclasses import dataclass
from ipaddress import IPv4Address, IPv4Interface
from typing import Any

from ..base import parsers
from ..base.parsers import read_settings, setting
from ..base.problems import refusal

# Each test, and the least depth at which it runs.
TESTS = {
    "ports": "ports",
    "packets": "packets",
    "cross_rail": "packets",
    "tcp": "packets",
    "bandwidth": "bandwidth",
    "verbs": "engine",
    "all_reduce": "engine",
    "mori": "engine",
}
DEPTHS = ("none", *dict.fromkeys(TESTS.values()))


@dataclass(frozen=True)
class QosSettings:
    """With `configure` off, the NICs are someone else's to set, and the engines are only told the class."""

    dscp: int = setting(parsers.integer(0, 63), 26)
    priority: int = setting(parsers.integer(0, 7), 3)
    cnp_dscp: int = setting(parsers.integer(0, 63), 48)
    cnp_priority: int = setting(parsers.integer(0, 7), 7)
    configure: bool = setting(parsers.boolean, True)


def read_qos(raw: Any) -> QosSettings | None:
    if isinstance(raw, (bool, int)) or (isinstance(raw, str) and "{" not in raw):
        return QosSettings() if parsers.boolean(raw) else None
    qos = read_settings(QosSettings, raw)
    if qos.dscp == qos.cnp_dscp or qos.priority == qos.cnp_priority:
        raise refusal("congestion notices would be paused along with the data", "Give them a DSCP and priority apart.")
    return qos


def _address_with_prefix(raw: Any) -> IPv4Interface:
    text = parsers.matching(r"[\d.]+/([1-9]|[12]\d|3[01])", "an address with its prefix length", "10.1.0.1/31")(raw)
    parsers.address(text.partition("/")[0])
    return IPv4Interface(text)


def _gateways(raw: Any) -> str | tuple[IPv4Address, ...]:
    return str(raw) if raw in ("first", "last") else parsers.list_of(parsers.address)(raw)


def _repository(raw: Any) -> str:
    if "@" in parsers.text(raw):
        raise refusal("a login in this address would be in git's command line", "Use a mirror that needs none.")
    return parsers.matching(r"(https?|git|file)://\S+|/.+", "a git repository", "https://git.example.com/perftest")(raw)


@dataclass(frozen=True)
class FabricSettings:
    rail_addresses: tuple[IPv4Interface, ...] = setting(parsers.list_of(_address_with_prefix), ())
    """This host's address on each rail, such as `10.1.0.1/31`. Default: from the subnet and the node's index."""
    rail_gateways: str | tuple[IPv4Address, ...] = setting(_gateways, ())
    """An address for each rail, or `first` or `last` for that address of each subnet. Default: none."""
    rail_only: bool | None = setting(parsers.boolean)
    """Whether a rail reaches only the same rail of other nodes. Default: true if no route joins the rails."""
    roce_qos: QosSettings | None = setting(read_qos)
    """`true`, or any of `{dscp: 26, priority: 3, cnp_dscp: 48, cnp_priority: 7, configure: true}`. Default: off."""
    fabric_depth: str = setting(parsers.one_of(*DEPTHS), "engine")
    """The last depth to run, or `none`. Also `--depth`."""
    fabric_mesh: bool = setting(parsers.boolean, False)
    """Test every pair. Also `--mesh`."""
    fabric_beside_engines: bool = setting(parsers.boolean, False)
    """Run heavy tests where an engine is serving. Also `--beside-engines`."""
    fabric_floor: float = setting(parsers.number(0, 1), 0.9)
    """The least fraction of the link's rate: 360 Gb/s on 400G, where about 390 is healthy."""
    fabric_evenness: float = setting(parsers.number(0, 1), 0.9)
    """The least fraction of the other rails' median."""
    fabric_timeout: int = setting(parsers.integer(10, 86400), 900)
    """Seconds that a test may take. A test's server ends after this even if the controller is gone."""
    mori_test: str | None = setting(parsers.absolute_path)
    """The test's script inside the engine. Setting it runs the test for every service that spans nodes. Default: its
    path in AMD's image, for services that use MoRI."""
    perftest_repository: str | None = setting(_repository)
    """Where git clones it from. Default: ROCm's rdma-perftest."""
    perftest_commit: str | None = setting(parsers.matching(r"[0-9a-f]{40}", "a commit", "the output of git rev-parse"))
    """All 40 digits. Default: that of version 6.24."""
    perftest_program: str | None = setting(parsers.absolute_path)
    """An `ib_write_bw` of your own, so that none is built. On GPU nodes it must take `--use_rocm` or `--use_cuda`."""


def reaches(settings: FabricSettings, test: str) -> bool:
    return DEPTHS.index(settings.fabric_depth) >= DEPTHS.index(TESTS[test])
