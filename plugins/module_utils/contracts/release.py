"""What a node stores of a release, and is told about it. A change to a spec restarts every service that has it."""

from __future__ import annotations

from typing import Final, Literal, TypedDict

from .rail import Rail

Task = Literal["generate", "embed", "rerank", "transcribe"]
GENERATE: Final = "generate"
EMBED: Final = "embed"
RERANK: Final = "rerank"
TRANSCRIBE: Final = "transcribe"


class EngineBuild(TypedDict):
    name: str
    fingerprint: str | None


class ModelVersion(TypedDict):
    commit: str | None
    fingerprint: str


class GroupSpec(TypedDict):
    """`nodes` pairs hosts with addresses, the head first. `rails` has each NIC, its address and the head's."""

    service: str
    nodes: list[list[str]]
    engine_port: int
    rails: list[list[str]]


class GpuMemory(TypedDict):
    """The `share` of these GPUs' memory that must be free before a start."""

    vendor: str | None
    gpus: list[str]
    share: float


class Container(TypedDict):
    name: str
    image_id: str | None
    options: list[str]


class _RayVariants(TypedDict, total=False):
    serve_llm: bool
    dashboard_port: int


class _Ray(_RayVariants):
    """`head` is its address and its port."""

    head: list[str | int]
    nodes: int
    gpus: int
    folder: str


class RaySpec(_Ray):
    argv: list[str]


class RayOutline(_Ray):
    argv: str


class _Local(TypedDict, total=False):
    """The folder on the node's own disk that has the copies of shared models."""

    local_copy: str


class Common(_Local):
    """What a spec and its outline have in common. `needs` are the paths that must be there before a start."""

    engine: EngineBuild
    model: ModelVersion | None
    address: str
    gpus: list[int]
    gpu_memory: GpuMemory | None
    watch_port: int
    rails: list[Rail]
    group: GroupSpec
    needs: list[str]
    firewall: str
    home: str
    home_files: dict[str, str]
    venv: str | None
    container: Container | None
    serve: list[str] | None


class _Secrets(TypedDict, total=False):
    """The digest of the release's secrets.json, and the names of the placeholders in its commands."""

    secret_env: str
    secret_args: list[str]


class ReleaseSpec(Common, _Secrets):
    """One node's part of a release."""

    env: dict[str, str]
    ray: RaySpec | None


class _Supervised(TypedDict, total=False):
    """The revision of the supervisor that runs it. A release without one has revision 1."""

    supervisor: int


class StoredRelease(_Supervised):
    """release.json."""

    number: int
    spec: ReleaseSpec


class Outline(Common):
    """A spec as discovery reports it, with digests in place of the values of its variables and flags."""

    env: str
    serve_digest: str
    ray: RayOutline | None


class _ByTask(TypedDict, total=False):
    """In a search, `prompt` is the query, and the expected text must rank above the `others`. `audio` is base64."""

    others: list[str]
    audio: str
    language: str


class Check(_ByTask):
    prompt: str | None
    chat: str | None
    expect: list[str]


class RayProbe(TypedDict):
    dashboard_port: int
    gpus: int


class _ProbeVariants(TypedDict, total=False):
    """A Ray cluster has `ray`, and vLLM under Ray Serve a `ready_path`. No rollback leads to a `provisional` one.

    `gid_index` is for an engine that can use no other. With no `task`, it generates text. `adapters` has the checks of
    each, by its name. Under `hybrid` balancing, every node has an API server.
    """

    ray: RayProbe
    ready_path: str
    provisional: bool
    gid_index: int
    task: Task
    adapters: dict[str, list[Check]]
    hybrid: bool


class Probe(_ProbeVariants):
    """How one release is verified and supervised. `nodes` pairs hosts with addresses, the head first.

    `edition` is a hash of the service's settings, and is the same for the replicas that run them.
    """

    model: str
    edition: str
    nodes: list[list[str]]
    watch_port: int
    engine_port: int
    ranks: int
    checks: list[Check]
    start_timeout: int
    hang_timeout: int
    drain_timeout: int
    max_failed_starts: int


class Accepted(TypedDict):
    release: int
    probe: Probe


class Proven(Accepted):
    """The last release that answered correctly, with how it was asked, and those before it, the latest first."""

    stopped: bool
    earlier: list[Accepted]


class Candidate(Accepted):
    """A release that has been started, and has yet to answer correctly."""

    log_patterns: list[str]


class Update(TypedDict):
    """What a run is about to do, for the nodes to finish if it ends first: prove `trial`, or else start `fallback`."""

    trial: Candidate | None
    fallback: int | None


def head_of(probe: Probe) -> tuple[str, str]:
    """The head's name and address."""
    host, address = probe["nodes"][0]
    return host, address


def task_of(probe: Probe) -> Task:
    return probe.get("task", GENERATE)


def api_servers(probe: Probe) -> list[str]:
    """As a front door lists them."""
    nodes = probe["nodes"] if probe.get("hybrid") else probe["nodes"][:1]
    return [f"{address}:{probe['engine_port']}" for __, address in nodes]


def hosts_of(probe: Probe) -> list[str]:
    return [host for host, __ in probe["nodes"]]


def is_head(spec: Common) -> bool:
    return spec["address"] == spec["group"]["nodes"][0][1]


def is_hybrid(spec: Common) -> bool:
    return "--data-parallel-hybrid-lb" in (spec["serve"] or ())


def dashboard_port(spec: ReleaseSpec | Outline) -> int | None:
    """Only a Ray cluster has one. An engine that runs on Ray does not."""
    return spec["ray"].get("dashboard_port") if spec["ray"] else None
