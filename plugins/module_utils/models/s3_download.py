"""Downloads one model from S3. Runs as a program of its own, under the Python that has boto3.

A folder in S3 has no commits. A digest of its objects' names, sizes and ETags stands in for one, so that every node
gets the same files, and each request names the ETag that it expects.
"""

from __future__ import annotations

import itertools
import os
import threading
from collections.abc import Mapping
from pathlib import Path
from typing import Any, NamedTuple

from ..base.retries import retrying
from ..base.system import digest
from . import s3_errors
from .content import is_beside_the_model
from .hashes import READERS, FileHash, Hashes, Meter, in_parallel, read_file
from .hub_download import CONFIG_FILES, DownloadRequest, Refused, files_to_fetch, require_space, run, wanted_files
from .intake import INCOMING, S3, Manifest, WeightSet, absent_files, put_in_place, read_manifest, write_manifest
from .integrity import inspect_model
from .s3_checksums import Checksum, Summer, checksum_of

_PIECE = 1 << 20
_PARTIAL = ".incomplete"
_CHECKING = "AWS_RESPONSE_CHECKSUM_VALIDATION"
# Left to itself, boto3 asks the cloud's metadata address for credentials, wherever it runs.
_DEFAULTS = {"AWS_EC2_METADATA_DISABLED": "true"}


class Listed(NamedTuple):
    size: int
    etag: str


def manifest_of(model: str, objects: Mapping[str, Listed], weights: WeightSet) -> Manifest:
    """`objects` are named by what their keys have after the model's folder."""
    # A key that ends in a slash is how a console shows a folder.
    names = sorted(name for name in objects if name and not name.endswith(("/", _PARTIAL)))
    for name in names:
        if {"", ".", ".."} & set(name.split("/")) or not name.isprintable():
            raise Refused(f"The key {name!r} in it cannot be a file inside the model's folder. Delete or rename it.")
    sizes = {name: objects[name].size for name in names if not is_beside_the_model(name)}
    if not sizes.keys() & CONFIG_FILES:
        raise Refused(f"It {'has no config.json' if sizes else 'is empty'}. Name the folder that holds the model.")
    if both := sizes.keys() & {str(parent) for name in sizes for parent in Path(name).parents}:
        raise Refused(f"{min(both)} in it is both an object and a folder. Delete or rename the object.")
    every, files = wanted_files(sizes), wanted_files(sizes, weights)
    commit, etags = digest({name: objects[name] for name in every}), {name: objects[name].etag for name in files}
    manifest: Manifest = {"format": 1, "id": model, "commit": commit, "files": files, "etags": etags, "hashes": {}}
    return manifest if files == every else {**manifest, "weights": weights}


def connect() -> Any:
    # The module that starts this program imports it without the library.
    import boto3  # type: ignore[import-untyped]  # noqa: PLC0415
    import botocore.config  # type: ignore[import-untyped]  # noqa: PLC0415

    session = boto3.Session(region_name=os.environ.get("AWS_REGION"))
    config = botocore.config.Config(
        # A public bucket needs no credentials.
        signature_version=None if session.get_credentials() else botocore.UNSIGNED,
        # Its own retries would multiply ours, and its own check covers no download that is resumed.
        retries={"total_max_attempts": 1},
        response_checksum_validation="when_required",
        max_pool_connections=READERS,
        connect_timeout=15,
    )
    return session.client("s3", config=config)


def list_objects(client: Any, bucket: str, prefix: str) -> dict[str, Listed]:
    pages = client.get_paginator("list_objects_v2").paginate(Bucket=bucket, Prefix=prefix)
    entries = (entry for page in pages for entry in page.get("Contents", ()))
    return {entry["Key"].removeprefix(prefix): Listed(entry["Size"], entry["ETag"]) for entry in entries}


class Changed(Exception):
    """An object is not the one that the manifest lists."""


