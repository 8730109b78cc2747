"""The cluster's own certificate authority. Each filter's documentation lies beside this file."""

from collections.abc import Callable
from typing import Any

from ..plugin_utils.actions.vault_tracing import plain
from ..plugin_utils.serving import authority


def new_authority(cluster_id: Any) -> str:
    return authority.new_authority(str(cluster_id))


def issue_certificate(pem: Any, names: Any) -> dict[str, str]:
    return authority.issue(plain(pem), plain(names))


class FilterModule:
    def filters(self) -> dict[str, Callable[..., Any]]:
        return {"new_authority": new_authority, "issue_certificate": issue_certificate}
