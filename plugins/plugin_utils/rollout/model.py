"""What a run changes: each replica's turn, each service's door, and the rollout that they come to."""

from collections.abc import Collection, Mapping, Sequence
from dataclasses import dataclass, field
from enum import IntEnum
from typing import Any, Literal

from ...module_utils.base.names import role_of, service_of
from ...module_utils.contracts.door import Door
from ...module_utils.contracts.rail import Rail, Spares
from ...module_utils.contracts.release import Accepted, Probe, ReleaseSpec, head_of
from ...module_utils.probes.rail_tests import RailTest
from ..base.problems import listing
from ..contracts.plan import Edit
from ..serving.ray_cluster import AppsWork
from .calls import calls_of
from .steps import Block, Step, Verify, Withdraw


class Change(IntEnum):
    """What a replica needs. Each value includes the work of the lower ones."""

    NONE = 0
    # Its release runs and has been proved, but how it is verified or supervised is new.
    ACCEPT = 1
    # Its release runs, but a run was cut off before it was proved.
    PROVE = 2
    START = 3
    RESTART = 4


@dataclass(frozen=True)
class RailChange:
    """One node's old and new rails. Meanwhile its NICs also have spare addresses: first the new ones, then the old."""

    before: list[Rail]
    after: list[Rail]
    spares_before: Spares
    spares_after: Spares

    @property
    def leaving(self) -> set[str]:
        return {rail["address"] for rail in self.before} - {rail["address"] for rail in self.after}


@dataclass(frozen=True, kw_only=True)
class Turn:
    """One replica's change. Lists of hosts have only those of this run, unless they say otherwise."""

    # Set by plan_turn, which compares what is wanted with what the nodes have.
    replica: str
    change: Change
    release: int
    probe: Probe
    hosts: Sequence[str]
    leaving: Sequence[str] = ()
    # Its hosts that are in maintenance or `down`, for which it is left alone.
    held_by: Sequence[str] = ()
    down: Sequence[str] = ()
    is_serving: bool = False
    specs: Mapping[str, ReleaseSpec] = field(default_factory=dict)
    has_new_files: bool = False
    log_patterns: Sequence[str] = ()
    # The steps that stop nothing.
    preparation: Sequence[Step] = ()
    fallback: Accepted | None = None
    # Why there is no fallback, if that is because its model files were replaced.
    lost_fallback: str | None = None
    reasons: Sequence[str] = ()
    edits: Sequence[Edit] = ()
    notices: Sequence[str] = ()
    # The hosts that it ran on, and that the inventory no longer has.
    strays: Sequence[str] = ()
    # The hosts outside --limit without which it cannot change.
    absent: Sequence[str] = ()

    # Set by in_turn. By host, the replicas that it stops first (`conflicts`) and that it removes last (`retires`).
    conflicts: Mapping[str, Sequence[str]] = field(default_factory=dict)
    retires: Mapping[str, Sequence[str]] = field(default_factory=dict)
    # The replicas that were stopped to make room, and have not had their turn yet.
    still_down: Sequence[str] = ()
    has_serving_peer: bool = False
    through_door: bool = True

    # Set for a surge replica and the one that it covers. `ends_surge` takes the former away after a failure.
    is_surge: bool = False
    ends_surge: Sequence[Step] = ()

    # Set by with_briefs.
    has_deep_proof: bool = False

    # Set by plan_rollout. `bystanders` are the conflicts that stop only because their rails change.
    rails: Mapping[str, RailChange] = field(default_factory=dict)
    rail_tests: Mapping[str, Sequence[RailTest]] = field(default_factory=dict)
    bystanders: Sequence[str] = ()
    # The check that another replica serves meanwhile. `needs_force` has a message for each pool that has none.
    safeguard: Sequence[Step] = ()
    needs_force: Mapping[str, str] = field(default_factory=dict)

    @property
    def head(self) -> str:
        return head_of(self.probe)[0]

    @property
    def affected(self) -> list[str]:
        return [*self.hosts, *self.leaving]

    @property
    def involved(self) -> list[str]:
        return list(dict.fromkeys([*self.affected, *self.conflicts, *self.retires]))

    @property
    def stopped_peers(self) -> list[str]:
        return list(dict.fromkeys(replica for replicas in self.conflicts.values() for replica in replicas))

    @property
    def stops_any(self) -> bool:
        return self.change == Change.RESTART or bool(self.conflicts)

    @property
    def proves_pair(self) -> bool:
        return self.through_door and role_of(self.replica) is not None


