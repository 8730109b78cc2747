"""The planner's arithmetic, for anyone's playbook. Each filter's documentation lies beside this file."""

import contextlib
import dataclasses
from collections.abc import Callable, Iterator
from typing import Any

from ansible.errors import AnsibleFilterError

from ..plugin_utils.actions.vault_tracing import plain
from ..plugin_utils.base import addressing, parsers
from ..plugin_utils.base.problems import Refusal, refusal
from ..plugin_utils.engines.ranks import assign_ranks, read_layout


@contextlib.contextmanager
def _as_filter_error() -> Iterator[None]:
    try:
        yield
    except Refusal as refused:
        raise AnsibleFilterError(str(refused)) from None


def rail_subnets(first: Any, count: Any) -> list[str]:
    with _as_filter_error():
        given = parsers.list_of(parsers.subnet)(plain(first))
        return [str(subnet) for subnet in addressing.rail_subnets(given, parsers.integer(0, 1024)(count))]


def rail_addresses(first: Any, count: Any, index: Any) -> list[str]:
    with _as_filter_error():
        number = parsers.integer(1, 2**24)(index)
        return [
            str(addressing.rail_address(parsers.subnet(subnet), number, number))
            for subnet in rail_subnets(first, count)
        ]


def ranks(hosts: Any, layout: Any, gpus_per_node: Any) -> list[dict[str, object]]:
    with _as_filter_error():
        names = parsers.list_of(parsers.text)(plain(hosts))
        if not names or len(set(names)) < len(names):
            raise refusal("ranks need at least one host, each named once", "Give a list such as groups['gpu_nodes'].")
        assigned = assign_ranks(names, read_layout(plain(layout)), parsers.integer(1, 1024)(gpus_per_node))
        return [dataclasses.asdict(node) for node in assigned]


class FilterModule:
    def filters(self) -> dict[str, Callable[..., Any]]:
        return {"rail_subnets": rail_subnets, "rail_addresses": rail_addresses, "ranks": ranks}
