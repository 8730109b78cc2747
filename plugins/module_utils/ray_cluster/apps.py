"""A Ray cluster's Serve applications: the config that the inventory wants, and what Serve has made of it."""

from __future__ import annotations

from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import Any, TypedDict

from ..base.system import read_record
from ..engine.client import Endpoint, Unproven, contains
from .dashboard import last_words

# On the head: the last config that worked. Ray forgets it when it stops.
RECORD = "apps.json"
_API = "/api/serve/applications/"


class Config(TypedDict):
    """What Serve's API takes. Each application has the user's own options."""

    proxy_location: str
    http_options: dict[str, str | int]
    applications: list[dict[str, Any]]


class _Deployment(TypedDict):
    status: str
    message: str
    replicas: list[object]


class LiveApp(TypedDict):
    """What is read of an application in Serve's answer."""

    status: str
    message: str
    route_prefix: str
    deployed_app_config: dict[str, Any] | None
    deployments: dict[str, _Deployment]


class HealthCheck(TypedDict):
    path: str
    body: object
    expect: list[str]


Live = Mapping[str, LiveApp]


def serve_config(
    applications: Sequence[Mapping[str, Any]], archives: Mapping[str, str], address: str, port: int
) -> Config:
    """`archives` has the path of each application's code, which is the same on all nodes."""

    def with_code(app: Mapping[str, Any]) -> dict[str, Any]:
        code = {"working_dir": f"file://{archives[app['name']]}"} if app["name"] in archives else {}
        return {**app, "runtime_env": {**app.get("runtime_env", {}), **code}}

    return {
        "proxy_location": "HeadOnly",
        "http_options": {"host": address, "port": port},
        "applications": [with_code(app) for app in applications],
    }


def recorded(replica_folder: Path) -> list[dict[str, Any]]:
    return list((read_record(replica_folder / RECORD) or {}).get("applications", []))


def put(dashboard: Endpoint, config: Config) -> None:
    """Serve replaces only the replicas whose code or options differ."""
    status, text = dashboard.request(_API, config, method="PUT")
    if status != 200:
        raise Unproven(f"Ray Serve refuses the applications: {' '.join(text.split())[:600]}")


def live_apps(dashboard: Endpoint) -> Live:
    """Those that came from a config. One that a job has started with serve.run is none of ours."""
    found = dashboard.json(_API)["applications"]
    return {name: app for name, app in found.items() if app.get("source") != "imperative"}


def differs(live: Live, config: Config) -> bool:
    wanted = {app["name"]: app for app in config["applications"]}
    return live.keys() != wanted.keys() or any(
        live[name]["status"] == "DEPLOY_FAILED" or not _holds(live[name].get("deployed_app_config"), app)
        for name, app in wanted.items()
    )


def _holds(found: Any, wanted: Any) -> bool:
    """Serve fills in defaults."""
    if isinstance(wanted, dict) and isinstance(found, dict):
        return all(_holds(found.get(key), value) for key, value in wanted.items())
    if isinstance(wanted, list) and isinstance(found, list):
        return len(wanted) == len(found) and all(map(_holds, found, wanted))
    return bool(wanted == found or (wanted in ({}, []) and found is None))


def awaited(live: Live, names: Sequence[str]) -> str | None:
    """What is still to happen before exactly these applications run."""
    for name in names:
        if name in live and live[name]["status"] == "DEPLOY_FAILED":
            raise Unproven(f"apps.{name}: {last_words(_message(live[name]))}")
    for name in names:
        if name not in live or live[name]["status"] != "RUNNING":
            doing = live[name]["status"].lower().replace("_", " ") if name in live else "absent"
            said = _message(live[name]) if name in live else ""
            return f"{name} is {doing}" + (f": {last_words(said)}" if said else "")
    return next((f"{name} is being removed" for name in live if name not in names), None)


def _message(app: LiveApp) -> str:
    """A deployment knows more of its failure than its application does."""
    unhealthy = (deployment for deployment in app["deployments"].values() if deployment["status"] != "HEALTHY")
    return next((deployment["message"] for deployment in unhealthy if deployment["message"]), app["message"])


def replica_counts(app: LiveApp) -> dict[str, int]:
    return {name: len(deployment["replicas"]) for name, deployment in app["deployments"].items()}


def check_health(door: Endpoint, app: Mapping[str, Any], health: HealthCheck) -> None:
    route, below = app["route_prefix"], health["path"]
    path = route.rstrip("/") + below if below.startswith("/") else route + below
    status, text = door.request(path, health["body"])
    if not 200 <= status < 300 or not contains(text, health["expect"]):
        expected = f", not {' then '.join(map(repr, health['expect']))}" if 200 <= status < 300 else ""
        raise Unproven(f"apps.{app['name']}: {path} answered {status} with {text.strip()[:200]!r}{expected}")
