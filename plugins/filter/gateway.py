"""What the playbooks need worked out about the gateway. Each filter's documentation lies beside this file."""

from collections.abc import Callable, Mapping
from typing import Any

from ..plugin_utils.actions.vault_tracing import plain
from ..plugin_utils.components.gateway import reports


def gateway_hosts(named: Any, records: Any) -> list[str]:
    return reports.gateway_hosts(plain(named), plain(records))


def gateway_status(described: Any, node_reports: Any) -> Mapping[str, object]:
    status = reports.gateway_status(plain(described), plain(node_reports))
    return {"gateway": status} if status else {}


def summed_usage(host_reports: Any) -> Mapping[str, object]:
    return reports.summed_usage(plain(host_reports))


class FilterModule:
    def filters(self) -> dict[str, Callable[..., Any]]:
        return {function.__name__: function for function in (gateway_hosts, gateway_status, summed_usage)}
