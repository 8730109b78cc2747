"""A node's one port for Prometheus: its supervisors, its RDMA ports, and the metrics that are behind closed ports.

It runs from its source, on Python 3.9's standard library alone.
"""

from __future__ import annotations

import contextlib
import http.client
import json
import socket
import sys
from collections.abc import Iterable, Iterator
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from ipaddress import IPv4Address, IPv4Network
from pathlib import Path
from typing import Any

Sample = tuple[str, dict[str, str], float]
# These count in words of four bytes.
_TRAFFIC = {"port_xmit_data": "sent", "port_rcv_data": "received"}


def standing(state: Path, runtime: Path) -> Iterator[Sample]:
    """Whether the node is in service, and what its hardware watch finds."""
    yield "rackrail_node_maintenance", {}, _is_drained(state)
    yield "rackrail_node_unfit", {}, _record(state / "maintenance.json").get("cause") == "hardware"
    is_behind = bool(_record(state / "roster/behind.json").get("behind")) or (runtime / "closed/.unsure").exists()
    yield "rackrail_node_behind", {}, is_behind
    for peer, is_drained in _drained_hosts(state).items():
        yield "rackrail_peer_drained", {"peer": peer}, is_drained
    found = _record(runtime / "hardware.json").get("found", [])
    for check, device, is_fatal in sorted({(one["check"], one["device"], one["is_fatal"]) for one in found}):
        yield "rackrail_hardware_finding", {"check": check, "device": device, "fatal": str(is_fatal).lower()}, 1


def _is_drained(state: Path) -> bool:
    return (state / "maintenance.json").exists() or (state / "upgrade.json").exists()


def _drained_hosts(state: Path) -> dict[str, bool]:
    entries = _record(state / "roster/roster.json").get("entries", {})
    return {host: entry["drained"] for host, entry in entries.items() if not entry["has_left"]}


def _record(file: Path) -> dict[str, Any]:
    return dict(json.loads(_read(file) or "{}"))


def supervisors(state: Path, units: Path) -> Iterator[Sample]:
    """A replica that an operator has stopped has no series."""
    drained = {host for host, is_drained in _drained_hosts(state).items() if is_drained}
    for folder in sorted(state.glob("services/*")):
        if not (units / f"multi-user.target.wants/rackrail-engine@{folder.name}.service").is_symlink():
            continue
        with contextlib.suppress(OSError, ValueError):
            spec = json.loads((folder / "current/release.json").read_text())["spec"]
            said = json.loads((folder / "supervisor.json").read_text())
            service = spec["group"]["service"]
            pool = next((own for own in ("prefill", "decode") if folder.name.startswith(f"{service}.{own}")), "")
            labels = {"service": service, "pool": pool, "replica": folder.name}
            # The file outlives its supervisor.
            phase = said["phase"] if _listens(spec["address"], spec["watch_port"]) else "stopped"
            yield "rackrail_replica_phase", {**labels, "phase": phase}, 1
            yield "rackrail_replica_serving", labels, phase == "serving"
            hosts = [host for host, __ in _record(folder / "proven.json").get("probe", {}).get("nodes", [])]
            is_out = _is_drained(state) or said.get("maintenance") or drained.intersection(hosts)
            yield "rackrail_replica_drained", labels, bool(is_out)
            yield "rackrail_replica_release", labels, said["release"]
            yield "rackrail_replica_restarts_total", labels, max(said["starts"] - 1 - said.get("planned_starts", 0), 0)


def _listens(address: str, port: int) -> bool:
    with contextlib.suppress(OSError), socket.create_connection((address, port), 1):
        return True
    return False


def rdma_ports(sysfs: Path, devices: Iterable[str]) -> Iterator[Sample]:
    for device in devices:
        port, labels = sysfs / "class/infiniband" / device / "ports/1", {"device": device}
        yield "rackrail_rdma_port_active", labels, _read(port / "state").endswith(" ACTIVE")
        files = {file.name: file for kind in ("hw_counters", "counters") for file in sorted(port.glob(f"{kind}/*"))}
        for name, file in files.items():
            if name == "lifespan" or not (value := _read(file)).isdigit():
                continue
            if name in _TRAFFIC:
                yield f"rackrail_rdma_{_TRAFFIC[name]}_bytes_total", labels, int(value) * 4
            else:
                yield "rackrail_rdma_counter_total", {**labels, "counter": name}, int(value)


def _read(file: Path) -> str:
    with contextlib.suppress(OSError):
        return file.read_text(errors="replace").strip()
    return ""


def exposition(samples: Iterable[Sample]) -> str:
    lines: dict[str, list[str]] = {}
    for name, labels, value in samples:
        pairs = ",".join(f"{key}={json.dumps(own, ensure_ascii=False)}" for key, own in labels.items() if own)
        kind = "counter" if name.endswith("_total") else "gauge"
        lines.setdefault(name, [f"# TYPE {name} {kind}"]).append(f"{name}{{{pairs}}} {int(value)}")
    return "".join(f"{line}\n" for own in lines.values() for line in own)


def relayed(places: Iterable[str]) -> bytes | None:
    """From the first that answers. A router is on one of two ports."""
    for place in places:
        with (
            contextlib.suppress(OSError, http.client.HTTPException),
            contextlib.closing(http.client.HTTPConnection(place, timeout=8)) as connection,
        ):
            connection.request("GET", "/metrics")
            if (reply := connection.getresponse()).status == 200:
                return reply.read()
    return None


def server_for(settings: dict[str, Any], root: Path = Path("/"), address: str = "0.0.0.0") -> ThreadingHTTPServer:
    allowed = [IPv4Network(own) for own in settings["allowed"]]

    class Handler(BaseHTTPRequestHandler):
        timeout = 10

        def do_GET(self) -> None:
            body: bytes | None = None
            if self.path == "/metrics":
                state = root / "var/lib/rackrail"
                own = [*standing(state, root / "run/rackrail"), *supervisors(state, root / "etc/systemd/system")]
                body = exposition([*own, *rdma_ports(root / "sys", settings["devices"])]).encode()
            elif self.path in settings["routes"]:
                body = relayed(settings["routes"][self.path])
            if body is None:
                self.send_error(503 if self.path in settings["routes"] else 404)
                return
            self.send_response(200)
            self.send_header("Content-Type", "text/plain; version=0.0.4; charset=utf-8")
            self.send_header("Content-Length", str(len(body)))
            self.end_headers()
            self.wfile.write(body)

        def log_message(self, format: str, *args: Any) -> None:
            """A line for each scrape would fill the journal."""

    class Server(ThreadingHTTPServer):
        request_queue_size = 64

        def verify_request(self, request: Any, client_address: Any) -> bool:
            return any(IPv4Address(client_address[0]) in network for network in allowed)

    return Server((address, settings["port"]), Handler)


if __name__ == "__main__":
    server_for(json.loads(Path(sys.argv[1]).read_text())).serve_forever()
