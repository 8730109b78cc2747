"""Reading a node's logs and state over SSH."""

from collections.abc import Collection, Iterable, Iterator
from dataclasses import dataclass, field
from pathlib import Path
from typing import TYPE_CHECKING

from ansible_collections.rackrail.vllm.plugins.module_utils.base import paths
from ansible_collections.rackrail.vllm.plugins.module_utils.base.names import service_of
from ansible_collections.rackrail.vllm.plugins.module_utils.service.releases import JOURNAL_FIELD, engine_unit
from ansible_collections.rackrail.vllm.plugins.plugin_utils.diagnosis.log_text import PIECE
from ansible_collections.rackrail.vllm.plugins.plugin_utils.diagnosis.redaction import redacted, secrets_in
from ansible_collections.rackrail.vllm.plugins.plugin_utils.diagnosis.scanning import Scan, scan
from rackrail import ssh
from rackrail.errors import ClusterError
from rackrail.ssh.logins import Login
from rackrail.ssh.root import lines_as_root

if TYPE_CHECKING:
    from rackrail.ssh.connection import Connection

_MARK = "rackrail-said:"
# The journal also has replicas that were removed. Their last error would be reported for ever, so list the folders.
_REPLICAS = f"ls {paths.SERVICES} 2>/dev/null | sed 's/^/{_MARK}/'"
_SECRETS = f"""cd {paths.STATE} 2>/dev/null || exit 0
for file in doors/*/api.key doors/*/secrets.json services/*/*.token services/*/apps.json \\
  services/*/releases/*/secrets.json services/*/releases/*/release.json webui/*.password webui/webui.json
do [ ! -f "$file" ] || printf '%s\\n' "{_MARK}$(tr -d '\\n' <"$file")"; done"""
_STATE = f"""exec 2>&1
show() {{ echo; echo "\\$ $*"; timeout 20 sh -c "$*"; }}
show uname -a; show cat /proc/cmdline /etc/os-release; show uptime; show free -m; show df -hl
show ip address; show ip route show table all; show rdma link; show ss -ltn; show nft list ruleset
show docker ps -a; show amd-smi list; show nvidia-smi; show systemctl list-units --all "'rackrail-*'"
show tail -vn +1 "{paths.SERVICES}/*/supervisor.json" "{paths.SERVICES}/*/current/release.json"
show journalctl --no-pager --lines=500 --unit="'rackrail-door@*'" --unit="'rackrail-relay@*'"
show journalctl --no-pager --lines=500 --unit="'rackrail-router@*'"
exit 0"""


@dataclass
class Examined:
    """`scans` are by replica. `fault` is why the node could not be read."""

    scans: dict[str, Scan] = field(default_factory=dict)
    fault: str | None = None


def examine(login: Login, services: Collection[str], since: str, keep_in: Path | None) -> Examined:
    """With `keep_in`, the logs and the node's state are written there too, without their secrets."""
    found = Examined()
    try:
        with ssh.connect(login) as connection:
            secrets = [secret for text in _ask(connection, _SECRETS) for secret in secrets_in(text)]
            for replica in _ask(connection, _REPLICAS):
                if service_of(replica) not in services and not _is_running(connection, replica):
                    continue
                # The kernel's lines are read with the engine's, so that a later good start marks their errors as past.
                argv = ["journalctl", "--quiet", "--all", "--utc", "--no-hostname", "--output=short-iso-precise"]
                argv += [f"--since={since}", f"_SYSTEMD_UNIT={engine_unit(replica)}", "+", "_TRANSPORT=kernel"]
                argv += ["+", f"{JOURNAL_FIELD}={replica}"]
                text = (redacted(piece, secrets) for piece in _pieces(lines_as_root(connection, argv)))
                found.scans[replica] = scan(_kept(text, keep_in / f"{replica}.log") if keep_in else text)
            if keep_in:
                state = "".join(_pieces(lines_as_root(connection, ["sh", "-c", _STATE])))
                (keep_in / "state.txt").write_text(redacted(state, secrets))
    except ClusterError as error:
        found.fault = str(error)
    return found


def _is_running(connection: "Connection", replica: str) -> bool:
    """A service that has left the inventory runs on until it is removed. One whose start failed is simply gone."""
    return bool(_ask(connection, f'! systemctl is-active --quiet -- "$1" || echo {_MARK}', engine_unit(replica)))


def _ask(connection: "Connection", script: str, *arguments: str) -> list[str]:
    """A login script may print something first."""
    lines = (
        line.decode(errors="replace") for line in lines_as_root(connection, ["sh", "-c", script, "sh", *arguments])
    )
    return [line.partition(_MARK)[2] for line in lines if _MARK in line]


def _pieces(lines: Iterable[bytes]) -> Iterator[str]:
    """Whole lines, so that no secret is cut in two."""
    held = bytearray()
    for line in lines:
        held += line + b"\n"
        if len(held) >= PIECE:
            yield held.decode(errors="replace")
            held.clear()
    yield held.decode(errors="replace")


def _kept(pieces: Iterable[str], file: Path) -> Iterator[str]:
    with file.open("w") as stream:
        for piece in pieces:
            stream.write(piece)
            yield piece
