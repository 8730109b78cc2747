"""A recipe's layers merged into one set of flags and variables, in the order in which vLLM's site merges them."""

import contextlib
import json
import re
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass
from typing import Any

from ..base.argv import long_name
from ..engines.ranks import AUTO, Layout
from ..engines.vllm.capabilities import lifetimes
from ..engines.vllm.flags import HYBRID, SHORT_NAMES
from .checkout import Block
from .selection import Selection
from .strategies import layout_of, parallelism_of

_FLAG = re.compile(r"(--?[A-Za-z][\w.+-]*)(?:[= ](.*))?", re.ASCII)
_SIZES = {"tensor": "tensor-parallel-size", "pipeline": "pipeline-parallel-size", "data": "data-parallel-size"}
_EXPERT = "enable-expert-parallel"


@dataclass(frozen=True)
class Launch:
    """What the recipe would give vLLM, before any of it is screened."""

    layout: Layout
    args: dict[str, Any]
    env: dict[str, Any]


def merge(chosen: Selection, nodes: int, pool: str | None = None) -> Launch:
    """A later layer's flag replaces an earlier one's. The strategy's sizes come after the variant, as a layer."""
    args, env = dict[str, Any](), dict[str, Any]()

    def lay(layers: Sequence[Block]) -> None:
        for layer in layers:
            for key in ("base_args", "extra_args", "vllm_args", "args"):
                args.update(_flags(layer, key))
            for key in ("base_env", "env", "extra_env"):
                env.update(layer.block(key).fields)

    on_this = _overrides(chosen.variant, chosen.hardware.exact_keys)
    lay([chosen.recipe.block("model"), chosen.variant, *on_this])
    layout = _pool_layout(chosen, pool) if pool else _layout(chosen, nodes)
    for size, flag in _SIZES.items():
        if size == "tensor" or layout.sizes[size] != 1:
            args.pop(flag, None)
    if chosen.strategy == "multi_node_dep":
        args[HYBRID] = True
    presets = [part for layer in chosen.presets for part in (layer, layer.block("roles").block(pool or ""))]
    lay([*_strategy_layers(chosen, pool), *presets])
    for feature in chosen.features.values():
        override = next(iter(_overrides(feature, chosen.hardware.keys)), feature)
        lay([Block(feature.file, {**feature.fields, **override.fields}, feature.place)])
    for preset in presets:
        _edit(args, preset, chosen.recipe)
    layout = _with_flags(layout, args, chosen)
    if nodes == 1 or layout.data == 1:
        args.pop(HYBRID, None)
    return Launch(layout, args, env)


def _overrides(block: Block, keys: Sequence[str]) -> list[Block]:
    """The block's hardware override for the first of the keys that has one. An empty one still hides the others."""
    overrides = block.block("hardware_overrides")
    return [overrides.block(key) for key in keys if overrides.fields.get(key) is not None][:1]


def _strategy_layers(chosen: Selection, pool: str | None) -> list[Block]:
    """A strategy's layer for a generation of GPUs replaces both the recipe's and the variant's."""
    strategy = chosen.recipe.block("strategy_overrides").block(chosen.strategy)
    family, exact, of_pool = chosen.hardware.family_keys, chosen.hardware.exact_keys, strategy.block(pool or "")
    of_family = _overrides(strategy, family) or [
        *_overrides(chosen.recipe, family),
        *_overrides(chosen.variant, family),
    ]
    return [strategy, of_pool, *of_family, *_overrides(strategy, exact), *_overrides(of_pool, exact)]


def _layout(chosen: Selection, nodes: int) -> Layout:
    hardware, variant = chosen.hardware, chosen.variant
    if chosen.strategy != "single_node_tp":
        return layout_of(parallelism_of(chosen.strategy), hardware.gpus, nodes)
    sources = (*reversed(chosen.presets), variant, chosen.recipe.block("strategy_overrides").block(chosen.strategy))
    stated = next(filter(None, (_tensor_size(source, chosen) for source in sources)), 0)
    fits_one = 0 < variant.number("vram_minimum_gb") <= (hardware.memory or 0)
    return Layout(tensor=min(stated or (1 if fits_one else hardware.gpus), hardware.gpus))