@dataclass(frozen=True, kw_only=True)
class DoorChange:
    """A door is `transitional` while its replicas change, and `final` after. All of its `hosts` have its record."""

    hosts: Sequence[str]
    transitional: Door
    transitional_on: Sequence[str]
    final: Door
    final_on: Sequence[str]
    leaving: Sequence[str]
    # Whether every node on which it runs is in this run.
    is_whole: bool
    # At which of the two stages it gets the inventory's keys and certificate.
    new_secrets: Literal["never", "transitional", "final"] = "never"
    # The key's file on the controller. Set only if the controller or a node lacks the key.
    key_to_share: str | None = None
    needs_certificate: bool = False
    secrets_change: bool = False
    is_moved: bool = False
    has_stale_hosts: bool = False
    # Whether a key that a door takes now is to be refused.
    revokes: bool = False
    # Its hosts that have missed a change of keys, and those that are down.
    lagging: Sequence[str] = ()
    down: Sequence[str] = ()
    edits: Sequence[Edit] = ()

    @property
    def changes(self) -> bool:
        return self.has_stale_hosts or self.is_moved

    @property
    def unreached(self) -> list[str]:
        """The hosts outside --limit whose door keeps the old keys."""
        absent = (host for host, __ in self.final["hosts"] if host not in self.hosts and host not in self.down)
        return list(absent) if self.secrets_change else []


@dataclass(frozen=True, kw_only=True)
class ServiceChange:
    """With a `blocker`, the run touches none of its replicas. If --limit leaves it unplaced, nothing else is set."""

    name: str
    turns: Sequence[Turn] = ()
    door: DoorChange | None = None
    blocker: Block | None = None
    # The kinds of artifact that its nodes still lack.
    pending: Sequence[str] = ()
    apps: AppsWork | None = None
    # All that a service with `replicas: 0` needs, while any of its replicas has not been stopped.
    parking: Withdraw | None = None
    # Whether its doors get their new keys in spite of the blocker.
    is_rekeyed: bool = False
    # By host, the replicas that a repair has moved, and that serve until their successors do.
    relieved: Mapping[str, Sequence[str]] = field(default_factory=dict)
    # The services that must first give up GPUs or ports.
    after: Sequence[str] = ()

    @property
    def hosts(self) -> list[str]:
        if not self.door:
            return list(self.blocker.hosts) if self.blocker else []
        of_turns = (host for turn in self.turns for host in turn.involved)
        return list(dict.fromkeys([*of_turns, *self.door.hosts, *self.door.leaving]))

    @property
    def notices(self) -> list[str]:
        notices = [
            f"{turn.replica} ran on {listing(turn.strays)}, which the inventory no longer has. "
            "Rackrail cannot stop it there, though it gets no more requests, and its previous release cannot be "
            "put back. Take a host out of `hosts` before you delete it from the inventory."
            for turn in self.turns
            if turn.strays
        ]
        of_turns = dict.fromkeys(notice for turn in self.turns for notice in turn.notices)
        return notices if self.blocker else [*notices, *of_turns]

    @property
    def vacates(self) -> bool:
        """Whether a replica or a door leaves a node, or a door gives up a port."""
        of_door = self.door and (self.door.leaving or self.door.final_on)
        return bool(of_door or self.relieved) or any(turn.leaving or turn.retires for turn in self.turns)


@dataclass(frozen=True)
class Stage:
    """Steps that stand or fall together. It is tried even if an earlier one has failed, unless it comes `after` that.

    `service` is empty for what concerns them all, and everything comes after that. It is left out if one of its own
    hosts or of those that it `needs` is lost. One that `goes_on` follows an earlier stage of the same service.
    """

    service: str
    steps: Sequence[Step]
    after: Sequence[str] = ()
    needs: Collection[str] = ()
    goes_on: bool = False


@dataclass(frozen=True)
class Rollout:
    """The result of planning a deployment, a rollback or a trial. A deployment's notices name its outages.

    The services that are `unchanged` are only verified, after the stages and all at once. `downtime` has the notices
    by service.
    """

    stages: Sequence[Stage] = ()
    notices: Sequence[str] = ()
    unchanged: Sequence[Verify] = ()
    downtime: Mapping[str, Sequence[str]] = field(default_factory=dict)

    @property
    def steps(self) -> list[Step]:
        return [*(step for stage in self.stages for step in stage.steps), *self.unchanged]

    def to_vars(self, *, check_mode: bool) -> dict[str, Any]:
        """Each stage names its part of the steps by position, so that no step is there twice."""
        calls, stages = list[Any](), []
        for stage in self.stages:
            if steps := [step for step in stage.steps if step.in_check_mode or not check_mode]:
                start = len(calls)
                calls += calls_of(steps)
                stages.append(
                    {
                        "service": stage.service,
                        "after": ["", *stage.after],
                        "hosts": sorted({*stage.needs, *(host for step in steps for host in step.hosts)}),
                        "goes_on": stage.goes_on,
                        "verifies": [service_of(step.subject) for step in steps if isinstance(step, Verify)],
                        "start": start,
                        "end": len(calls),
                    }
                )
        return {"steps": [*calls, *calls_of(() if check_mode else self.unchanged)], "stages": stages}
