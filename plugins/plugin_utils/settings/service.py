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
        raise refusal("this names no host", "Name some, or leave it out. If it comes from a group, that is empty.")
    return pattern


def _pool_keys(raw: Any) -> dict[str, Any]:
    """The keys that a pool gives, read as a service's are."""
    given = {key: value for key, value in parsers.mapping(raw).items() if value is not None or key == "hosts"}
    pool = read_settings(Service, given)
    if common := given.keys() - _OF_A_POOL:
        raise refusal("both pools have this in common", "Set it on the service.", min(common))
    return {key: getattr(pool, key) for key in given}


@dataclass(frozen=True)
class Service:
    section: ClassVar[str] = "services"
    # The Python package that its engine must have.
    package: ClassVar[str] = "vllm"

    recipe: str | None = setting(parsers.text)
    """[Defaults](../guides/recipes.md) for the other keys: a name, or a mapping that chooses within one of vLLM's
    recipes."""
    model: str = setting(model_name, "")
    """A Hub id, a folder in [S3](../guides/storage.md#models-from-s3), or an absolute path on the nodes. Default:
    required."""
    revision: str | None = setting(parsers.quoted(_revision))
    """A branch, tag or commit, in quotes if it looks like a number. A folder keeps the commit with which its
    download began. Default: the newest commit."""
    model_config: str | Mapping[str, Any] | None = setting(_model_config)
    """The model's shape, until the nodes have the model: a config.json or a folder on the controller (a relative path
    starts at the inventory), or its fields as a mapping."""
    task: Task | None = setting(lambda raw: cast("Task", parsers.one_of(*get_args(Task))(raw)))
    """`generate`, `embed`, `rerank` or `transcribe`. Default: [found from the model](../guides/models.md#tasks)."""
    served_name: tuple[str, ...] = setting(_served_names, ())
    """The model's name in the API, or a list of names. Default: the service's name."""
    engine: Engine = setting(read_engine, Engine())
    """See below. Default: required."""
    engine_profile: Profile | None = setting(lambda raw: read_settings(Profile, raw))
    """How a vendor's build [differs from its version](../reference/engines.md#profiles)."""
    hosts: str | None = setting(host_pattern, reads_null=True)
    """An Ansible host pattern. A name in it that matches no node is an error. Default: all nodes."""
    layout: Layout | None = setting(lambda raw: None if raw == "auto" else read_layout(raw))
    """`tensor`, `pipeline`, `data` and `expert`, for one replica. One size may be `auto`, to take the GPUs that are
    left. Default: `auto`."""
    goal: str | None = setting(parsers.one_of(*GOALS))
    """`latency` or `throughput`: what `layout: auto` [chooses for](../guides/sizing.md#choosing-a-layout). `latency`
    also keeps `replicas: auto` from dividing a node. Default: the smallest replica, with the layout for latency."""
    gpus_per_node: int | None = setting(parsers.integer(1, 1024))
    """The GPUs that a replica takes on each of its nodes. Default: see below."""
    executor: str | None = setting(parsers.one_of("native", "ray", "ray_serve"))
    """`ray` and [`ray_serve`](../guides/ray.md#vllm-under-ray-serve-llm) take tensor and pipeline layouts only.
    Default: `native`; `ray` on an engine too old to span nodes."""
    all2all: str | None = setting(parsers.matching(r"[a-z0-9_]+", "an all-to-all backend", "mori"))
    """The all-to-all backend, such as `mori`, [translated](../reference/engines.md) for the engine. Default: vLLM's."""
    replicas: int | Literal["auto"] | None = setting(_replicas)
    """[Copies of the service](../guides/layouts.md) behind its one port. `auto` fills its hosts, and 0 parks it.
    Default: `auto`, or 1 with a `layout`, pools, `all2all` or EPLB."""
    port: int = setting(parsers.port, 8000)
    """Where clients connect."""
    args: Flags = setting(read_args, {})
    """Any vLLM flag that the plan does not set itself."""
    env: Mapping[str, str | None] = setting(engine_environment, {}, secret=True)
    """Variables for the engine. Null takes away one that `rackrail plan --json` shows, such as `HF_HUB_OFFLINE`."""
    api_key: Keys = setting(read_keys, Keys(), secret=True)
    """A [key](../guides/front-door.md#keys) of your own, a list of keys, or `false` for none. Default: generated."""
    tls: Tls | bool | None = setting(read_tls, secret=True)
    """`auto` for a certificate from the cluster's own authority; `false`; or `certificate` (the chain) and `key`, each
    PEM text or a file on the controller. Default: `auto` if a door's node has a public address, else `false`."""
    door_hosts: str | None = setting(host_pattern, reads_null=True)
    """A host pattern: those of the service's nodes on which the door runs. Default: the first replica's head, and that
    of the next replica on another node."""
    cors_origins: tuple[str, ...] = setting(read_origins, ())
    """The web pages that may call it from a browser, such as `https://app.example.com`; `"*"` for any."""
    body_limit: int = setting(parsers.integer(1, 4096), BODY_LIMIT)
    """MiB. A larger request gets 413."""
    sequence_limit: int | None = setting(parsers.integer(1, 2**20))
    """The most answers that one request may ask for: `n` times its prompts. More gets 400. Default: 256, or four times
    `max-num-seqs` in `args` if that is less."""
    prompt_logprobs_limit: int = setting(parsers.integer(0, 2**30), PROMPT_LOGPROBS_LIMIT)
    """The most tokens in a prompt whose [log-probabilities](../guides/front-door.md#what-is-refused) a request may ask
    for."""
    schema_limit: int = setting(parsers.integer(1, 2**20), SCHEMA_LIMIT)
    """The most properties of one object in a request's [schemas](../guides/front-door.md#what-is-refused). Together
    they may have 200 characters for each property allowed."""
    media_domains: tuple[str, ...] | None = setting(parsers.list_of(_media_domain))
    """The hosts from which a request may have the engine fetch an image, audio or video; `"*"` for any. Default: those
    of `allowed-media-domains` in `args`, else none."""
    balance: str = setting(parsers.one_of(*BALANCES), BALANCES[0])
    """Or `consistent_hash`, `power_of_two`, `round_robin` or `least_busy`: how a replica is
    [chosen](../guides/front-door.md#replicas)."""
    prefill: Mapping[str, Any] | None = setting(_pool_keys, secret=True)
    """The pool that reads prompts."""
    decode: Mapping[str, Any] | None = setting(_pool_keys, secret=True)
    """The pool that answers. The two come as a pair, and `{}` is enough."""
    connector: str | None = setting(parsers.one_of("moriio", "nixl"))
    """What carries the KV cache between the pools: `moriio` or `nixl`. Default: by the GPUs' maker."""
    verify: tuple[KnownAnswer, ...] = setting(read_verify, ())
    """See below. Default: a few easy questions that suit its task."""
    proof: ProofSettings | None = setting(read_proof, ProofSettings())
    """What a new release must [show at length and under load](../reference/proof.md), or `false`. Default: up to 180 s
    of checks."""
    verify_log: tuple[str, ...] | None = setting(parsers.list_of(_pattern, split=False))
    """Regular expressions, in any case, that the head's log must match at each start. Default: with MoRI, a line that
    shows it; else none."""
    overrule: tuple[str, ...] = setting(parsers.list_of(parsers.one_of("memory", "driver")), ())
    """`memory` and `driver`: go ahead although that check says no."""
    start_timeout: int = setting(parsers.integer(1, 86400), 7200)
    """Seconds that a start may take. A process that dies ends the wait at once."""
    hang_timeout: int = setting(parsers.integer(0, 86400), 300)
    """Seconds without a token after which an engine counts as hung; 0 for never."""
    drain_timeout: int = setting(parsers.integer(0, 86400), 300)
    """Seconds that a replica may take to finish its requests before it is stopped."""
    max_failed_starts: int = setting(parsers.integer(1, 10**6), 5)
    """Failed starts in a row after which the replica is given up."""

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
