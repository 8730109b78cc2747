"""The steps of one replica's turn, and those that undo it."""

from collections.abc import Collection, Iterator, Mapping

from ...module_utils.base.names import role_of
from ...module_utils.contracts.release import Candidate, Update, hosts_of
from .model import Change, Turn
from .states import States, last_settled
from .steps import (
    Accept,
    Drain,
    Halt,
    HandOver,
    JudgeRails,
    Leave,
    Prefetch,
    Prove,
    ProveFallback,
    ProveInDepth,
    ReadLogs,
    Report,
    SendPackets,
    SetRails,
    Start,
    Step,
    UndoRails,
    Verify,
    Withdraw,
    with_hosts,
)


def turn_steps(turn: Turn, found: Mapping[str, States], *, every_door: bool) -> Iterator[Step]:
    """`found` has the states of all replicas before the run."""
    name = turn.replica
    yield from turn.preparation
    if turn.change == Change.RESTART and "ray" not in turn.probe:
        yield Prefetch(name, turn.hosts, turn.release, in_check_mode=False)
    yield from turn.safeguard
    yield _put_back(turn, turn.bystanders, found)
    yield Withdraw(name, list(turn.conflicts), turn.conflicts, "halted")
    if turn.change >= Change.PROVE:
        yield from _attempt(turn, found)
    if not turn.held_by:
        yield Verify(name, turn.hosts[:1], turn.probe, turn.through_door, every_door, in_check_mode=False)
    # A new check is recorded only after it has passed. A mistyped one would fail every later start.
    if turn.change == Change.ACCEPT or (turn.change >= Change.PROVE and turn.proves_pair):
        yield Accept(name, turn.hosts, turn.release, turn.probe)
    yield Leave(name, turn.leaving)
    yield Withdraw(name, list(turn.retires), turn.retires, "left")


def _attempt(turn: Turn, found: Mapping[str, States]) -> Iterator[Step]:
    """Start the release, and keep it only if it answers correctly."""
    name, probe = turn.replica, turn.probe
    yield _hand_over(turn, _update(turn, found.get(name, {})))
    if turn.change == Change.RESTART:
        yield Drain(name, turn.affected, probe["drain_timeout"])
    if turn.change >= Change.START:
        yield Halt(name, turn.affected, was_running=turn.change == Change.RESTART)
    if turn.rails:
        yield from _change_rails(turn, found)
    yield Start(name, turn.hosts, turn.release)

    before = {host: change.before for host, change in turn.rails.items()}
    spares = {host: change.spares_before for host, change in turn.rails.items()}
    undo = _undo(turn, found, SetRails(name, list(before), "Restore", before, spares))
    yield from _proofs(turn, undo, as_pair=False)
    yield Accept(name, turn.hosts, turn.release, {**probe, "provisional": True} if turn.proves_pair else probe)
    if turn.proves_pair:
        # The router takes only an accepted replica, and only through the router does a KV cache travel.
        yield from _proofs(turn, undo, as_pair=True)
    yield _hand_over(turn, None)


def _proofs(turn: Turn, undo: list[Step], *, as_pair: bool) -> Iterator[Step]:
    name, patterns = turn.replica, () if as_pair else turn.log_patterns
    yield Prove(name, turn.hosts, turn.probe, patterns, as_pair, undo, in_check_mode=False)
    if turn.has_deep_proof:
        yield ProveInDepth(name, turn.hosts, turn.release, turn.probe, as_pair, undo, in_check_mode=False)


def _change_rails(turn: Turn, found: Mapping[str, States]) -> Iterator[Step]:
    name, hosts = turn.replica, list(turn.rails)
    after = {host: change.after for host, change in turn.rails.items()}
    spares = {host: change.spares_after for host, change in turn.rails.items()}
    yield SetRails(name, hosts, "Try", after, spares)
    yield SendPackets(name, hosts, tests=turn.rail_tests)
    yield JudgeRails(name, hosts, on_failure=[UndoRails(name, hosts), *_undo(turn, found)])
    yield SetRails(name, hosts, "Keep", after, spares, in_check_mode=False)


