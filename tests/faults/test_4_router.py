"""The real door and router in front of stand-in engines: for loads and connectors that no CPU engine has."""

import asyncio

import pytest
from clients import in_image
from paced import ENGINES, STREAMS, all_at_once, completion, door_and_engines, is_routed, stream
from running import eventually

# What MoRI-IO's engines send, as in vLLM 0.32's connector.
ANNOUNCE = """
import time, msgspec, zmq
socket = zmq.Context().socket(zmq.DEALER)
socket.connect("tcp://127.0.0.1:7006")
while True:
    for kind, port in (("P", 7001), ("D", 7002)):
        own = {"type": kind, "http_address": f"127.0.0.1:{port}", "dp_size": 1, "tp_size": 1, "transfer_mode": "WRITE"}
        own["zmq_address"] = f"host:127.0.0.1,handshake:{port + 10},notify:{port + 20}"
        socket.send(msgspec.msgpack.encode(own))
    time.sleep(1)
"""


@pytest.fixture
def open_door(lab, tmp_path):
    yield from door_and_engines(lab, tmp_path)


def test_thousands_of_streams_at_once_are_passed_on_token_by_token(lab, open_door, note):
    door = open_door(ENGINES)
    eventually(lambda: is_routed(door), pause=0.5)
    streams = all_at_once(door, STREAMS, 20, 3)
    assert [len(times) for times in streams] == [21] * STREAMS
    # Every stream had its first token before any had its last.
    assert max(times[0] for times in streams) < min(times[-1] for times in streams)
    note(f"{STREAMS} streams; the last began {max(streams)[0] - min(streams)[0]:.0f} s after the first.")

    lab.sh("node1", "systemctl stop rackrail-router@own")
    assert not is_routed(door)
    assert completion(door)
    lab.sh("node1", "systemctl stop 'standin-*'")
    eventually(lambda: "No replica is ready" in door.request("/v1/completions", {})[1], pause=0.5)


def test_a_decode_replica_is_added_under_a_running_stream(open_door):
    door = open_door(ENGINES[1:2], ENGINES[:1], connector="nixl")
    eventually(lambda: completion(door), pause=0.5)

    async def add_meanwhile():
        running = asyncio.create_task(stream(door, 60, 1))
        await asyncio.to_thread(open_door, ENGINES[1:], ENGINES[:1], connector="nixl")
        await asyncio.to_thread(eventually, lambda: completion(door)["port"] == 7003, 60, 0.1)
        return await running

    assert len(asyncio.run(add_meanwhile())) == 61


def test_mori_io_engines_announce_themselves_and_are_paired(lab, open_door):
    lab.site("--tags", "prepare,engine")
    door = open_door(ENGINES[1:2], ENGINES[:1], connector="moriio", discovery="127.0.0.1:7006")
    assert door.request("/v1/completions", {})[0] == 503
    python = in_image(lab, "--init --network=host -v /run/announce.py:/a.py")
    lab.sh(
        "node1", f"cat >/run/announce.py; systemd-run --collect --unit=standin-announce {python} /a.py", stdin=ANNOUNCE
    )
    choice = eventually(lambda: completion(door), 60, 0.5)
    assert (choice["port"], choice["asked"]["max_tokens"]) == (7002, 9)
    assert choice["asked"]["kv_transfer_params"]["do_remote_prefill"]
