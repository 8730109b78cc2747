"""A Ray cluster's applications, as Serve's config has them."""

from collections.abc import Mapping
from typing import Any, TypedDict

from ...module_utils.ray_cluster.dashboard import runtime_env
from ..base.secrecy import shown_fields
from ..settings.cluster import Cluster
from ..settings.ray_cluster import App
from .ray_cluster import RayGroup


class Applications(TypedDict):
    """Both hold a user's own options for Serve, and bodies for requests."""

    applications: list[dict[str, Any]]
    health: dict[str, dict[str, Any]]


class AppsWork(Applications):
    """The ray_apps role's variables. The role gets the secrets in them from the service_secrets filter."""

    head: str
    folders: dict[str, str]


def apps_work(group: RayGroup, cluster: Cluster) -> AppsWork:
    folders = {name: str(cluster.local_path(given).absolute()) for name, given in group.service.app_folders.items()}
    applications: Applications = shown_fields(applications_of(group.service.apps))
    return {"head": group.placement.head, "folders": folders, **applications}


def applications_of(apps: Mapping[str, App]) -> Applications:
    return {
        "applications": [application(name, app) for name, app in apps.items()],
        "health": {
            name: dict(vars(app.health), expect=list(app.health.expect)) for name, app in apps.items() if app.health
        },
    }


def application(name: str, app: App) -> dict[str, Any]:
    """One entry of Serve's `applications`, less its code, whose address follows from its content."""
    return {
        "name": name,
        "route_prefix": app.route,
        "import_path": app.import_path,
        "args": dict(app.args),
        "runtime_env": runtime_env(app.requirements, app.env),
        "deployments": [{**options, "name": deployment} for deployment, options in app.deployments.items()],
    }
