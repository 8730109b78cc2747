"""What `rackrail tune` may choose from, and what it must know before it begins."""

from collections.abc import Mapping

from ...module_utils.discovery import Facts
from ..base.argv import shown_flags
from ..contracts.plan import TrialPlan
from ..rollout.model import ServiceChange
from ..rollout.states import replicas_found, runs_unsettled
from ..sizing import layouts
from .services import PlannedService


def describe_trial(service: PlannedService, change: ServiceChange, facts: Mapping[str, Facts]) -> TrialPlan:
    first, found = service.replicas[0], replicas_found(change.name, facts)
    return {
        "service": change.name,
        "args": shown_flags(first.arguments.args),
        "layouts": [verdict.layout.summary() for verdict in layouts.working(first.fit.case, "throughput")],
        "is_left_over": any(runs_unsettled(state) for states in found.values() for state in states.values()),
        "hosts": change.hosts,
        "moves_replicas": any(turn.leaving or turn.retires for turn in change.turns),
        "changes_door": bool(change.door and change.door.changes),
        "replicas_are_auto": first.service.fixed_replicas is None,
    }