def _undo(turn: Turn, found: Mapping[str, States], *restore_rails: Step) -> list[Step]:
    name, fallback = turn.replica, turn.fallback
    steps = [ReadLogs(name, turn.hosts), Halt(name, turn.affected), *restore_rails]
    steps.append(_put_back(turn, turn.stopped_peers, found))
    if turn.is_surge:
        outcome = (
            f"{name} was a temporary replica, for an update with no outage. The old release has served throughout. "
            "`surge: false` updates it in place."
        )
        return with_hosts([*steps, *_ending(turn, outcome, *turn.ends_surge)])
    stopped = _ending(turn, f"The {'replica' if turn.has_serving_peer else 'service'} is stopped on all of its nodes.")
    if not fallback:
        return with_hosts([*steps, *stopped])
    number, probe, hosts = fallback["release"], fallback["probe"], hosts_of(fallback["probe"])
    accept = Accept(name, hosts, number, probe)
    on_silence = [accept, *_ending(turn, f"Release {number} is back, but does not answer yet.")]
    steps.append(Start(name, hosts, number))
    steps.append(ProveFallback(name, hosts, probe, on_failure=[Halt(name, hosts), *stopped], on_silence=on_silence))
    steps.append(accept)
    if turn.ends_surge and turn.through_door:
        # The surge replica leaves only once the door passes requests to this one again.
        unreached = _ending(turn, f"Release {number} is back, but does not answer through the front door.")
        steps.append(ProveFallback(name, hosts, probe, unreached, unreached, through_door=True))
    return with_hosts([*steps, *_ending(turn, f"Release {number} is serving again.", *turn.ends_surge)])


def _ending(turn: Turn, outcome: str, *clean_up: Step) -> list[Step]:
    if turn.ends_surge and not clean_up:
        outcome += f" The temporary replica {turn.ends_surge[0].subject} serves the new release until the next run."
    if turn.stopped_peers:
        outcome += f" Stopped to make room, and now started again by their nodes: {', '.join(turn.stopped_peers)}."
    if down := [replica for replica in turn.still_down if replica not in turn.stopped_peers]:
        outcome += f" Stopped to make room, until the next run: {', '.join(down)}."
    if turn.lost_fallback:
        outcome += f" {turn.lost_fallback}"
    return [_hand_over(turn, None), *clean_up, Report(turn.replica, turn.hosts, outcome)]


def _hand_over(turn: Turn, update: Update | None) -> Step:
    updates = {host: {turn.replica: update} for host in turn.affected}
    return HandOver(turn.replica, turn.affected, updates, in_check_mode=False)


def _update(turn: Turn, states: States) -> Update:
    """What the watchdog does if the run ends. It keeps no tune trial, and cannot prove prefill and decode together."""
    is_as_before = any(last_settled(state) == turn.release for state in states.values())
    fallback = turn.fallback["release"] if turn.fallback else turn.release if is_as_before else None
    if turn.probe.get("provisional") or (role_of(turn.replica) and fallback):
        return {"trial": None, "fallback": fallback}
    candidate: Candidate = {"release": turn.release, "probe": turn.probe, "log_patterns": list(turn.log_patterns)}
    return {"trial": candidate, "fallback": fallback}


def _put_back(turn: Turn, replicas: Collection[str], found: Mapping[str, States]) -> Step:
    """The turn stops these replicas. Have the watchdog start them again if the run ends before their turn."""
    updates: dict[str, dict[str, Update]] = {}
    for replica in replicas:
        for host, state in found[replica].items():
            updates.setdefault(host, {})[replica] = {"trial": None, "fallback": last_settled(state)}
    return HandOver(turn.replica, list(updates), updates)
