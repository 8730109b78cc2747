"""The files and folders that a service's `args` name, which are part of its releases as the model is."""

import contextlib
import json
from collections.abc import Iterator, Mapping
from pathlib import PurePosixPath
from typing import Any

from ...module_utils.engine.screening import without
from ..base.argv import VLLM_PREFIX, to_argv
from ..engines.vllm.flags import values_naming_files
from ..settings.service import Service


def named_paths(service: Service, model_path: str) -> list[str]:
    """The files and folders of the node that `args` has the engine read. Any other path is inside the image."""
    seen = ("/",) if service.engine.venv else (model_path, *service.engine.mounts)
    return sorted(
        {
            str(path)
            for path in _paths_in(values_naming_files(service.args))
            if any(map(path.is_relative_to, seen)) and path != PurePosixPath(model_path)
            # What a download brings is hashed with the model.
            if not (service.from_hub and path.is_relative_to(model_path))
        }
    )


def _paths_in(value: Any) -> Iterator[PurePosixPath]:
    if isinstance(value, str) and value.startswith("{"):
        with contextlib.suppress(ValueError):
            value = json.loads(value)
    if isinstance(value, str):
        # An adapter is given as NAME=PATH.
        text = value if value.startswith("/") else value.partition("=")[2]
        if text.startswith("/") and "\n" not in text:
            yield PurePosixPath(text)
    elif isinstance(value, (Mapping, list, tuple)):
        for inner in value.values() if isinstance(value, Mapping) else value:
            yield from _paths_in(inner)


def screened(text: str | None, service: Service) -> str | None:
    """A message about a file, with any path that came from a vault hidden."""
    given, shown = to_argv(service.args), to_argv(service.args, hide_as=VLLM_PREFIX)
    return without(text, map(str, set(_paths_in(given)) - set(_paths_in(shown))))
