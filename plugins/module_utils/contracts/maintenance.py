"""Why a node is out of service."""

from __future__ import annotations

from typing import Final, Literal, TypedDict

Cause = Literal["operator", "hardware", "upgrade"]
BY_THE_OPERATOR: Final = "operator"
BY_THE_WATCH: Final = "hardware"
BY_AN_UPGRADE: Final = "upgrade"


class Maintenance(TypedDict):
    """`has_rebooted` since it was taken out."""

    cause: Cause
    reason: str
    has_rebooted: bool
