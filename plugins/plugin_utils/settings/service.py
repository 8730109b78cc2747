"""A service's settings."""

from __future__ import annotations

import dataclasses
import functools
import re
from collections.abc import Mapping
from dataclasses import dataclass
from typing import Any, ClassVar, Literal, cast, get_args

from ...module_utils.base.names import POOLS, service_of
from ...module_utils.contracts.door import BODY_LIMIT, PROMPT_LOGPROBS_LIMIT, SCHEMA_LIMIT, SEQUENCE_LIMIT
from ...module_utils.contracts.release import Task
from ...module_utils.models.intake import S3
from ..base import parsers
from ..base.argv import Flags
from ..base.parsers import read_settings, setting
from ..base.problems import refusal
from ..base.vaulted import marked_like
from ..engines.ranks import Layout, read_layout
from ..engines.vllm.capabilities import Profile
from ..engines.vllm.companions import Companion, companions_in
from ..engines.vllm.flags import batch_size, read_args
from ..engines.vllm.validation import ALL2ALL_VARIABLE, Requested
from ..sizing.layouts import GOALS
from .engine import Engine, read_engine
from .front_door import BALANCES, Keys, Tls, read_keys, read_origins, read_tls
from .proof import ProofSettings, read_proof
from .verify import KnownAnswer, read_verify

_OF_A_POOL = {"hosts", "layout", "goal", "replicas", "gpus_per_node", "executor", "all2all", "args", "env"}
_MOST_BATCHES = 4
_MODEL_EXAMPLES = "Qwen/Qwen3-32B, /srv/qwen or s3://bucket/qwen"
# With one of these in `env`, the engine finds a Hub id by itself: on the hub, or in a cache of the user's.
_OWN_HUB_ACCESS = ("HF_HUB_OFFLINE", "HF_HOME", "HF_HUB_CACHE")
_revision = parsers.matching(r"\w[\w./-]*", "a branch, tag or commit", "main")


def _media_domain(value: Any) -> str:
    read = parsers.matching(r"\*|[A-Za-z0-9][A-Za-z0-9.-]*", "a host's name", "images.example.com")
    return cast(str, marked_like(value, read(value)))


def model_name(raw: Any) -> str:
    if parsers.text(raw).startswith("/"):
        return parsers.absolute_path(raw)
    if parsers.text(raw).startswith(S3):
        read = parsers.matching(
            rf"{S3}[a-z0-9][a-z0-9.-]+(/\w[\w.=+-]*)*/?", "a bucket and a folder", "s3://models/qwen"
        )
        return read(raw).rstrip("/")
    return parsers.matching(r"(\w[\w.-]*/)?\w[\w.-]*", "a Hub id or an absolute path", _MODEL_EXAMPLES)(raw)


def _served_names(raw: Any) -> tuple[str, ...]:
    read = parsers.matching(r"[^\s-][^\x00-\x1f]*", "a model's name", "my-org/chat")
    return tuple(dict.fromkeys(parsers.list_of(read, split=False)(raw)))


def _replicas(raw: Any) -> int | Literal["auto"]:
    if isinstance(raw, str) and raw.isalpha():
        parsers.matching("auto", "a number or auto", "2, auto or 0")(raw)
        return "auto"
    return parsers.integer(0, 4096)(raw)


def engine_environment(raw: Any) -> dict[str, str | None]:
    variables = parsers.environment(raw)
    if variables.get("VLLM_API_KEY"):
        raise refusal("the front door checks the key, not the engine", "Use the service's `api_key`.", "VLLM_API_KEY")
    return variables


def _pattern(raw: Any) -> str:
    try:
        return re.compile(parsers.text(raw)).pattern
    except re.error as error:
        raise refusal(
            f"this is not a regular expression ({error})", "Put \\ before a character such as ( or [."
        ) from None


def _model_config(raw: Any) -> str | Mapping[str, Any]:
    return parsers.text(raw) if isinstance(raw, str) and not raw.lstrip().startswith("{") else parsers.mapping(raw)


def host_pattern(raw: Any) -> str:
    """Null is a list whose last entry was commented out, and must not mean every host."""
    pattern = "" if raw is None else ",".join(parsers.list_of(parsers.text, split=False)(raw))
    if not pattern.strip(", \t\n"):
        raise refusal(
            "this names no host", "Name some, or leave it out. If it comes from a group, that group is empty."
        )
    return pattern


