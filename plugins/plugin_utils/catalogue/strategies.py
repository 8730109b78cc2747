"""The catalogue's strategies as layouts, and the choice of one."""

import math
from collections.abc import Sequence

from ..base.problems import did_you_mean, refusal
from ..engines.ranks import Layout
from .checkout import Block
from .hardware import Hardware

POOLED = "pd_cluster"
_ONE_NODE = ("single_node_tp", "single_node_tep", "single_node_dep")
_SEVERAL_NODES = ("multi_node_tp", "multi_node_dep", "multi_node_tep", "multi_node_tp_pp", "multi_node_tp_dp")


def offered_strategies(recipe: Block, hardware: Hardware | None = None) -> list[str]:
    """In the order of preference."""

    def is_offered(name: str) -> bool:
        gates = recipe.block("strategy_hardware").block(name)
        if hardware and hardware.key_in(gates):
            return not hardware.is_ruled_out(gates)
        return name in recipe.words("compatible_strategies") or (not hardware and "supported" in gates.fields.values())

    preferred = parallelism_of(recipe.text("default_strategy"))
    offered = filter(is_offered, (*_ONE_NODE, *_SEVERAL_NODES, POOLED))
    return sorted(offered, key=lambda name: name == POOLED or parallelism_of(name) != preferred)


def parallelism_of(strategy: str) -> str:
    return strategy.partition("_node_")[2]


def nodes_needed(recipe: Block, variant: Block, hardware: Hardware, strategy: str) -> int:
    """By the recipe's own figures. A power of two, since attention heads and experts seldom divide otherwise."""
    on_this = variant.block("hardware_overrides").block(hardware.name).number("vram_minimum_gb")
    gpus = (on_this or variant.number("vram_minimum_gb")) / (hardware.memory or math.inf)
    gpus = max(gpus, _fewest_gpus(recipe, "strategy_min_gpus", strategy, hardware))
    nodes = max(gpus / hardware.gpus, 2 if strategy in _SEVERAL_NODES else 1)
    return 1 << math.ceil(math.log2(nodes))


def _fewest_gpus(block: Block, key: str, strategy: str, hardware: Hardware) -> float:
    """A number, or a mapping by strategy and by GPU."""
    if not isinstance(block.fields.get(key), dict):
        return block.number(key)
    inner = block.block(key)
    return max(inner.number(strategy), _fewest_gpus(inner, hardware.name, strategy, hardware))


def default_strategy(recipe: Block, variant: Block, hardware: Hardware) -> str:
    """One node if that holds the model."""
    offered = [name for name in offered_strategies(recipe, hardware) if name != POOLED]
    fitting = (name for name in offered if name in _ONE_NODE and nodes_needed(recipe, variant, hardware, name) == 1)
    return next(iter([*fitting, *(name for name in offered if name in _SEVERAL_NODES), *offered]), _ONE_NODE[0])


def check_strategy(name: str, offered: Sequence[str], hardware: Hardware) -> None:
    if name not in offered:
        fix = did_you_mean(name, offered, f"It has: {', '.join(offered) or 'none'}. Or give the service a `layout`.")
        raise refusal(f"the recipe has no strategy {name} for {hardware.name}", fix, "strategy")


def strategy_of(layout: Layout, hardware: Hardware, nodes: int) -> str:
    """The strategy whose flags go with a layout from the inventory."""
    layout = layout.filled(hardware.gpus * nodes)
    if layout.expert:
        parallelism = "dep" if layout.data > 1 else "tep"
    else:
        parallelism = "tp_pp" if layout.pipeline > 1 else "tp_dp" if layout.data > 1 else "tp"
    if layout.gpus > hardware.gpus:
        return f"multi_node_{parallelism}"
    return f"single_node_{parallelism.partition('_')[0]}"


def layout_of(parallelism: str, gpus_per_node: int, nodes: int) -> Layout:
    gpus = gpus_per_node * nodes
    return {
        "tep": Layout(tensor=gpus, expert=True),
        "dep": Layout(data=gpus, expert=True),
        "tp_pp": Layout(tensor=gpus_per_node, pipeline=nodes),
        "tp_dp": Layout(tensor=gpus_per_node, data=nodes),
    }.get(parallelism, Layout(tensor=gpus))
