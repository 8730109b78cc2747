"""The gateway and a door, in front of a stand-in engine. Its key has every limit, so that each is checked."""

import asyncio
import functools
import json
import statistics
import time

import pytest
from clock import medians
from clusters import Site, service
from load import counted
from paced import ENGINES, STREAMS, all_at_once, completion, door_and_engines, run_task, stream
from running import eventually
from test_throughput import CLIENTS, SECONDS_A_TOKEN, TOKENS, whole

from ansible_collections.rackrail.vllm.plugins.module_utils.engine.client import Endpoint

# AMD's published peak for DeepSeek-R1 on two nodes, as an amount of work to relay.
AMD_TOKENS_A_SECOND = 24_800
LIMITS = {"requests_per_minute": 10**6, "tokens_per_day": 10**10, "requests_at_once": 10**4}
KEYS = {"bench": LIMITS, "spent": {"requests_per_minute": 1}}


@pytest.fixture
def open_door(lab, tmp_path):
    yield from door_and_engines(lab, tmp_path)


@pytest.fixture
def gateway(lab, tmp_path, open_door):
    door = open_door(ENGINES[:1])
    planned = Site().plan(services={"m": service()}, gateway={"keys": KEYS})["work"]["shared"]["gateway"]["planned"]
    planned["services"]["m"]["doors"] = [{"address": "127.0.0.1", "port": door.port, "trust": None, "name": None}]
    secrets = json.dumps({"keys": {name: [name] for name in KEYS}, "door_keys": {}, "certificate": "", "key": ""})
    packages = {"ansible.builtin.include_role": {"name": "rackrail.vllm.packages"}}
    run_task(lab, tmp_path, packages | {"vars": {"packages_wanted": ["python3-venv"]}})
    run_task(lab, tmp_path, {"rackrail.vllm.gateway": {"state": "open", "planned": planned, "secrets": secrets}})
    eventually(lambda: completion(Endpoint(door.address, 4000, "bench")), pause=0.5)
    return Endpoint(door.address, 4000, "bench")


def first_token_ms(*endpoints):
    async def once(endpoint):
        began = time.monotonic()
        # The stream goes on after its first token. Its end waits until it has been booked.
        return ((await stream(endpoint, 1, 0.005))[0] - began) * 1000

    async def rounds():
        return [[await once(endpoint) for endpoint in endpoints] for _ in range(500)]

    return [statistics.median(times) for times in zip(*asyncio.run(rounds()), strict=True)]


def cpu_seconds(lab, *units):
    files = (f"/sys/fs/cgroup$(systemctl show --value -p ControlGroup {unit})/cpu.stat" for unit in units)
    return [int(lab.sh("node1", f"head -1 {file}").split()[1]) / 1e6 for file in files]


def test_the_gateway(lab, gateway, record):
    engine, door = Endpoint(gateway.address, 7001), Endpoint(gateway.address, 7000)

    def load(endpoint, clients=CLIENTS):
        assert whole(all_at_once(endpoint, clients, TOKENS, SECONDS_A_TOKEN), TOKENS) == clients

    straight, through = medians(*(functools.partial(load, endpoint) for endpoint in (engine, gateway)))
    rates = ", ".join(f"{CLIENTS * TOKENS / taken:.0f} tokens/s" for taken in (through, straight))
    record("throughput through the gateway and a door / straight", straight / through, rates, least=0.98)

    times = first_token_ms(engine, door, gateway)
    detail = "{:.2f} ms straight, {:.2f} through the door, {:.2f} through both".format(*times)
    record("ms that the gateway adds to the first token", times[2] - times[1], detail, most=3)
    record("ms that the gateway and the door add", times[2] - times[0], detail, most=3)
    spent = Endpoint(gateway.address, gateway.port, "spent")
    with counted(lambda _: completion(spent), 32, pause=0) as refusals:
        (beside,) = first_token_ms(gateway)
    record(
        "the first token beside a key at its limit / alone", beside / times[2], f"{len(refusals)} refusals", most=1.25
    )

    units = ("rackrail-gateway-relay", "rackrail-gateway")
    before = cpu_seconds(lab, *units)
    load(gateway)
    relay, haproxy = (now - then for now, then in zip(cpu_seconds(lab, *units), before, strict=True))
    events = CLIENTS * TOKENS
    detail = f"one core relays {events / relay:.0f} events/s, and {events / (relay + haproxy):.0f} with HAProxy's share"
    record("cores for 24,800 tokens/s", AMD_TOKENS_A_SECOND * (relay + haproxy) / events, detail, most=8)

    dropped = STREAMS - whole(all_at_once(gateway, STREAMS, 20, 1), 20)
    record("streams dropped by the gateway", dropped, f"of {STREAMS} at once", most=0)