def _pool_keys(raw: Any) -> dict[str, Any]:
    """The keys that a pool gives, read as a service's are."""
    given = {key: value for key, value in parsers.mapping(raw).items() if value is not None or key == "hosts"}
    pool = read_settings(Service, given)
    if common := given.keys() - _OF_A_POOL:
        raise refusal("this setting is shared by both pools", "Set it on the service.", min(common))
    return {key: getattr(pool, key) for key in given}


@dataclass(frozen=True)
class Service:
    section: ClassVar[str] = "services"
    # The Python package that its engine must have.
    package: ClassVar[str] = "vllm"

    recipe: str | None = setting(parsers.text)
    """A [recipe](../guides/recipes.md) that supplies defaults for the other keys. Give its name, or a mapping that
    selects options within one of vLLM's recipes."""
    model: str = setting(model_name, "")
    """A Hugging Face Hub id, a folder in [S3](../guides/storage.md#models-from-s3), or an absolute path on the nodes.
    Default: required."""
    revision: str | None = setting(parsers.quoted(_revision))
    """The model's branch, tag or commit, in quotes if it looks like a number. Once a download has started, that model
    folder stays at the same commit. Default: the newest commit."""
    model_config: str | Mapping[str, Any] | None = setting(_model_config)
    """The model's configuration, used for planning until the nodes have the model. Give a config.json or a folder on
    the controller (a relative path starts at the inventory), or the fields as a mapping."""
    task: Task | None = setting(lambda raw: cast("Task", parsers.one_of(*get_args(Task))(raw)))
    """What the model does: `generate`, `embed`, `rerank` or `transcribe`. Default: [detected from the
    model](../guides/models.md#tasks)."""
    served_name: tuple[str, ...] = setting(_served_names, ())
    """The model's name in the API, or a list of names. Default: the service's name."""
    engine: Engine = setting(read_engine, Engine())
    """The [image or venv](../reference/settings.md#engine) that contains vLLM. Default: required."""
    engine_profile: Profile | None = setting(lambda raw: read_settings(Profile, raw))
    """How a vendor's build of vLLM [differs from the version that it is based on](../reference/engines.md#profiles)."""
    hosts: str | None = setting(host_pattern, reads_null=True)
    """The nodes that the service may use, as an Ansible host pattern. A name that matches no node is an error. Default:
    all nodes."""
    layout: Layout | None = setting(lambda raw: None if raw == "auto" else read_layout(raw))
    """The parallelism of one replica, with the keys `tensor`, `pipeline`, `data` and `expert`. One size may be `auto`,
    to use the remaining GPUs. Default: `auto`."""
    goal: str | None = setting(parsers.one_of(*GOALS))
    """What `layout: auto` [optimises for](../guides/sizing.md#choosing-a-layout): `latency` or `throughput`. `latency`
    also stops `replicas: auto` from splitting a node between replicas. Default: the smallest replica, laid out for
    latency."""
    gpus_per_node: int | None = setting(parsers.integer(1, 1024))
    """How many GPUs a replica uses on each of its nodes. Default: as many as the layout needs, or all of them if the
    replica spans nodes."""
    executor: str | None = setting(parsers.one_of("native", "ray", "ray_serve"))
    """How vLLM's workers are run: `native`, `ray` or [`ray_serve`](../guides/ray.md#vllm-under-ray-serve-llm). The last
    two support only tensor and pipeline parallelism. Default: `native`, or `ray` if the engine is too old to span nodes
    without it."""
    all2all: str | None = setting(parsers.matching(r"[a-z0-9_]+", "an all-to-all backend", "mori"))
    """The all-to-all backend, such as `mori`. Rackrail [translates](../reference/engines.md) it for the engine's vLLM
    version. Default: vLLM's default."""
    replicas: int | Literal["auto"] | None = setting(_replicas)
    """How many [copies of the model](../guides/layouts.md) run behind the service's port. `auto` fills the service's
    hosts, and 0 stops the service but keeps its models and keys. Default: `auto`, or 1 with a `layout`, prefill and
    decode pools, `all2all` or EPLB."""
    surge: bool = setting(parsers.boolean, True)
    """Whether a service with one replica is [updated with no outage](../guides/operations.md#one-replica), behind a
    temporary second replica on free GPUs of its hosts."""
    seed_caches: bool = setting(parsers.boolean, True)
    """Whether a replica starts from [the compile caches](../guides/storage.md#compile-caches) of another one."""
    local_copy: str | None = setting(parsers.absolute_path)
    """A folder on each node's own disk, for [a copy of a shared model](../guides/storage.md#a-local-copy) that the
    engine loads from."""
    port: int = setting(parsers.port, 8000)
    """The port that clients connect to."""
    args: Flags = setting(read_args, {})
    """Flags for vLLM. You can set any flag that Rackrail does not set itself."""
    env: Mapping[str, str | None] = setting(engine_environment, {}, secret=True)
    """Environment variables for the engine. Null removes a variable that `rackrail plan --json` shows, such as
    `HF_HUB_OFFLINE`."""
    api_key: Keys = setting(read_keys, Keys(), secret=True)
    """Your own [API key](../guides/front-door.md#keys), a list of keys, or `false` to require no key. Default:
    generated."""
    tls: Tls | bool | None = setting(read_tls, secret=True)
    """`auto` uses a certificate from the cluster's own CA, and `false` turns TLS off. To use your own, give
    `certificate` (the chain) and `key`, each as PEM text or a file on the controller. Default: `auto` if a front door's
    node has a public address, else `false`."""
    door_hosts: str | None = setting(host_pattern, reads_null=True)
    """Which of the service's nodes run a front door, as a host pattern. Default: the head node of the first replica,
    and that of the next replica on another node."""
    cors_origins: tuple[str, ...] = setting(read_origins, ())
    """The origins from which browsers may call the service, such as `https://app.example.com`. `"*"` allows any
    origin."""
    body_limit: int = setting(parsers.integer(1, 4096), BODY_LIMIT)
    """The largest request body, in MiB. A larger request gets status 413."""
    sequence_limit: int | None = setting(parsers.integer(1, 2**20))
    """The most completions that one request may ask for, counted as `n` times its number of prompts. A request for more
    gets status 400. Default: 256, or four times `max-num-seqs` in `args` if that is less."""
    prompt_logprobs_limit: int = setting(parsers.integer(0, 2**30), PROMPT_LOGPROBS_LIMIT)
    """The longest prompt, in tokens, for which a request may ask for
    [log-probabilities](../guides/front-door.md#what-is-refused)."""
    schema_limit: int = setting(parsers.integer(1, 2**20), SCHEMA_LIMIT)
    """The most properties that one object may have in a request's [schemas](../guides/front-door.md#what-is-refused).
    The schemas' total size is limited to 200 times this many characters."""
    media_domains: tuple[str, ...] | None = setting(parsers.list_of(_media_domain))
    """The hosts from which the engine may fetch a request's images, audio or video. `"*"` allows any host. Default:
    `allowed-media-domains` in `args`, else none."""
    balance: str = setting(parsers.one_of(*BALANCES), BALANCES[0])
    """How a replica is [chosen](../guides/front-door.md#replicas) for each request. The alternatives to the default are
    `consistent_hash`, `power_of_two`, `round_robin` and `least_busy`."""
    prefill: Mapping[str, Any] | None = setting(_pool_keys, secret=True)
    """Settings for the pool of replicas that processes prompts."""
    decode: Mapping[str, Any] | None = setting(_pool_keys, secret=True)
    """Settings for the pool of replicas that generates tokens. Set both `prefill` and `decode`; `{}` is enough for
    either."""
    connector: str | None = setting(parsers.one_of("moriio", "nixl"))
    """The connector that transfers the KV cache between the pools: `moriio` or `nixl`. Default: chosen by GPU
    vendor."""
    verify: tuple[KnownAnswer, ...] = setting(read_verify, ())
    """[Prompts with known answers](../reference/settings.md#verify), which are checked at every deployment and restart.
    Default: a few easy questions that suit the model's task."""
    proof: ProofSettings | None = setting(read_proof, ProofSettings())
    """Settings for the [correctness tests](../reference/proof.md) that a new release must pass, at long context and
    under load. `false` turns them off. Default: up to 180 s of checks."""
    verify_log: tuple[str, ...] | None = setting(parsers.list_of(_pattern, split=False))
    """Regular expressions that the head node's log must match at each start, ignoring case. Default: with MoRI, a line
    that shows that MoRI is in use; else none."""
    overrule: tuple[str, ...] = setting(parsers.list_of(parsers.one_of("memory", "driver")), ())
    """Checks to override: `memory`, `driver` or both. The deployment goes ahead even if a listed check fails."""
    start_timeout: int = setting(parsers.integer(1, 86400), 7200)
    """Seconds to wait for a replica to start. If one of its processes dies, the start fails immediately."""
    hang_timeout: int = setting(parsers.integer(0, 86400), 300)
    """Seconds without a generated token after which an engine is treated as hung. 0 disables this timeout."""
    drain_timeout: int = setting(parsers.integer(0, 86400), 300)
    """Seconds that a replica may take to finish its requests before it is stopped."""
    max_failed_starts: int = setting(parsers.integer(1, 10**6), 5)
    """How many starts in a row may fail before the supervisor stops restarting the replica."""

    @property
    def profile(self) -> Profile | None:
        """A recipe's profile is for the recipe's image, and says nothing of another."""
        given = self.engine_profile
        return given if given and given.describes(self.engine.image, self.engine.version) else None

    @property
    def requested(self) -> Requested:
        keys = [field.name for field in dataclasses.fields(Service)]
        return Requested(self.args, self.env, self.all2all, self.verify_log, keys)

    @property
    def fixed_replicas(self) -> int | None:
        """None if the plan counts them. Settings for experts ask for one wide replica."""
        if self.replicas is not None:
            return None if self.replicas == "auto" else self.replicas
        is_one = self.layout or self.has_wide_experts or self.prefill is not None or self.package != "vllm"
        return 1 if is_one else None

    @property
    def has_wide_experts(self) -> bool:
        return bool(self.all2all or self.env.get(ALL2ALL_VARIABLE) or self.args.get("enable-eplb"))

    @property
    def is_parked(self) -> bool:
        return self.replicas == 0

    @property
    def has_own_hub_access(self) -> bool:
        return any(name in self.env for name in _OWN_HUB_ACCESS)

    @functools.cached_property
    def companions(self) -> dict[Companion, Service]:
        """Its draft model and its adapters, each as a service that has only that model."""
        named = companions_in(self.args)
        return {
            found: self if (found.model, found.revision) == (self.model, None) else _source_of(found)
            for found in named
            if found.model.startswith(("/", S3)) or not self.has_own_hub_access
        }

    @property
    def adapters(self) -> list[str]:
        return [found.adapter for found in companions_in(self.args) if found.adapter]

    @property
    def from_hub(self) -> bool:
        return not self.model.startswith("/")

    @property
    def is_unpinned(self) -> bool:
        """Whoever owns the model on the hub can move a branch or a tag."""
        return (
            self.from_hub and not self.model.startswith(S3) and not re.fullmatch(r"[0-9a-f]{40}", self.revision or "")
        )

    @property
    def most_sequences(self) -> int:
        """The engine serves in order of arrival, so others wait until all of a request's answers have had a turn."""
        if self.sequence_limit:
            return self.sequence_limit
        batch = batch_size(self.args)
        return SEQUENCE_LIMIT if batch is None else min(SEQUENCE_LIMIT, _MOST_BATCHES * max(batch, 1))

    @property
    def ray_extras(self) -> str:
        """Ray Serve LLM imports pyarrow, which comes with Data."""
        return "default,data,serve" if self.executor == "ray_serve" else "default"

    @property
    def app_folders(self) -> dict[str, str]:
        """On the controller, by Serve application."""
        return {}

    def served_names(self, name: str) -> tuple[str, ...]:
        """`name` is the service's own, or that of one of its pools or replicas."""
        return self.served_name or (service_of(name),)

    def model_sources(self) -> list[Service]:
        """A service for each model that its nodes need."""
        return [self, *(source for source in self.companions.values() if source is not self)]

    def pools(self, name: str) -> dict[str, Service]:
        """Each pool as a service of its own. Without prefill and decode, that is this one."""
        if self.prefill is None or self.decode is None:
            return {name: self}
        return {
            f"{name}.{role}": self._with(keys) for role, keys in zip(POOLS, (self.prefill, self.decode), strict=True)
        }

    def _with(self, keys: Mapping[str, Any]) -> Service:
        merged: Any = {key: {**getattr(self, key), **keys.get(key, {})} for key in ("args", "env")}
        merged |= {"replicas": 0} if self.is_parked else {}
        # The pools have one door, whose limit must not follow a prefill pool's small batch size.
        return dataclasses.replace(self, sequence_limit=self.most_sequences, **{"hosts": None, **keys, **merged})

    def model_path(self, storage_path: str) -> str:
        """Each revision has a folder of its own, so that the previous release keeps its model."""
        if not self.from_hub:
            return self.model
        suffix = f"@{self.revision.replace('/', '--')}" if self.revision else ""
        return f"{storage_path.rstrip('/')}/models/{self.model.replace(S3, '@s3/')}{suffix}"


def _source_of(companion: Companion) -> Service:
    return Service(model=model_name(companion.model), revision=companion.revision and _revision(companion.revision))
