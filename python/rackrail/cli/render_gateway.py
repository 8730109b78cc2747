"""The gateway's part of a plan, for people."""

import time

from rich.console import Console

from ansible_collections.rackrail.vllm.plugins.module_utils.contracts.gateway import Route
from ansible_collections.rackrail.vllm.plugins.plugin_utils.contracts.plan import GatewayPlan
from rackrail.cli.render import table, whole_line


def plan(console: Console, gateway: GatewayPlan) -> None:
    whole_line(console, f"\nThe gateway on {', '.join(gateway['hosts'])}, at {gateway['url']}", style="bold")
    routes = [[name, ", else ".join(map(_split, choices))] for name, choices in gateway["models"].items()]
    table(console, [["Model", "Leads to"], *routes], "  ")
    rows = [["Key", "Requests a minute", "At once", "Tokens a day", "Until (UTC)", "Models"]]
    for name, key in gateway["keys"].items():
        limits = (key["requests_per_minute"], key["requests_at_once"], key["tokens_per_day"])
        until = "-" if key["expires"] is None else time.strftime("%Y-%m-%d %H:%M", time.gmtime(key["expires"] - 1))
        models = "all" if set(key["models"]) == set(gateway["models"]) else ", ".join(key["models"])
        rows.append([name, *(f"{limit:,}" if limit else "-" for limit in limits), until, models])
    table(console, rows, "  ")


def _split(routes: list[Route]) -> str:
    if len(routes) == 1:
        return routes[0]["service"]
    total = sum(route["weight"] for route in routes)
    return " and ".join(f"{route['service']} ({100 * route['weight'] / total:.3g} %)" for route in routes)
