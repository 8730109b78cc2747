"""Which node copies an engine or a model from which."""

import math

import pytest
from clusters import IMAGE, MODEL_PATH, Site, artifacts_of, model
from hypothesis import given
from hypothesis import strategies as st

from ansible_collections.rackrail.vllm.plugins.plugin_utils.serving.peer_copies import rounds_of


@given(st.integers(1, 9), st.integers(0, 1023))
def test_every_node_takes_once_from_one_that_has_it_in_log_n_rounds(holders, lacking):
    have, rounds = set(range(holders)), list(rounds_of(range(holders), range(holders, holders + lacking)))
    for pairs in rounds:
        assert have.isdisjoint(pairs)
        assert len(have.intersection(pairs.values())) == len(pairs)
        have |= pairs.keys()
    assert (len(have), len(rounds)) == (holders + lacking, math.ceil(math.log2(len(have) / holders)))


def work_for(nodes, fresh, mount=None, **settings):
    site = Site([f"gpu{number}" for number in range(1, nodes + 1)])
    for facts in list(site.facts.values())[-fresh:]:
        facts["engines"][IMAGE], facts["models"][MODEL_PATH] = None, model(missing=["config.json"], commit=None)
        facts["mounts"] |= {MODEL_PATH: mount} if mount else {}
    plan = site.plan(**{"copy_between_nodes": True, **settings})
    fetching = [
        [host for host, fetch in artifacts_of(plan, name).items() if fetch[switch]]
        for name, switch in ((IMAGE, "install"), (MODEL_PATH, "download"))
    ]
    return fetching, [[copy["senders"] for copy in rounds] for rounds in plan["work"]["copy_rounds"].values()]


@pytest.mark.parametrize(
    ("nodes", "fresh", "settings", "fetching", "rounds"),
    [
        (4, 4, {}, ["gpu1"], [{"gpu2": "gpu1"}, {"gpu3": "gpu1", "gpu4": "gpu2"}]),
        (4, 1, {}, [], [{"gpu4": "gpu1"}]),
        (1, 1, {}, ["gpu1"], []),
        (4, 2, {"copy_between_nodes": "no"}, ["gpu3", "gpu4"], []),
    ],
)
def test_who_fetches_and_who_copies(nodes, fresh, settings, fetching, rounds):
    assert work_for(nodes, fresh, **settings) == ([fetching] * 2, [rounds] * 2)


def test_a_model_on_a_share_is_not_copied():
    share = {"mount_point": "/srv", "source": "nfs:/srv", "networked": True}
    assert [len(rounds) for rounds in work_for(4, 4, share)[1]] == [2, 0]
