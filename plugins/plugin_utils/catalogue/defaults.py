"""From a recipe of the catalogue to the defaults of one service, and what the operator should know about them."""

from collections.abc import Iterator, Mapping
from dataclasses import dataclass, field, replace
from typing import Any

from ...module_utils.base.names import POOLS
from ..base.parsers import version_numbers
from ..base.problems import refusal
from ..engines.ranks import Layout
from ..engines.vllm.capabilities import Capabilities, capabilities_of, lifetimes, version_in_tag
from ..engines.vllm.companions import companions_in
from . import images, strategies
from .checkout import Block
from .hardware import Hardware
from .layers import Launch, merge
from .screening import screen_flags, screen_variables
from .selection import Selection, Wanted, models_of, select

_TRUST, _ALL2ALL, _AITER = "trust-remote-code", "all2all-backend", "VLLM_ROCM_USE_AITER"
_SPECULATION = {"speculative-config", "spec-model", "spec-method", "spec-tokens"}


@dataclass(frozen=True)
class Given:
    """What the inventory says of the service.

    `nodes` is the most that one replica can have, or None for any number. `layout: auto` is `has_layout` with no
    `layout`. `trusts_remote_code` is true if the service or either of its pools does.
    """

    nodes: int | None = None
    model: str | None = None
    gpus_per_node: int | None = None
    layout: Layout | None = None
    has_layout: bool = False
    engine: Mapping[str, Any] = field(default_factory=dict)
    args: Mapping[str, Any] = field(default_factory=dict)
    env: Mapping[str, Any] = field(default_factory=dict)
    trusts_remote_code: bool = False


@dataclass(frozen=True)
class Defaults:
    """`keys` are a service's. They are for `nodes` nodes of that `hardware`."""

    keys: dict[str, Any]
    hardware: Hardware
    variant: str
    nodes: int
    notices: list[str]


def defaults_of(recipe: Block, wanted: Wanted, hardware: Hardware, given: Given) -> Defaults:
    chosen = select(recipe, wanted, hardware, given.model, given.layout, given.nodes or 1)
    nodes, pools = _nodes(chosen, wanted, given), POOLS if chosen.strategy == strategies.POOLED else (None,)
    launches = {pool: merge(chosen, nodes, pool) for pool in pools}
    keys: dict[str, Any] = {"model": chosen.model}
    notices = [_summary(chosen, wanted), *_shortage(chosen, nodes, given)]
    if given.engine.get("image") or given.engine.get("venv"):
        engine = given.engine
    else:
        flags = [flag for launch in launches.values() for flag in screen_flags(launch.args, given.args, None)[0]]
        keys["engine"] = images.engine_for(chosen, flags)
        engine = {**keys["engine"], **given.engine}
        if (named := images.named_image(chosen)) not in (None, engine["image"]):
            notices.append(f"The recipe names the image {named}. The release {engine['image']} is used in its place.")
    _check_version(chosen, engine)
    for pool, launch in launches.items():
        of_launch = _keys_of(launch, given, engine, notices)
        keys |= {pool: of_launch} if pool else of_launch
    notices += _commands(chosen, is_venv=bool(engine.get("venv")))
    return Defaults(keys, hardware, chosen.variant_name, nodes * len(pools), list(dict.fromkeys(notices)))


