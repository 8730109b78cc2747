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
        raise refusal(
            "congestion notices would be paused along with the data", "Give them a DSCP and a priority of their own."
        )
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
    """This host's address on each rail, such as `10.1.0.1/31`. Default: derived from the rail's subnet and the node's
    index."""
    rail_gateways: str | tuple[IPv4Address, ...] = setting(_gateways, ())
    """The gateway address of each rail. `first` or `last` uses the first or last address of each subnet. Default:
    none."""
    rail_only: bool | None = setting(parsers.boolean)
    """Whether each rail can reach only the same rail on other nodes. Default: true if there are no routes between
    rails."""
    roce_qos: QosSettings | None = setting(read_qos)
    """QoS for RoCE traffic. `true` means `{dscp: 26, priority: 3, cnp_dscp: 48, cnp_priority: 7, configure: true}`, and
    a mapping overrides any of those keys. Default: off."""
    fabric_depth: str = setting(parsers.one_of(*DEPTHS), "engine")
    """The last depth of tests to run, or `none` to run no tests. Also set by `--depth`."""
    fabric_mesh: bool = setting(parsers.boolean, False)
    """Test every pair of nodes. Also set by `--mesh`."""
    fabric_beside_engines: bool = setting(parsers.boolean, False)
    """Run the heavy tests even on nodes where an engine is serving. Also set by `--beside-engines`."""
    fabric_floor: float = setting(parsers.number(0, 1), 0.9)
    """The lowest bandwidth that passes, as a fraction of the link rate. The default is 360 Gb/s on a 400G link, which
    reaches about 390 Gb/s when healthy."""
    fabric_evenness: float = setting(parsers.number(0, 1), 0.9)
    """The lowest bandwidth that passes, as a fraction of the other rails' median."""
    fabric_timeout: int = setting(parsers.integer(10, 86400), 900)
    """Seconds that a test may take. A test's server process exits after this time even if the controller has
    disconnected."""
    mori_test: str | None = setting(parsers.absolute_path)
    """The path of MoRI's test script inside the engine. If you set it, the test runs for every service that spans
    nodes. Default: its path in AMD's image, for services that use MoRI."""
    perftest_repository: str | None = setting(_repository)
    """The git repository from which perftest is cloned. Default: ROCm's rdma-perftest."""
    perftest_commit: str | None = setting(parsers.matching(r"[0-9a-f]{40}", "a commit", "the output of git rev-parse"))
    """The perftest commit to build, as a full 40-digit hash. Default: the commit of version 6.24."""
    perftest_program: str | None = setting(parsers.absolute_path)
    """The path of your own `ib_write_bw`, which is used instead of building one. On GPU nodes it must support
    `--use_rocm` or `--use_cuda`."""


def reaches(settings: FabricSettings, test: str) -> bool:
    return DEPTHS.index(settings.fabric_depth) >= DEPTHS.index(TESTS[test])