class Transfer:
    """One object on its way into a partial file."""

    def __init__(self, client: Any, bucket: str, key: str, listed: Listed, partial: Path) -> None:
        self._client, self._where, self._listed, self._partial = client, {"Bucket": bucket, "Key": key}, listed, partial

    def _ask(self, operation: str, **options: object) -> Any:
        try:
            answer = getattr(self._client, operation)(**self._where, IfMatch=self._listed.etag, **options)
        except Exception as error:
            if s3_errors.status_of(error) in (404, 412):
                raise Changed from error
            raise
        # Not every server heeds If-Match.
        if answer["ETag"].strip('"') != self._listed.etag.strip('"'):
            raise Changed
        return answer

    def _head(self, **options: object) -> Any:
        return retrying(lambda: self._ask("head_object", **options), s3_errors.may_pass)

    def receive(self) -> None:
        self._partial.parent.mkdir(parents=True, exist_ok=True)
        if _size(self._partial) > self._listed.size:
            self._partial.unlink()
        self._partial.touch()
        while _size(self._partial) < self._listed.size:
            retrying(self._receive_more, s3_errors.may_pass)

    def _receive_more(self) -> None:
        """A request that brought something is no failure, so a large file outlasts any number of cuts."""
        start = _size(self._partial)
        answer = self._ask("get_object", **({"Range": f"bytes={start}-"} if start else {}))
        if answer["ContentLength"] != self._listed.size - start:
            self._partial.unlink()
            what = f"S3 offers {answer['ContentLength']} bytes of {self._where['Key']}"
            raise Refused(f"{what}, and {self._listed.size - start} were asked for. Check the proxy, and run again.")
        with self._partial.open("ab") as stream:
            try:
                for piece in answer["Body"].iter_chunks(_PIECE):
                    stream.write(piece)
            except Exception as error:
                if stream.tell() == start or not s3_errors.may_pass(error):
                    raise
            stream.flush()
            os.fsync(stream.fileno())

    def verified(self) -> FileHash:
        """A file that is wrong is deleted, so that it is fetched again."""
        is_checked = os.environ.get(_CHECKING, "").lower() != "when_required"
        checksum = checksum_of(self._head(ChecksumMode="ENABLED")) if is_checked else None
        cuts = (checksum.parts or 1) - 1 if checksum else 0
        # An upload's parts are nearly always of one size, which saves a request for each.
        sizes = [self._part_size(1)] * cuts if cuts else []
        if not checksum or self._listed.size in sizes:
            return read_file(self._partial, Meter())
        entry, found = self._read(checksum, sizes)
        if found != checksum.value and (exact := [self._part_size(n + 1) for n in range(len(sizes))]) != sizes:
            entry, found = self._read(checksum, exact)
        if found != checksum.value:
            self._partial.unlink()
            raise Refused(
                f"{self._where['Key']} from S3 is damaged: its {checksum.algorithm} is {found}, and should be "
                f"{checksum.value}. Run again to fetch it anew. If this store's checksums are not S3's, set "
                f"{_CHECKING}: when_required in rackrail_hub_env, and only sizes are checked."
            )
        return entry

    def _part_size(self, number: int) -> int:
        """The whole object's size, from a server that does not tell its parts."""
        try:
            return int(self._head(PartNumber=number)["ContentLength"])
        except Exception as error:
            if s3_errors.status_of(error) in (400, 416, 501):
                return self._listed.size
            raise

    def _read(self, checksum: Checksum, part_sizes: list[int]) -> tuple[FileHash, str]:
        summer = Summer(checksum, list(itertools.accumulate(part_sizes)))
        return read_file(self._partial, Meter(), [summer]), summer.value()


def _size(path: Path) -> int:
    return path.stat().st_size if path.exists() else 0


def _manifest_for(client: Any, bucket: str, prefix: str, request: DownloadRequest) -> Manifest:
    """A folder keeps its listing, unless it has all of that and still lacks weights: the upload had not ended."""
    begun = read_manifest(folder := Path(request["path"]))
    if begun and (absent_files(folder) or not inspect_model(folder)["missing"]):
        return begun
    objects = retrying(lambda: list_objects(client, bucket, prefix), s3_errors.may_pass)
    manifest = manifest_of(request["id"], objects, request["weights"])
    if request["revision"] not in (None, manifest["commit"], begun and begun["commit"]):
        raise Refused(
            "Its objects have changed since the other nodes downloaded it. Copy theirs with "
            "rackrail_copy_between_nodes: true, or put the new files in a new folder in S3 and name that as the model."
        )
    if not begun:
        return manifest
    same = dict(begun["etags"].items() & manifest["etags"].items())
    for name in begun["files"].keys() - same.keys():
        (folder / name).unlink()
    return {**manifest, "hashes": {name: sums for name, sums in begun["hashes"].items() if name in same}}


def download(request: DownloadRequest) -> None:
    folder, client = Path(request["path"]), connect()
    _fetch_listed(client, request)
    if request["config_only"] or not inspect_model(folder)["missing"]:
        return
    # An earlier run may have listed the folder before the upload ended.
    _fetch_listed(client, request)
    if missing := inspect_model(folder)["missing"]:
        raise Refused(f"S3 lacks {missing[0]}. Upload it, or wait for the upload to end, and run again.")


def _fetch_listed(client: Any, request: DownloadRequest) -> None:
    folder = Path(request["path"])
    bucket, __, prefix = f"{request['id'].removeprefix(S3).rstrip('/')}/".partition("/")
    manifest = _manifest_for(client, bucket, prefix, request)
    partials = {name: folder / INCOMING / f"{name}{_PARTIAL}" for name in manifest["files"]}
    folder.mkdir(parents=True, exist_ok=True)
    require_space(folder, {name: size - _size(partials[name]) for name, size in manifest["files"].items()})
    write_manifest(folder, manifest)
    hashes, writing = Hashes(folder), threading.Lock()

    def fetch(name: str) -> None:
        listed = Listed(manifest["files"][name], manifest["etags"][name])
        transfer = Transfer(client, bucket, prefix + name, listed, partials[name])
        # A copy that was cut off may have left the file here, unchecked.
        (folder / INCOMING / name).unlink(missing_ok=True)
        try:
            transfer.receive()
            entry = transfer.verified()
        except Changed:
            raise Refused(
                f"{name} has changed in S3, or is gone, since the download began. Put it back, or else wait for the "
                f"upload to end, delete {folder} on every node, and run again."
            ) from None
        # A depot's files are checked against this on the nodes.
        with writing:
            manifest["hashes"][name] = {"sha256": entry["sha256"]}
            write_manifest(folder, manifest)
        put_in_place(hashes, name, partials[name], entry)

    in_parallel(fetch, files_to_fetch(request, manifest))


def main(request_file: Path) -> None:
    run(request_file, _DEFAULTS, download, lambda error: s3_errors.explain(error, os.environ))
