"""HAProxy and the relay, in front of stand-in engines."""

import functools

import pytest
from clock import medians
from paced import ENGINES, STREAMS, all_at_once, completion, door_and_engines
from running import eventually

from ansible_collections.rackrail.vllm.plugins.module_utils.engine.client import Endpoint

CLIENTS, TOKENS, SECONDS_A_TOKEN = 64, 400, 0.025


@pytest.fixture
def open_door(lab, tmp_path):
    yield from door_and_engines(lab, tmp_path)


def whole(streams, tokens):
    return sum(len(times) == tokens + 1 for times in streams)


def test_the_door(open_door, record):
    def load(endpoint):
        assert whole(all_at_once(endpoint, CLIENTS, TOKENS, SECONDS_A_TOKEN), TOKENS) == CLIENTS

    door = open_door(ENGINES[:1])
    eventually(lambda: completion(door), pause=0.5)
    straight, through = medians(
        *(functools.partial(load, endpoint) for endpoint in (Endpoint(door.address, 7001), door))
    )
    rates = ", ".join(f"{CLIENTS * TOKENS / taken:.0f} tokens/s" for taken in (through, straight))
    record("throughput through the door / straight", straight / through, rates, least=0.98)
    record("streams dropped", STREAMS - whole(all_at_once(door, STREAMS, 20, 1), 20), f"of {STREAMS} at once", most=0)