def _nodes(chosen: Selection, wanted: Wanted, given: Given) -> int:
    """The nodes of one replica. If the inventory names a strategy for several nodes, that takes all of them."""
    recipe, hardware = chosen.recipe, chosen.hardware
    if given.has_layout:
        return -(-given.layout.filled(hardware.gpus * (given.nodes or 1)).gpus // hardware.gpus) if given.layout else 1
    if chosen.strategy.startswith("single_node"):
        return 1
    stated = [int(nodes) for preset in chosen.presets if (nodes := preset.block("select").number("nodes"))]
    needed = stated[-1] if stated else strategies.nodes_needed(recipe, chosen.variant, hardware, chosen.strategy)
    if given.nodes is None or chosen.strategy == strategies.POOLED:
        return needed
    if wanted.strategy and not stated and given.nodes > 1:
        return given.nodes
    if given.nodes < needed:
        smaller = [
            name
            for name in models_of(recipe)
            if name != chosen.variant_name
            and strategies.nodes_needed(recipe, recipe.block("variants").block(name), hardware, "") <= given.nodes
        ]
        what = f"{chosen.strategy} takes {needed} nodes of {hardware.gpus} {hardware.name} for this variant"
        variants = f", choose a smaller `variant` ({', '.join(smaller)})" if smaller else ""
        raise refusal(f"{what}, but a replica has {given.nodes}", f"Add hosts{variants}, or give a `layout`.")
    return needed


def _summary(chosen: Selection, wanted: Wanted) -> str:
    hardware, marks = chosen.hardware, chosen.recipe.block("meta").block("hardware")
    is_verified = any(marks.text(key) == "verified" for key in hardware.exact_keys)
    preset = f", preset {chosen.preset_name}" if chosen.preset_name else ""
    return (
        f"{wanted.name} for {hardware.name}, on which the catalogue {'marks' if is_verified else 'does not mark'} it "
        f"as verified: variant {chosen.variant_name} ({chosen.model}), strategy {chosen.strategy}{preset}, "
        f"features {', '.join(chosen.features) or 'none'}."
    )


def _shortage(chosen: Selection, nodes: int, given: Given) -> list[str]:
    """Not a refusal, since the recipe's figures are rough. A deployment checks the memory from the model's shape."""
    hardware = chosen.hardware
    needed = strategies.nodes_needed(chosen.recipe, chosen.variant, hardware, chosen.strategy)
    if given.has_layout or chosen.presets or needed <= nodes:
        return []
    return [
        f"The model may not fit: by the recipe's figures it takes {needed} nodes of {hardware.gpus} {hardware.name}, "
        f"and a replica has {nodes}. `rackrail fit` gives an estimate from the model's shape."
    ]


def _version_of(engine: Mapping[str, Any]) -> str | None:
    return engine.get("version") or version_in_tag(engine.get("image"))


def _check_version(chosen: Selection, engine: Mapping[str, Any]) -> None:
    """Another maker's build may have a model before the release that it is based on."""
    version, oldest = _version_of(engine), images.oldest_version(chosen)
    is_release = engine.get("venv") or images.examples_folder(engine.get("image"))
    if version and is_release and version_numbers(version) < version_numbers(oldest):
        raise refusal(f"the recipe needs vLLM {oldest} or later, but the engine has {version}", "Use a newer `engine`.")


def _keys_of(launch: Launch, given: Given, engine: Mapping[str, Any], notices: list[str]) -> dict[str, Any]:
    """Adds to `notices` what it leaves out."""
    flags = {name: value for name, value in launch.args.items() if name != _TRUST}
    if launch.args.get(_TRUST) and not (_TRUST in given.args or given.trusts_remote_code):
        notices.append(
            "The recipe wants trust-remote-code. That flag runs the model's own code as root, so it is left out. "
            "To allow it, write args: {trust-remote-code: true} and pin `model` and `revision`."
        )
    args, withheld = screen_flags(flags, given.args, images.examples_folder(engine.get("image")))
    if given.trusts_remote_code and (drafts := companions_in(args)):
        args = {name: value for name, value in args.items() if name.partition(".")[0] not in _SPECULATION}
        notices.append(
            f"The recipe's draft model {drafts[0].model} is left out, since trust-remote-code would run its code too. "
            "To have it, put speculative-config in `args`, with its `revision`."
        )
    env, variables = screen_variables(launch.env, given.env)
    if withheld or variables:
        notices.append(
            f"Left out: {', '.join([*withheld, *variables])}. A recipe cannot name files or code, or set what is not "
            "known to be harmless. Put those that you want in `args` or `env`."
        )
    known = capabilities_of(image=engine.get("image"), version=engine.get("version"))
    if ignored := list(_ignored(env, given, known)):
        notices.append(f"Left out, since {known} would ignore them: {', '.join(ignored)}.")
    keys: dict[str, Any] = {"args": args, "env": {name: value for name, value in env.items() if name not in ignored}}
    layout = given.layout if given.has_layout else _on_given_gpus(launch.layout, given.gpus_per_node)
    if layout and layout.expert and _ALL2ALL in launch.args:
        keys["all2all"] = launch.args[_ALL2ALL]
    if layout and not given.has_layout:
        sizes = {name: size or "auto" for name, size in layout.sizes.items() if size != 1} or {"tensor": 1}
        keys["layout"] = sizes | ({"expert": True} if layout.expert else {})
    return keys


def _on_given_gpus(layout: Layout, gpus_per_node: int | None) -> Layout:
    """A replica takes all of the service's `gpus_per_node`, even where the recipe would do with fewer."""
    is_only_tensor = layout.tensor == layout.gpus > 0
    return replace(layout, tensor=max(layout.tensor, gpus_per_node or 1)) if is_only_tensor else layout


def _ignored(env: Mapping[str, Any], given: Given, engine: Capabilities) -> Iterator[str]:
    """The variables that this engine would not read. A recipe is for many releases, so they are no mistake in it."""
    has_aiter = {**env, **given.env}.get(_AITER) is not None
    for name in env:
        is_unread = name.startswith("VLLM_") and name not in engine.variables
        is_sure = not engine.is_guess or name in lifetimes("variables")
        if (is_unread and is_sure) or (name.startswith(f"{_AITER}_") and not has_aiter):
            yield name


def _commands(chosen: Selection, *, is_venv: bool) -> list[str]:
    recipe = chosen.recipe
    installs = recipe.block("model").block("install").fields.values()
    steps = [step for step in (*recipe.items("dependencies"), *installs) if isinstance(step, dict)]
    steps += (dict(feature.block("companion").fields) for feature in recipe.blocks("features").values())
    if not any(step.get("command") for step in steps):
        return []
    fix = "`engine.packages` adds packages" if is_venv else "an image of your own can add what vLLM's lacks"
    return [f"The recipe lists shell commands, and none is run. They are in {recipe.file}; {fix}."]
