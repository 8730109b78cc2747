"""Which turns bring a release that has never served, and what its deep proof is told."""

import json
from collections.abc import Iterator, Sequence
from dataclasses import replace

from ...module_utils.base.names import pool_of, service_of
from ...module_utils.contracts.capacity import Estimated
from ...module_utils.contracts.proof import Brief
from ...module_utils.service.releases import settled
from ..serving.node_group import NodeGroup
from ..serving.replica import Replica
from ..settings.cluster import Cluster
from .model import Change, Turn
from .states import Found
from .steps import ReadReference, Step, WriteBrief


def with_briefs(turns: Sequence[Turn], groups: Sequence[NodeGroup], found: Found, cluster: Cluster) -> Iterator[Turn]:
    """The replicas have the same settings, so only one is asked the user's questions: with pools, as one of a pair.

    A surge replica is asked too, as it serves first. It takes its marks with it when it leaves.
    """
    by_name, new = {group.name: group for group in groups}, [turn for turn in turns if _is_new(turn, found)]
    staying = [turn for turn in new if not turn.is_surge]
    asked = next((turn for turn in staying if turn.proves_pair), next(iter(staying), None))
    for turn in turns:
        group = by_name[turn.replica]
        if turn not in new or (settings := group.compared_settings) is None:
            yield turn
            continue
        brief, steps = "", list[Step]()
        if proof := group.service.proof:
            steps += _reading_reference(turn, found)
            questions = cluster.questions.get(service_of(turn.replica), []) if turn is asked or turn.is_surge else []
            told = Brief(
                terms=proof.terms(),
                settings=settings,
                questions=questions,
                asks_the_pair=turn.proves_pair,
                reference=None,
            )
            brief = json.dumps({**told, **_estimated(group)})
        steps.append(WriteBrief(turn.replica, [turn.head], turn.release, brief, bool(steps), in_check_mode=False))
        yield replace(turn, preparation=[*turn.preparation, *steps], has_deep_proof=bool(proof))


def _estimated(group: NodeGroup) -> Estimated:
    """For `status`, which makes no plan."""
    if not isinstance(group, Replica):
        return {}
    sizing = group.fit.summary()
    return {
        "estimate": {
            "weights_gib": sizing["weights_gib"],
            "kv_gib": sizing["kv_gib"],
            "kv_tokens": sizing["kv_tokens"],
            "concurrency": sizing["concurrency"],
        }
    }


def _is_new(turn: Turn, found: Found) -> bool:
    served = (entry["release"] for state in found.get(turn.replica, {}).values() for entry in settled(state["proven"]))
    return turn.change >= Change.PROVE and turn.release not in served


def _reading_reference(turn: Turn, found: Found) -> Iterator[Step]:
    """A replica that is new, or has a new head, is compared with the one that its pool has."""
    stored = {
        (replica, host): state["proof"]
        for replica in sorted(found, key=lambda replica: replica != turn.replica)
        if pool_of(replica) == pool_of(turn.replica)
        for host, state in found[replica].items()
        if state["proof"]
    }
    if stored and (turn.replica, turn.head) not in stored:
        ((__, host), path), *_others = stored.items()
        yield ReadReference(turn.replica, [turn.head], host, path, in_check_mode=False)
