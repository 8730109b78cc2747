"""One entry of `rackrail_ray_clusters`, with its Serve applications."""

import dataclasses
from collections.abc import Callable, Collection, Mapping
from dataclasses import dataclass
from typing import Any, ClassVar

from ..base import parsers
from ..base.parsers import read_settings, setting
from ..base.problems import Problems, did_you_mean, refusal
from ..base.secrecy import is_plainly_secret
from ..base.vaulted import marked_like
from ..catalogue.defaults import Defaults
from ..catalogue.selection import Wanted, read_wanted
from .catalogued import over_catalogue
from .service import Service, model_name
from .service_entry import check_name, read_service

_KEYS = (
    *("engine", "hosts", "gpus_per_node", "env", "models", "apps", "port", "api_key", "tls", "door_hosts"),
    *("body_limit", "start_timeout", "hang_timeout", "drain_timeout", "max_failed_starts"),
)
_APP_NAME = parsers.matching(r"[A-Za-z0-9][A-Za-z0-9_-]{0,62}", "an application's name", "translate")
# It is written into the front door's configuration as it is.
_ROUTE = parsers.matching(r"/|(/[A-Za-z0-9_~][A-Za-z0-9_.~-]*)+", "a route", "/translate")
_IMPORT_PATH = parsers.matching(r"[A-Za-z_][\w.]*[:.][A-Za-z_]\w*", "a module and a name in it", "translator:app")
_PATH = parsers.matching(r"([/?][!-~]*)?", "a path", "/?text=Hello%20world")
_TEXTS = parsers.list_of(lambda raw: marked_like(raw, parsers.text(raw)), split=False)


@dataclass(frozen=True)
class Health:
    """A request below the application's route: a POST of `body` as JSON, or else a GET."""

    path: str = setting(lambda raw: marked_like(raw, _PATH(raw)), "")
    body: Mapping[str, Any] | None = setting(parsers.mapping)
    expect: tuple[str, ...] = setting(_TEXTS, ())


def _app_environment(raw: Any) -> dict[str, str]:
    variables = {name: value for name, value in parsers.environment(raw).items() if value is not None}
    if name := next((name for name, value in variables.items() if is_plainly_secret(name, value)), None):
        raise refusal("Serve shows an application's variables in its dashboard", "Put it in the cluster's `env`.", name)
    return variables


def _deployments(raw: Any) -> dict[str, dict[str, Any]]:
    return {name: parsers.mapping(options) for name, options in parsers.mapping(raw).items()}


@dataclass(frozen=True)
class App:
    import_path: str = setting(_IMPORT_PATH, "")
    """The `module:name` of a Serve application, or of a function that builds one from `args`. Default: required."""
    folder: str | None = setting(parsers.text)
    """The folder on the controller that contains the application's code. A relative path starts at the inventory."""
    route: str = setting(_ROUTE, "")
    """The application's URL path on the front door. Default: `/NAME`."""
    args: Mapping[str, Any] = setting(parsers.mapping, {})
    """Arguments for the function that builds the application."""
    requirements: tuple[str, ...] = setting(_TEXTS, ())
    """Packages to install with pip."""
    env: Mapping[str, str] = setting(_app_environment, {})
    """Environment variables for the application's processes. Secrets are rejected here."""
    deployments: Mapping[str, Mapping[str, Any]] = setting(_deployments, {})
    """Serve's options for each deployment, by deployment name. Any option works, such as `num_replicas`,
    `ray_actor_options` or `autoscaling_config`."""
    health: Health | None = setting(lambda raw: read_settings(Health, raw))
    """A health check: a GET of `path` under the application's route, or a POST if you give a `body`. The response must
    contain `expect`."""


def _apps(raw: Any) -> dict[str, App]:
    problems, apps, owners = Problems(), {}, dict[str, str]()
    for name, entry in sorted(parsers.mapping(raw).items()):
        with problems.collect(name):
            app = read_settings(App, entry)
            if not app.import_path:
                raise refusal("this is required", "Write it like translator:app.", "import_path")
            app = apps[_APP_NAME(name)] = dataclasses.replace(app, route=app.route or f"/{name}")
            if owners.setdefault(app.route, name) != name:
                raise refusal(f"{owners[app.route]} has the route {app.route} too", "Give each its own.", "route")
    problems.raise_any()
    return apps


@dataclass(frozen=True)
class RayCluster(Service):
    """Placed, supervised and guarded as a service is, but it runs Ray alone. Its front door leads to Serve."""

    section: ClassVar[str] = "ray_clusters"
    package: ClassVar[str] = "ray"

    port: int = setting(parsers.port, 8100)
    """The port of the front door, which accepts only the applications' routes."""
    executor: str | None = setting(parsers.text, "ray")
    models: tuple[str, ...] = setting(parsers.list_of(model_name, split=False), ())
    """The Hugging Face Hub ids of models to download into the folder `$RACKRAIL_MODELS`."""
    apps: Mapping[str, App] = setting(_apps, {})
    """The [Serve applications](#serve-applications) to run."""

    @property
    def ray_extras(self) -> str:
        return "default,data,serve,train,tune"

    @property
    def app_folders(self) -> dict[str, str]:
        return {name: app.folder for name, app in self.apps.items() if app.folder}

    def model_sources(self) -> list[Service]:
        return [Service(model=model) for model in self.models]


def read_endpoints(
    services: Any, ray_clusters: Any, from_catalogue: Callable[[str, Mapping[str, Any]], Defaults | None] | None = None
) -> dict[str, Service]:
    """Services and Ray clusters run on the same nodes, so no two of them may have the same name.

    Without `from_catalogue`, a service on one of its recipes has only what the inventory gives it.
    """

    def service(name: str, given: dict[str, Any]) -> Service:
        if given.get("recipe") and _wanted(given["recipe"]).is_in_catalogue:
            given = over_catalogue(given, from_catalogue(name, given) if from_catalogue else None)
        return read_service(given)

    problems, endpoints = Problems(), dict[str, Service]()
    with problems.collect("services"):
        endpoints |= _read_each(services, service, ())
    with problems.collect("ray_clusters"):
        endpoints |= _read_each(ray_clusters, lambda __, given: _ray_cluster(given), endpoints)
    problems.raise_any()
    return endpoints


def _wanted(raw: Any) -> Wanted:
    problems = Problems()
    with problems.collect("recipe"):
        wanted = read_wanted(raw)
    problems.raise_any()
    return wanted


def _read_each(raw: Any, read: Callable[[str, dict[str, Any]], Service], taken: Collection[str]) -> dict[str, Service]:
    problems, found = Problems(), {}
    for name, entry in sorted(parsers.mapping(raw or {}).items()):
        with problems.collect(name):
            if name in taken:
                raise refusal("a service has this name too", "Rename one of them.")
            check_name(name)
            found[name] = read(name, parsers.mapping(entry))
    problems.raise_any()
    return found


def _ray_cluster(given: Mapping[str, Any]) -> RayCluster:
    problems = Problems()
    for key in sorted(given.keys() - set(_KEYS)):
        problems.add("a Ray cluster has no such setting", did_you_mean(key, _KEYS), key)
    if given.get("engine") is None:
        problems.add("this is required", "Give {image: NAME} or {venv: /PATH}.", "engine")
    with problems.collect():
        cluster = read_settings(RayCluster, {key: value for key, value in given.items() if key in _KEYS})
    problems.raise_any()
    return cluster
