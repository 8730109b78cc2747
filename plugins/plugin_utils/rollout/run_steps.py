"""The steps of a whole run: each service's turns, between the steps that open and finish its front door."""

from collections.abc import Iterator, Mapping, Sequence
from dataclasses import replace

from ...module_utils.base import paths
from ...module_utils.base.names import service_of
from ...module_utils.contracts.door import Door
from ...module_utils.discovery import Facts
from .model import Change, DoorChange, ServiceChange, Stage, Turn
from .states import states_by_replica
from .steps import (
    ApplyApps,
    ConfigureDoor,
    IssueCertificate,
    Refuse,
    RemoveDoor,
    ShareSecret,
    Step,
    Verify,
    Withdraw,
    with_hosts,
)
from .turn_steps import turn_steps


def run_stages(
    services: Sequence[ServiceChange],
    turns: Sequence[Turn],
    facts: Mapping[str, Facts],
    preparation: Sequence[Step] = (),
) -> list[Stage]:
    """`turns` are those of all the services, in their order. A service that is blocked has none here."""
    found = states_by_replica(facts)
    # New rails have a turn stop other services' replicas too, on further hosts.
    scheduled = {
        service.name: replace(service, turns=[turn for turn in turns if service_of(turn.replica) == service.name])
        for service in services
    }

    def steps_of(turn: Turn) -> Iterator[Step]:
        service = scheduled[service_of(turn.replica)]
        if not service.door:
            return
        if turn is service.turns[0]:
            yield from _beginning(service, service.door)
        yield from turn_steps(turn, found, every_door=service.door.is_whole)
        if turn is service.turns[-1]:
            yield from _end(service, service.door)

    def of_turns(some: Sequence[Turn], first: Sequence[Step] = ()) -> list[Step]:
        consents = (step for turn in some for step in _consent(turn))
        return with_hosts([*consents, *first, *(step for turn in some for step in steps_of(turn))])

    # First, since another service may be about to take the GPUs.
    first = [*preparation, *(service.parking for service in services if service.parking)]
    # Where rails change, the services' turns interleave.
    if any(turn.rails for turn in turns):
        blocked = [Stage(service.name, _blocked(service)) for service in services if service.blocker]
        return [Stage("", of_turns(turns, first)), *blocked]
    own = (
        Stage(name, _blocked(service) if service.blocker else of_turns(service.turns), service.after)
        for name, service in scheduled.items()
    )
    return [Stage("", with_hosts(first)), *own]


def _blocked(service: ServiceChange) -> list[Step]:
    door, steps = service.door, list[Step]()
    if door and service.is_rekeyed:
        steps += _door_steps(service.name, door, door.transitional, door.transitional_on, with_secrets=True)
    return with_hosts([*steps, *([service.blocker] if service.blocker else [])])


def _consent(turn: Turn) -> list[Step]:
    return [Refuse(turn.replica, turn.involved, message, is_forcible=True) for message in turn.needs_force.values()]


def _beginning(service: ServiceChange, door: DoorChange) -> Iterator[Step]:
    name, hosts = service.name, service.hosts
    if service.pending:
        lacking = " and ".join(service.pending)
        message = (
            f"services.{name}: its {lacking} must be installed or checked first. "
            "Fix what has failed, or run without --tags."
        )
        yield Refuse(name, hosts, message, in_check_mode=False)
    # The door passes requests only to a replica whose supervisor says that it is proven and not draining.
    yield from _door_steps(name, door, door.transitional, door.transitional_on, door.new_secrets == "transitional")


def _end(service: ServiceChange, door: DoorChange) -> Iterator[Step]:
    name, is_held_back = service.name, door.new_secrets == "final"
    yield Withdraw(name, list(service.relieved), service.relieved, "left")
    yield from _door_steps(name, door, door.final, door.final_on, is_held_back)
    proved = [turn for turn in service.turns if turn.change >= Change.PROVE]
    if is_held_back:
        turn = proved[-1]
        every_door = all(host in door.hosts for host, __ in door.final["hosts"])
        yield Verify(
            turn.replica, [turn.head], turn.probe, through_door=True, every_door=every_door, in_check_mode=False
        )
    yield RemoveDoor(name, door.leaving)
    if door.unreached:
        message = (
            f"services.{name}: its keys have changed, "
            f"but not in the front door on {', '.join(door.unreached)}, which this run leaves out.\n"
            "  That front door closes if it would accept a revoked key, and otherwise keeps the old keys. "
            "Deploy again with its host in the run."
        )
        yield Refuse(name, door.hosts, message, in_check_mode=False)
    if service.apps:
        yield ApplyApps(name, service.turns[0].hosts, service.apps, is_starting=bool(proved))


def _door_steps(name: str, change: DoorChange, door: Door, hosts: Sequence[str], with_secrets: bool) -> Iterator[Step]:
    if with_secrets and change.key_to_share:
        path = str(paths.DOORS / name / paths.API_KEY)
        yield ShareSecret(name, change.hosts, path, change.key_to_share, is_api_key=True)
    if with_secrets and change.needs_certificate:
        yield IssueCertificate(name, hosts, change.final["names"])
        yield ConfigureDoor(name, hosts, door, "issued")
    else:
        # A certificate that was issued before, and is still good, stays on the node.
        yield ConfigureDoor(name, hosts, door, "given" if with_secrets and "names" not in door else "kept")
