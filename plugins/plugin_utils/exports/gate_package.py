"""The gate as an exported script gives it to vLLM: the package `rackrail_gate`, and the variables that it reads."""

import inspect
import json
from pathlib import Path

from ...module_utils.door.bundle import RULES
from ...module_utils.door.haproxy import GET_PATHS, POST_PATHS
from ..serving.door_limits import limits_of
from ..serving.replica import Replica
from . import gate


def files(folder: Path) -> dict[Path, str]:
    """In the collection's own layout, which their imports go by."""
    package = folder / "rackrail_gate"
    names = {module: module.__name__.rpartition(".plugins.")[2].replace(".", "/") for module in (gate, *RULES)}
    sources = {package / f"{name}.py": inspect.getsource(module) for module, name in names.items()}
    return {package / "__init__.py": "from .plugin_utils.exports.gate import Gate\n", **sources}


def variables(launch: Replica) -> dict[str, str]:
    routes = [*(f"GET{path}" for path in GET_PATHS), *(f"POST{path}" for path in POST_PATHS)]
    return {
        "GATE_ROUTES": " ".join(routes),
        "GATE_LIMITS": json.dumps(limits_of(launch)),
        "GATE_BODY_LIMIT": str(launch.service.body_limit),
    }
