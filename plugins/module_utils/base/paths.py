"""Where Rackrail keeps things on a node."""

from __future__ import annotations

from pathlib import Path

STATE = Path("/var/lib/rackrail")
MEMBERSHIP = STATE / "membership.json"
ENGINES = STATE / "engines"
SERVICES = STATE / "services"
DOORS = STATE / "doors"
# No service can have this name.
GATEWAY = DOORS / "@gateway"
AUTHORITY = STATE / "authority/authority.pem"
MAINTENANCE = STATE / "maintenance.json"
UPGRADE = STATE / "upgrade.json"
ROSTER = STATE / "roster"
HISTORY = STATE / "history.jsonl"
FETCHED = STATE / "fetched.json"
CACHES = Path("/var/cache/rackrail")
RAY_LOGS = Path("/var/log/rackrail")
CONFIG = Path("/etc/rackrail")
UNITS = Path("/etc/systemd/system")
RUNTIME = Path("/run/rackrail")

API_KEY = "api.key"
GROUP_TOKEN = "group.token"
RAY_TOKEN = "ray.token"


def release_folder(service: str, number: int) -> Path:
    return SERVICES / service / "releases" / str(number)


def secret_file(service: str, name: str) -> Path:
    return SERVICES / service / name
