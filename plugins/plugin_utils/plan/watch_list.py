"""What discovery must look at on a host, beyond what it always reads."""

from ..rollout.edits import public_settings
from ..serving.named_files import named_paths
from ..settings.cluster import Cluster


def watch_list(cluster: Cluster, host: str) -> dict[str, list[str]]:
    """Each key is an option of the discover module."""
    settings, services, needs = cluster.hosts[host], cluster.services_on(host), cluster.needs_of(host).values()
    engines = [service.engine for service in services.values()]
    models = sorted({folder for name in services for folder in cluster.models(name)})
    named = sorted({path for name, service in services.items() for path in named_paths(service, cluster.models(name))})
    return {
        "images": sorted({engine.image for engine in engines if engine.image}),
        "venvs": sorted({engine.venv for engine in engines if engine.venv}),
        "models": models,
        "named": named,
        "folders": [settings.storage_path, *filter(None, [settings.docker_data_path]), *models, *named],
        "packages": sorted({name for needed in needs for name in needed.packages}),
        "files": sorted({path for needed in needs for path in needed.files}),
        "settings": [f"{pool} {name}" for pool, service in services.items() for name in public_settings(service)],
    }