def _pool_layout(chosen: Selection, pool: str) -> Layout:
    """A pool takes all the GPUs of its hosts."""
    of_recipe = chosen.recipe.block("strategy_overrides").block(chosen.strategy).block(pool)
    sources = [*(preset.block("roles").block(pool) for preset in reversed(chosen.presets)), of_recipe]
    parallelism = next(filter(None, (_parallelism(source, chosen) for source in sources)), "tp")
    if parallelism == "dep":
        return Layout(tensor=_tensor_size(of_recipe, chosen) or 1, data=AUTO, expert=True)
    return Layout(tensor=AUTO, expert=parallelism == "tep")


def _tensor_size(source: Block, chosen: Selection) -> int:
    block, key = _by_hardware(source, "tp", chosen)
    return int(block.number(key))


def _parallelism(source: Block, chosen: Selection) -> str:
    block, key = _by_hardware(source, "parallelism", chosen)
    return block.text(key)


def _by_hardware(block: Block, key: str, chosen: Selection) -> tuple[Block, str]:
    """The block and the key of a value that a recipe may give once, or once for each kind of GPU."""
    if isinstance(block.fields.get(key), dict):
        return block.block(key), chosen.hardware.key_in(block.block(key))
    return block, key


def _with_flags(layout: Layout, args: dict[str, Any], chosen: Selection) -> Layout:
    """Move the sizes that layers give as flags into the layout."""
    given = Block(chosen.recipe.file, {flag: args.pop(flag, None) for flag in _SIZES.values()}, "--")
    sizes = {name: int(given.number(flag)) or layout.sizes[name] for name, flag in _SIZES.items()}
    # Upstream counts one rank for each GPU, even where a layer makes the ranks larger.
    if layout.data > 1 and not given.number(_SIZES["data"]):
        sizes["data"] = max(layout.gpus // (sizes["tensor"] * sizes["pipeline"]), 1)
    # On one GPU there is nothing to spread the experts over.
    is_spread = bool(args.pop(_EXPERT, layout.expert)) and sizes["tensor"] * sizes["data"] != 1
    return Layout(**sizes, expert=is_spread)


def _flags(block: Block, key: str) -> Iterator[tuple[str, Any]]:
    groups: list[list[str]] = []
    for word in block.words(key):
        if flag := _FLAG.fullmatch(word):
            groups.append([part for part in flag.groups() if part is not None])
        elif groups:
            groups[-1].append(word)
        else:
            raise block.mistake(key, "a list of flags")
    for given, *words in groups:
        name, values = long_name(given, SHORT_NAMES), [_value(word) for word in words]
        enabling = name.replace("disable-", "enable-", 1)
        if values:
            yield name, values[0] if len(values) == 1 else values
        elif name not in lifetimes("flags") and name != enabling and enabling in lifetimes("flags"):
            yield enabling, False
        else:
            yield name.removeprefix("no-"), not name.startswith("no-")


def _value(word: str) -> Any:
    if word.lower() in ("true", "false"):
        return word.lower() == "true"
    with contextlib.suppress(ValueError, RecursionError):
        if isinstance(found := json.loads(word), dict | int | float):
            return found
    return word


def _edit(args: dict[str, Any], preset: Block, recipe: Block) -> None:
    if size := int(preset.block("select").number("dcp")):
        args["decode-context-parallel-size"] = size
    for flag in preset.words("remove_args"):
        args.pop(long_name(flag, SHORT_NAMES).removeprefix("no-"), None)
    features = recipe.blocks("features").values()
    parts = (part for feature in features for part in (feature, *feature.blocks("modes").values()))
    of_features = {name for part in parts for name, __ in _flags(part, "args")}
    for flag, edits in preset.blocks("json_args").items():
        # An edit of a feature's flag must not add that flag while the feature is off.
        if (name := long_name(flag, SHORT_NAMES)) in args or name not in of_features:
            args[name] = _edited(args.get(name), edits.fields)


def _edited(value: Any, edits: Mapping[str, Any]) -> dict[str, Any]:
    fields = dict(value) if isinstance(value, dict) else {}
    for key, edit in edits.items():
        if edit is None:
            fields.pop(key, None)
        else:
            fields[key] = _edited(fields.get(key), edit) if isinstance(edit, dict) else edit
    return fields
