"""A layout and its memory, for people."""

from rich.console import Console
from rich.text import Text

from ansible_collections.rackrail.vllm.plugins.plugin_utils.contracts.plan import (
    LayoutPlan,
    PoolPlan,
    ServicePlan,
    Sizing,
)
from rackrail.cli.render import new_console, notices
from rackrail.results import Fit

_BAR_WIDTH = 48
_VERDICTS = {True: ("Fits", "green"), False: ("Does not fit", "red"), None: ("Unknown", "yellow")}


def layout_text(layout: LayoutPlan) -> str:
    sizes = f"TP {layout['tensor']} x PP {layout['pipeline']} x DP {layout['data']}"
    return sizes + (" with EP" if layout["expert"] else "")


def pools_text(service: ServicePlan) -> str:
    def shape(role: str, pool: PoolPlan) -> str:
        count = sum((replica["pool"] or "") == role for replica in service["replicas"])
        replicas = f"{count} replicas of " if count > 1 else ""
        return f"{role} {replicas}{layout_text(pool['layout'])}, {pool['executor']}".lstrip()

    return "; ".join(shape(role, pool) for role, pool in (service["pools"] or {"": service}).items())


def fit(result: Fit) -> None:
    console = new_console()
    verdict, colour = _VERDICTS[result["fits"]]
    if result["fits"] is None and not result["unknown"]:
        verdict = "May not start"
    nodes = f"{result['nodes']} nodes" if result["nodes"] > 1 else "one node"
    where = f"on {nodes} of {result['gpu']}, with vLLM {result['engine_version']}"
    console.print(f"{verdict}: {layout_text(result['layout'])} {where}", style=f"bold {colour}")
    sizing(console, result)
    for problem in result["problems"]:
        console.print(f"Refused: {problem}", style="red")
    notices(console, result["warnings"])


def sizing(console: Console, found: Sizing) -> None:
    for line in (*found["reasons"], *_memory(found), _cache(found), found["unknown"]):
        if line:
            console.print(Text("  ").append(line))
    if found["unchecked"]:
        text = f"  An estimate. It has not been checked against a real log for: {', '.join(found['unchecked'])}."
        console.print(text, style="dim")


def _memory(found: Sizing) -> list[Text]:
    total, weights, overhead, cache = found["memory_gib"], found["weights_gib"], found["overhead_gib"], found["kv_gib"]
    if weights is None:
        return []
    if total is None or overhead is None or cache is None:
        return [Text(f"Weights: {weights:.1f} GiB on each GPU")]
    parts = [("█", "blue", "weights", weights), ("▒", "yellow", "runtime", overhead)]
    if _has_cache(found):
        parts.append(("▓", "green", "KV cache", cache))
    parts.append(("·", "dim", "left", max(total - sum(size for *__, size in parts), 0)))
    bar, legend, reached = Text(), Text(), 0.0
    for symbol, style, name, size in parts:
        reached += size
        bar.append(symbol * (round(min(reached / total, 1) * _BAR_WIDTH) - len(bar)), style)
        legend.append(symbol, style).append(f" {name} {size:.1f}  ")
    legend.rstrip()
    return [bar.append(f" {total:.1f} GiB on each GPU"), legend]


def _has_cache(found: Sizing) -> bool:
    return found["kv_bytes_per_token"] != 0 or found["concurrency"] is not None


def _cache(found: Sizing) -> str | None:
    if found["kv_bytes_per_token"] is None:
        return None
    if not _has_cache(found):
        return "An encoder keeps no KV cache."
    text = f"KV cache: {found['kv_bytes_per_token']:,} bytes a token"
    if found["kv_tokens"] is not None:
        text += f", room for {found['kv_tokens']:,} tokens"
    if found["concurrency"] is not None:
        text += f", or {found['concurrency']:,.1f} requests of {found['max_model_len']:,} at once"
    return text
