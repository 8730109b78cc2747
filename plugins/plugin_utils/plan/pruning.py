"""What no kept release needs, of all that Rackrail has fetched."""

import posixpath
from collections.abc import Collection, Iterator, Mapping
from pathlib import PurePosixPath

from ...module_utils.upkeep.stock import FetchedModel, Stock
from ..base.problems import listing, refusal
from ..contracts.status import Unneeded
from ..settings.cluster import Cluster
from .watch_list import watch_list


def unneeded(cluster: Cluster, stocks: Mapping[str, Stock], named: Collection[str]) -> list[Unneeded]:
    """What one node needs stays on all, since a repair may move the replica. So does what the inventory names.

    A model on someone else's storage may serve another cluster, so it goes only if it is `named`.
    """
    watched = [watch_list(cluster, host) for host in cluster.hosts]
    images = {image for watch in watched for image in watch["images"]}
    images |= {image for host in cluster.hosts for needs in cluster.needs_of(host).values() for image in needs.images}
    images |= {identity for stock in stocks.values() for identity in stock["needed_images"]}
    paths = {path for watch in watched for path in (*watch["models"], *watch["named"])}
    paths |= {path for stock in stocks.values() for path in stock["needed_paths"]}
    named, absent = [posixpath.normpath(path) for path in named], sorted(cluster.hosts.keys() - stocks.keys())
    items = [
        Unneeded(host=host, kind="image", name=image["name"], id=image["id"], bytes=image["bytes"], kept=image["claim"])
        for host, stock in stocks.items()
        for image in stock["images"]
        if images.isdisjoint([image["name"], image["id"]])
    ]
    for host, model in _models(stocks):
        own = (model["path"], model["real_path"])
        if not any(PurePosixPath(path).is_relative_to(folder) for path in paths for folder in own):
            around = [path for path in sorted(paths) for folder in own if PurePosixPath(folder).is_relative_to(path)]
            kept = _why_kept(model, named, absent, around)
            path = model["path"]
            items.append(Unneeded(host=host, kind="model", name=path, id=path, bytes=model["bytes"], kept=kept))
    for host, stock in stocks.items():
        for cache in stock["caches"]:
            path = cache["path"]
            items.append(Unneeded(host=host, kind="cache", name=path, id=path, bytes=cache["bytes"], kept=None))
    listed = {item["name"] for item in items if item["kind"] == "model"}
    for path in (path for path in named if path not in listed):
        what = f"{path} is not a model that Rackrail has fetched and nothing needs, so nothing was removed"
        raise refusal(what, "`rackrail prune` lists those.")
    return items


def _models(stocks: Mapping[str, Stock]) -> Iterator[tuple[str, FetchedModel]]:
    """A folder that nodes share comes once, with the node that serves it if one does."""
    copies: dict[tuple[str, str], list[tuple[str, FetchedModel]]] = {}
    for host, stock in stocks.items():
        for model in stock["models"]:
            copies.setdefault((model["share"] or host, model["path"]), []).append((host, model))
    return (min(seen, key=lambda pair: pair[1]["is_foreign"]) for seen in copies.values())


def _why_kept(model: FetchedModel, named: Collection[str], absent: list[str], around: list[str]) -> str | None:
    if absent and model["share"]:
        return f"it is on shared storage, and {listing(absent)} could not be asked"
    doubt = f"a service has all of {around[0]}" if around else "another cluster may use this storage"
    is_doubtful = (around or model["is_foreign"]) and model["path"] not in named
    return f"{doubt}; --model with its path removes it" if is_doubtful else None
