"""The files and folders that a service's `args` name, which are part of its releases as the model is."""

import contextlib
import json
from collections.abc import Iterable, Iterator, Mapping, Sequence
from pathlib import PurePosixPath
from typing import Any

from ...module_utils.discovery import Facts
from ...module_utils.engine.screening import without
from ..base.argv import VLLM_PREFIX, to_argv
from ..engines.vllm.flags import values_naming_files
from ..settings.service import Service


def named_paths(service: Service, models: Mapping[str, Service]) -> list[str]:
    """The absolute paths in `args`, other than those of `models`. Each is on the nodes, or else inside the image."""
    # What a download brings is hashed with its model.
    downloads = [folder for folder, source in models.items() if source.from_hub]
    paths = map(str, _paths_in(values_naming_files(service.args)))
    return sorted({path for path in paths if path not in models and not is_visible(path, downloads)})


def is_visible(path: str, folders: Iterable[str]) -> bool:
    return any(map(PurePosixPath(path).is_relative_to, folders))


def must_be_on_nodes(path: str, service: Service, models: Iterable[str]) -> bool:
    return bool(service.engine.venv) or is_visible(path, (*models, *service.engine.mounts))


def found_paths(service: Service, models: Mapping[str, Service], facts: Sequence[Facts]) -> list[str]:
    """Those that are on the nodes."""
    return [
        path
        for path in named_paths(service, models)
        if must_be_on_nodes(path, service, models) or any(found["contents"][path]["files"] for found in facts)
    ]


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
