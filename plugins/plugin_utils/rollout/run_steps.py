"""The steps of a whole run: each service's turns, between the steps that open and finish its front door."""

from collections import deque
from collections.abc import Collection, Iterator, Mapping, Sequence
from dataclasses import replace

from ...module_utils.base import paths
from ...module_utils.base.names import service_of
from ...module_utils.contracts.door import Door
from ...module_utils.discovery import Facts
from .model import Change, DoorChange, ServiceChange, Turn
from .states import states_by_replica
from .steps import (
    ApplyApps,
    ConfigureDoor,
    InstallWatchdog,
    IssueCertificate,
    Refuse,
    RemoveDoor,
    ShareSecret,
    Step,
    Verify,
    with_hosts,
)
from .turn_steps import turn_steps


def run_steps(
    services: Sequence[ServiceChange],
    turns: Sequence[Turn],
    facts: Mapping[str, Facts],
    lacking_watchdog: Collection[str],
    preparation: Sequence[Step] = (),
) -> list[Step]:
    """`turns` are those of all the services, in their order. They interleave where rails change.

    A service that is blocked has no turn here. It refuses before the first turn of any service that comes after it.
    """
    found, indexes = states_by_replica(facts), {service.name: index for index, service in enumerate(services)}
    # New rails have a turn stop other services' replicas too, on further hosts.
    scheduled = {
        service.name: replace(service, turns=[turn for turn in turns if service_of(turn.replica) == service.name])
        for service in services
    }
    blockers = deque(service.blocker for service in services if service.blocker)
    steps = [*(step for turn in turns for step in _consent(turn)), *preparation]
    # First, since another service may be about to take the GPUs.
    steps += (service.parking for service in services if service.parking)
    for turn in turns:
        service = scheduled[service_of(turn.replica)]
        while blockers and indexes[blockers[0].subject] < indexes[service.name]:
            steps.append(blockers.popleft())
        if not service.door:
            continue
        if turn is service.turns[0]:
            steps += _beginning(service, service.door, lacking_watchdog)
        steps += turn_steps(turn, found, every_door=service.door.is_whole)
        if turn is service.turns[-1]:
            steps += _end(service, service.door)
    return with_hosts([*steps, *blockers])


def _consent(turn: Turn) -> list[Step]:
    return [Refuse(turn.replica, turn.involved, message, is_forcible=True) for message in turn.needs_force.values()]


def _beginning(service: ServiceChange, door: DoorChange, lacking_watchdog: Collection[str]) -> Iterator[Step]:
    name, hosts = service.name, service.hosts
    if service.pending:
        lacking = " and ".join(service.pending)
        message = f"services.{name}: its {lacking} must be installed or checked first. Run without --tags."
        yield Refuse(name, hosts, message, in_check_mode=False)
    yield InstallWatchdog(name, [host for host in hosts if host in lacking_watchdog])
    # The door passes requests only to a replica whose supervisor says that it is proven and not draining.
    yield from _door_steps(name, door, door.transitional, door.transitional_on, door.new_secrets == "transitional")


def _end(service: ServiceChange, door: DoorChange) -> Iterator[Step]:
    name, is_held_back = service.name, door.new_secrets == "final"
    yield from _door_steps(name, door, door.final, door.final_on, is_held_back)
    proved = [turn for turn in service.turns if turn.change >= Change.PROVE]
    if is_held_back:
        turn = proved[-1]
        yield Verify(turn.replica, [turn.head], turn.probe, through_door=True, every_door=True, in_check_mode=False)
    yield RemoveDoor(name, door.leaving)
    if door.unreached:
        message = (
            f"services.{name}: its keys have changed, but not in the door on {', '.join(door.unreached)}, which this "
            "run leaves out.\n"
            "  That door takes the old keys whenever it is up. Deploy again as soon as it can be reached."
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
