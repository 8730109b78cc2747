"""Submitting, following and cancelling jobs. This machine needs no Ray, so no version has to match."""

import contextlib
import hashlib
import http.client
import json
import re
import shlex
import time
from collections.abc import Iterator, Mapping, Sequence
from functools import partial
from pathlib import Path
from typing import Any, TypedDict

from ansible_collections.rackrail.vllm.plugins.module_utils.ray_cluster.dashboard import (
    JOBS,
    UNFINISHED,
    last_words,
    runtime_env,
)
from ansible_collections.rackrail.vllm.plugins.plugin_utils.base.problems import Refusal
from ansible_collections.rackrail.vllm.plugins.plugin_utils.base.zip_archive import pack_folder
from rackrail.errors import ClusterError, InputError
from rackrail.jobs.heads import Head
from rackrail.tunnel import Target, Tunnel

_JOB_ID = re.compile(r"[A-Za-z0-9][\w.-]{0,99}", re.ASCII)
_OUTAGE_SECONDS = 120


class Job(TypedDict):
    """`state` is pending, running, succeeded, failed or stopped. Times are in seconds since 1970."""

    id: str
    state: str
    command: str
    exit_status: int | None
    message: str
    started: float | None
    ended: float | None


class RayJobs(contextlib.AbstractContextManager["RayJobs"]):
    """A job belongs to the cluster: it goes on when this is closed, and ends when the cluster restarts."""

    def __init__(self, head: Head) -> None:
        self.head, self._headers = head, {"Authorization": f"Bearer {head.token}"} if head.token else {}
        self._tunnel = Tunnel(Target([head.login], head.dashboard_port), 0)
        self._port = self._tunnel.info["local_port"]

    def __exit__(self, *_: object) -> None:
        self._tunnel.close()

    def submit(
        self,
        command: Sequence[str],
        *,
        working_dir: Path | bytes | None = None,
        requirements: Sequence[str] = (),
        env: Mapping[str, str] | None = None,
        job_id: str | None = None,
    ) -> str:
        """Start `command` on the head, and return the job's id. `working_dir` is a folder, or a zip file's content."""
        environment = runtime_env(requirements, env or {})
        if job_id is not None and any(job["id"] == _checked(job_id) for job in self.all()):
            raise InputError(f"There is a job {job_id} already. Choose another id.")
        if working_dir is not None:
            environment["working_dir"] = self._upload(working_dir)
        request = {
            "entrypoint": shlex.join(command),
            "submission_id": job_id and _checked(job_id),
            "runtime_env": environment,
        }
        return str(self._call("POST", JOBS, json.dumps(request).encode())["submission_id"])

    def _upload(self, code: Path | bytes) -> str:
        try:
            content = code if isinstance(code, bytes) else pack_folder(code)
        except Refusal as refused:
            raise InputError(str(refused)) from None
        name = f"_ray_pkg_{hashlib.sha256(content).hexdigest()[:32]}.zip"
        self._call("PUT", f"/api/packages/gcs/{name}", content)
        return f"gcs://{name}"

    def all(self) -> list[Job]:
        """The oldest first."""
        found = (_job_of(job) for job in self._call("GET", JOBS) if job["type"] == "SUBMISSION")
        return sorted(found, key=lambda job: job["started"] or 0)

    def get(self, job_id: str) -> Job:
        return _job_of(self._call("GET", JOBS + _checked(job_id), job_id=job_id))

    def wait(self, job_id: str) -> Job:
        while (job := self.get(job_id))["state"].upper() in UNFINISHED:
            time.sleep(0.5)
        return job

    def cancel(self, job_id: str) -> Job:
        self._call("POST", f"{JOBS}{_checked(job_id)}/stop", b"{}", job_id=job_id)
        return self.wait(job_id)

    def logs(self, job_id: str) -> Iterator[str]:
        """The job's output from its start, in pieces, until it ends. A connection that drops loses none of it."""
        # Importing it takes a while, and few commands need it.
        from websockets.exceptions import WebSocketException  # noqa: PLC0415
        from websockets.sync.client import connect  # noqa: PLC0415

        url, shown = f"ws://127.0.0.1:{self._port}{JOBS}{_checked(job_id)}/logs/tail", 0
        # Ray's dashboard passes an offer of compression on to its backend, and then cannot read the replies.
        open_tail = partial(connect, url, compression=None, max_size=None, ping_interval=None, proxy=None)
        while self._get_through_outage(job_id)["state"].upper() in UNFINISHED:
            seen = 0
            with contextlib.suppress(OSError, WebSocketException), open_tail(additional_headers=self._headers) as tail:
                for piece in map(str, tail):
                    seen += len(piece)
                    if seen > shown:
                        yield piece[shown - seen :]
                        shown = seen
            time.sleep(0.5)
        if rest := self._call("GET", f"{JOBS}{job_id}/logs")["logs"][shown:]:
            yield rest

    def _get_through_outage(self, job_id: str) -> Job:
        deadline = time.monotonic() + _OUTAGE_SECONDS
        while time.monotonic() < deadline:
            with contextlib.suppress(ClusterError):
                return self.get(job_id)
            time.sleep(2)
        return self.get(job_id)

    def _call(self, method: str, path: str, body: bytes | None = None, job_id: str | None = None) -> Any:
        cluster = self.head.cluster
        try:
            with contextlib.closing(http.client.HTTPConnection("127.0.0.1", self._port, timeout=300)) as connection:
                connection.request(method, path, body, self._headers)
                reply = connection.getresponse()
                text = reply.read().decode(errors="replace")
        except (OSError, http.client.HTTPException) as error:
            fix = "`rackrail status` says why, and `rackrail deploy` starts it."
            raise ClusterError(
                f"Ray does not answer on {self.head.login.name}, the head of {cluster}.\n  {fix}"
            ) from error
        if reply.status == 404 and job_id:
            raise InputError(f"{cluster} has no job {job_id}. A restart of the cluster ends and forgets its jobs.")
        if reply.status != 200:
            raise (InputError if reply.status == 400 else ClusterError)(f"Ray refuses that: {last_words(text)}")
        return json.loads(text) if text else None


def _checked(job_id: str) -> str:
    if not _JOB_ID.fullmatch(job_id):
        raise InputError(f"{job_id!r} cannot be a job's id. Use letters, digits, '.', '_' and '-'.")
    return job_id


def _job_of(found: Mapping[str, Any]) -> Job:
    started, ended = (found[key] / 1000 if found.get(key) else None for key in ("start_time", "end_time"))
    return {
        "id": found["submission_id"],
        "state": found["status"].lower(),
        "command": found["entrypoint"],
        "exit_status": found.get("driver_exit_code"),
        "message": last_words(found["message"]) if found["status"] == "FAILED" else "",
        "started": started,
        "ended": ended,
    }
