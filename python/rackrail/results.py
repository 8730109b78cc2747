"""What the API returns. These are plain dictionaries, the same that `--json` prints."""

from typing import NotRequired, TypedDict

from ansible_collections.rackrail.vllm.plugins.module_utils.contracts.release import Task
from ansible_collections.rackrail.vllm.plugins.plugin_utils.checks.report import HealthReport
from ansible_collections.rackrail.vllm.plugins.plugin_utils.contracts.plan import LayoutPlan, PublicPlan, Sizing
from ansible_collections.rackrail.vllm.plugins.plugin_utils.contracts.status import History as History  # noqa: PLC0414
from ansible_collections.rackrail.vllm.plugins.plugin_utils.contracts.status import Pruned as Pruned  # noqa: PLC0414
from ansible_collections.rackrail.vllm.plugins.plugin_utils.contracts.status import Status as Status  # noqa: PLC0414
from ansible_collections.rackrail.vllm.plugins.plugin_utils.contracts.status import Usage as Usage  # noqa: PLC0414
from ansible_collections.rackrail.vllm.plugins.plugin_utils.diagnosis.findings import (
    Diagnosis as Diagnosis,  # noqa: PLC0414
)
from ansible_collections.rackrail.vllm.plugins.plugin_utils.fabric.report import (
    FabricReport as FabricReport,  # noqa: PLC0414
)

Plan = PublicPlan


class Report(HealthReport):
    """`ok` covers the fabric too, where that was tested."""

    fabric: NotRequired[FabricReport]


class Fit(Sizing):
    """`fits` is None when nothing speaks against the layout, but something is unknown."""

    fits: bool | None
    task: Task | None
    layout: LayoutPlan
    nodes: int
    engine_version: str
    problems: list[str]
    warnings: list[str]
    alternatives: list[LayoutPlan]
    nodes_needed: int | None


class Endpoint(TypedDict):
    url: str
    model: str
    task: Task | None
    api_key_file: str | None
    certificate_file: str | None


class Outcome(TypedDict):
    """`changed` counts each host's changes, and `services` has the endpoints that this run has verified."""

    changed: dict[str, int]
    services: dict[str, Endpoint]
    notices: list[str]


class Gathered(TypedDict):
    folder: str
    images: list[str]
    models: list[str]
    notices: list[str]


class Export(TypedDict):
    files: list[str]
    notices: list[str]
