"""What discovery must look at on a host, beyond what it always reads."""

from ..serving.named_files import named_paths
from ..settings.cluster import Cluster


def watch_list(cluster: Cluster, host: str) -> dict[str, list[str]]:
    """By the discover module's options."""
    services, needs = cluster.services_on(host), cluster.needs_of(host).values()
    engines = [service.engine for service in services.values()]
    models = {folder: source for name in services for folder, source in cluster.models(name).items()}
    named = {
        path
        for name in services
        for folder, source in cluster.models(name).items()
        for path in named_paths(source, folder)
    }
    return {
        "images": sorted({engine.image for engine in engines if engine.image}),
        "venvs": sorted({engine.venv for engine in engines if engine.venv}),
        "models": sorted(models),
        "named": sorted(named),
        "folders": [cluster.hosts[host].storage_path, *sorted(models), *sorted(named)],
        "packages": sorted({name for needed in needs for name in needed.packages}),
        "files": sorted({path for needed in needs for path in needed.files}),
    }
