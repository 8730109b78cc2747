"""Which variant, strategy, preset and features of a recipe a service gets."""

from collections.abc import Mapping
from dataclasses import dataclass
from pathlib import PurePosixPath
from typing import Any

from ...module_utils.models.intake import S3
from ..base import parsers
from ..base.parsers import read_settings, setting
from ..base.problems import did_you_mean, refusal
from ..engines.ranks import Layout
from . import strategies
from .checkout import HUB_ID, Block
from .hardware import Hardware

NO_PRESET = "baseline"
Switches = Mapping[str, bool | str]


def _switches(raw: Any) -> Switches:
    """A list turns features on. A mapping can also turn one off, or name its mode."""
    if not isinstance(raw, Mapping):
        return dict.fromkeys(parsers.list_of(parsers.text)(raw), True)
    said = {name: str(value) if isinstance(value, bool) else parsers.text(value) for name, value in raw.items()}
    return {str(name): {"true": True, "false": False}.get(word.lower(), word) for name, word in said.items()}


@dataclass(frozen=True)
class Wanted:
    """A service's `recipe`."""

    name: str = setting(parsers.text, "")
    variant: str | None = setting(parsers.text)
    hardware: str | None = setting(parsers.text)
    strategy: str | None = setting(parsers.text)
    features: Switches = setting(_switches, {})
    preset: str | None = setting(parsers.text)

    @property
    def is_in_catalogue(self) -> bool:
        return "/" in self.name


def read_wanted(raw: Any) -> Wanted:
    is_mapping = isinstance(raw, Mapping) or (isinstance(raw, str) and raw.lstrip().startswith("{"))
    wanted = read_settings(Wanted, raw) if is_mapping else Wanted(name=parsers.text(raw))
    if not wanted.name:
        raise refusal("this is required", "Write it like {name: Qwen/Qwen3-32B, variant: fp8}.", "name")
    if not wanted.is_in_catalogue and wanted != Wanted(name=wanted.name):
        raise refusal("only the catalogue's recipes, named ORG/NAME, have such choices", "Give the name alone.")
    return wanted


@dataclass(frozen=True)
class Selection:
    """`features` has the block of each that is on, or of its mode. `presets` are a preset and its default point."""

    recipe: Block
    hardware: Hardware
    variant_name: str
    strategy: str
    preset_name: str | None
    presets: list[Block]
    features: dict[str, Block]

    @property
    def variant(self) -> Block:
        return self.recipe.block("variants").block(self.variant_name)

    @property
    def model(self) -> str:
        return models_of(self.recipe)[self.variant_name]


def models_of(recipe: Block) -> dict[str, str]:
    """The model of each variant."""
    base = recipe.block("model").text("model_id")
    return {"default": base} | {name: of.text("model_id") or base for name, of in recipe.blocks("variants").items()}


def is_same_model(one: Any, other: str) -> bool:
    """A local copy is known by its folder's name."""
    return PurePosixPath(str(one)).name.lower() == PurePosixPath(other).name.lower()


def is_model(given: str, hub_id: str) -> bool:
    """Unlike `is_same_model`, this tells apart two organisations' models of one name."""
    return is_same_model(given, hub_id) if given.startswith(("/", S3)) else given.lower() == hub_id.lower()


def variants_with(recipe: Block, model: str) -> list[str]:
    """Those with this very model, or else those with another organisation's model of that name."""
    models = models_of(recipe)
    exact = [name for name in models if is_model(model, models[name])]
    return exact or [name for name in models if is_same_model(model, models[name])]


def select(
    recipe: Block, wanted: Wanted, hardware: Hardware, model: str | None, layout: Layout | None, nodes: int
) -> Selection:
    """`model` and `layout` are the inventory's, and say which variant and strategy are meant."""
    if "omni" in recipe.block("meta").words("tasks"):
        raise refusal("this recipe is for vLLM-Omni, which Rackrail does not run", "Choose another model.")
    if hardware.is_ruled_out(recipe.block("meta").block("hardware")):
        raise refusal(f"the recipe says that the model does not run on {hardware.name}", "Use other GPUs.")
    name = _variant(recipe, wanted.variant, hardware, model)
    if not (model or HUB_ID.fullmatch(models_of(recipe)[name])):
        raise refusal(f"the recipe's model, {models_of(recipe)[name]}, is not a Hub id", "Give the service's `model`.")
    variant, presets = recipe.block("variants").block(name), _presets(recipe, hardware, name)
    if wanted.preset not in (None, NO_PRESET, *presets):
        what = f"the recipe has no preset {wanted.preset} for the variant {name} on {hardware.name}"
        raise refusal(what, f"Choose from: {', '.join([NO_PRESET, *presets])}.", "preset")
    strategy = wanted.strategy or (presets[wanted.preset].text("strategy") if wanted.preset in presets else "")
    if strategy:
        strategies.check_strategy(strategy, strategies.offered_strategies(recipe, hardware), hardware)
    elif layout:
        strategy = strategies.strategy_of(layout, hardware, nodes)
    else:
        strategy = strategies.default_strategy(recipe, variant, hardware)
    usable = [key for key, preset in presets.items() if preset.text("strategy") in ("", strategy)]
    preset = wanted.preset or next((key for key in usable if presets[key].fields.get("default")), NO_PRESET)
    if preset not in (NO_PRESET, *usable):
        raise refusal(f"the preset {preset} is not for the strategy {strategy}", "Leave `strategy` out.", "preset")
    layers = [presets[preset], *_default_point(presets[preset])] if preset in usable else []
    implied = {key: on for layer in layers for key, on in layer.block("select").block("features").fields.items()}
    features = _features(recipe, wanted.features, implied, hardware, name, strategy)
    return Selection(recipe, hardware, name, strategy, preset if layers else None, layers, features)


