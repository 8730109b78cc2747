"""Open WebUI on a node: the files that its settings call for, and whether they are there."""

from __future__ import annotations

import json
import shlex
from pathlib import Path
from typing import TypedDict

from ..base import paths, systemd
from ..base.system import digest, read_record, read_text

NAME = "rackrail-webui"
UNIT = f"{NAME}.service"
FOLDER = paths.STATE / "webui"
DATA, RECORD, PASSWORD = FOLDER / "data", FOLDER / "webui.json", FOLDER / "admin.password"
_MOUNTED = FOLDER / "start"
_TRUST, _CERTIFICATE = _MOUNTED / "trusted.pem", _MOUNTED / "own.pem"
_SYSTEM_TRUST = ("/etc/ssl/certs/ca-certificates.crt", "/etc/pki/tls/certs/ca-bundle.crt")
_DEFAULTS = {
    "ENABLE_SIGNUP": "false",
    # Else it reads its settings only at its very first start, and would miss a new service or key.
    "ENABLE_PERSISTENT_CONFIG": "false",
    # Else an account sees no model until each has been granted to it.
    "BYPASS_MODEL_ACCESS_CONTROL": "true",
    # It would offer its tools with every chat, which vLLM refuses unless it has a tool parser.
    "DEFAULT_MODEL_PARAMS": json.dumps({"function_calling": "legacy"}),
    "ENABLE_OLLAMA_API": "false",
    "ENABLE_COMMUNITY_SHARING": "false",
    "OFFLINE_MODE": "true",
    "ANONYMIZED_TELEMETRY": "false",
}


class _Tls(TypedDict, total=False):
    """Open WebUI's certificate and key, as PEM, if it speaks TLS."""

    certificate: str
    key: str


class WebUiSpec(_Tls):
    """`keys` go with `urls`, and are empty for an open door. `certificates` are trusted beside the node's own."""

    image: str
    listen: str
    port: int
    admin_email: str
    env: dict[str, str | None]
    urls: list[str]
    keys: list[str]
    certificates: list[str]


class Record(TypedDict):
    """`command` is the image's own, and `session_key` signs the logins."""

    settings: WebUiSpec
    command: list[str]
    session_key: str


class WebUiState(TypedDict):
    fingerprint: str | None
    port: int | None
    certificate: str | None
    is_current: bool


def fingerprint(settings: WebUiSpec, key_digests: list[str | None]) -> str:
    """The planner knows the keys only by their digests."""
    return digest({**{name: value for name, value in settings.items() if name != "key"}, "keys": key_digests})


def read_webui() -> Record | None:
    if not (record := read_record(RECORD)):
        return None
    return {"settings": record["settings"], "command": record["command"], "session_key": record["session_key"]}


def read_state() -> WebUiState | None:
    if not (paths.UNITS / UNIT).exists():
        return None
    if not (record := read_webui()):
        return {"fingerprint": None, "port": None, "certificate": None, "is_current": False}
    settings = record["settings"]
    texts = {**private_files(record), paths.UNITS / UNIT: unit_text(settings["image"])}
    is_written = all(read_text(path) == text for path, text in texts.items())
    return {
        "fingerprint": fingerprint(settings, [digest(key) if key else None for key in settings["keys"]]),
        "port": settings["port"],
        "certificate": settings.get("certificate"),
        "is_current": is_written and systemd.is_active_and_enabled(UNIT),
    }


def trusted(settings: WebUiSpec) -> str:
    bundles = (read_text(Path(path)) for path in _SYSTEM_TRUST)
    system = next(filter(None, bundles), "") if settings["certificates"] else ""
    return "\n".join([system, *settings["certificates"], ""])


def environment(record: Record, password: str) -> dict[str, str]:
    settings = record["settings"]
    env: dict[str, str | None] = {
        **_DEFAULTS,
        # With none given, it would connect to OpenAI.
        "ENABLE_OPENAI_API": str(bool(settings["urls"])).lower(),
        "OPENAI_API_BASE_URLS": ";".join(settings["urls"]),
        "OPENAI_API_KEYS": ";".join(key or "none" for key in settings["keys"]),
        "SSL_CERT_FILE": f"/rackrail/{_TRUST.name}" if settings["certificates"] else None,
        "WEBUI_SECRET_KEY": record["session_key"],
        # Without an account, the first visitor could make themselves its administrator.
        "WEBUI_ADMIN_EMAIL": settings["admin_email"],
        "WEBUI_ADMIN_PASSWORD": password,
        **settings["env"],
        # Its image starts uvicorn's command, which takes any option from the environment.
        **({"UVICORN_SSL_CERTFILE": f"/rackrail/{_CERTIFICATE.name}"} if "certificate" in settings else {}),
        "HOST": settings["listen"],
        "PORT": str(settings["port"]),
        "DATA_DIR": "/app/backend/data",
    }
    return {name: value for name, value in env.items() if value is not None}


def private_files(record: Record) -> dict[Path, str]:
    """The variables are in a script, since `docker inspect` would show them."""
    env = environment(record, (read_text(PASSWORD) or "").strip())
    lines = [f"export {name}={shlex.quote(value)}" for name, value in sorted(env.items())]
    script = "\n".join([*lines, f"exec {shlex.join(record['command'])}", ""])
    settings = record["settings"]
    tls = {_CERTIFICATE: f"{settings['certificate']}\n{settings['key']}\n"} if "certificate" in settings else {}
    return {_MOUNTED / "start.sh": script, _TRUST: trusted(settings), **tls}


def unit_text(image: str) -> str:
    arguments = f"""--network=host --no-healthcheck \\
  --cap-drop=ALL --security-opt=no-new-privileges --volume={DATA}:/app/backend/data:Z \\
  --volume={_MOUNTED}:/rackrail:ro,Z --entrypoint=sh {image} /rackrail/start.sh"""
    return systemd.container_unit_text(NAME, "Open WebUI", arguments)