def _variant(recipe: Block, wanted: str | None, hardware: Hardware, model: str | None) -> str:
    models, variants = models_of(recipe), recipe.block("variants")
    if wanted and wanted not in models:
        raise refusal(f"the recipe has no variant {wanted}", did_you_mean(wanted, models), "variant")
    running = [name for name in models if _runs_on(variants.block(name), hardware)]
    preferred = recipe.block("meta").block("default_variant")
    meant = [wanted] if wanted else variants_with(recipe, model) if model else []
    candidates = meant or ["default", preferred.text(hardware.key_in(preferred)), *running]
    if found := next((name for name in candidates if name in running), None):
        return found
    fix = f"These do: {', '.join(running)}." if running else "None of its variants does. Use other GPUs."
    raise refusal(f"the variant {candidates[0]} does not run on {hardware.name}", fix, "variant")


def _runs_on(variant: Block, hardware: Hardware) -> bool:
    if (listed := variant.words("supported_hardware")) and set(listed).isdisjoint(hardware.keys):
        return False
    if needs := variant.block("precision_hardware"):
        return {needs.text("brand").lower(), needs.text("generation")} <= {"", *hardware.family_keys}
    return variant.text("precision") not in ("nvfp4", "fp4") or hardware.generation in ("blackwell", "rubin")


def _presets(recipe: Block, hardware: Hardware, variant: str) -> dict[str, Block]:
    """The presets for this GPU and variant, except those that need another project's router."""
    return {
        name: preset
        for name, preset in recipe.blocks("presets").items()
        if preset.text("hardware") in hardware.exact_keys
        and variant in (preset.words("variants") or [variant])
        and preset.block("select").text("pd_router") in ("", "vllm")
    }


def _default_point(preset: Block) -> list[Block]:
    return sorted(preset.blocks("points").values(), key=lambda point: not point.fields.get("default"))[:1]


def _features(
    recipe: Block, asked: Switches, implied: Mapping[str, Any], hardware: Hardware, variant: str, strategy: str
) -> dict[str, Block]:
    features, found = recipe.blocks("features"), {}
    for name in sorted(asked.keys() - features.keys()):
        fix = did_you_mean(name, features, f"It has: {', '.join(features) or 'none'}.")
        raise refusal(f"the recipe has no feature {name}", fix, "features")
    off = [*recipe.words("opt_in_features"), *recipe.block("hardware_opt_in_features").words(hardware.name)]
    of_variant = recipe.block("variants").block(variant).block("default_modes")
    for name, feature in features.items():
        switch = asked.get(name, implied.get(name, name in of_variant.fields or name not in off))
        if not switch:
            continue
        modes = {
            key: mode
            for key, mode in feature.blocks("modes").items()
            if variant in (mode.words("variants") or [variant]) and not hardware.is_ruled_out(mode.block("hardware"))
        }
        if isinstance(asked.get(name), str) and asked[name] not in modes:
            fix = f"Choose from: {', '.join(['true', 'false', *modes])}."
            raise refusal(f"there is no mode {switch} for this variant and GPU", fix, f"features.{name}")
        if obstacle := _obstacle(feature, hardware, strategy, has_mode=bool(modes)):
            if name in asked:
                raise refusal(f"this feature {obstacle}", "Leave it out.", f"features.{name}")
            continue
        preferred = (str(switch), of_variant.text(name), feature.text("default_mode"), *modes)
        found[name] = next((modes[key] for key in preferred if key in modes), feature)
    return found


def _obstacle(feature: Block, hardware: Hardware, strategy: str, *, has_mode: bool) -> str | None:
    if feature.block("companion"):
        return "needs a second program, and Rackrail runs no command from a recipe"
    if hardware.is_ruled_out(feature.block("hardware")) or (feature.block("modes") and not has_mode):
        return f"does not work with this variant on {hardware.name}"
    if strategy not in (feature.words("strategies") or [strategy]):
        return f"does not work with the strategy {strategy}"
    return None
