"""The real HAProxy, relay and router before stand-in engines: for loads and connectors that no CPU engine has."""

import asyncio
import dataclasses
import json
import threading
from collections import Counter
from concurrent.futures import ThreadPoolExecutor

import pytest
from clients import in_image
from paced import ENGINES, STREAMS, all_at_once, completion, door_and_engines, stream
from running import eventually

RELOAD = "for _ in 1 2 3 4 5; do systemctl reload rackrail-relay@paced rackrail-door@paced; sleep 2; done"
# Answers as the supervisor of the stand-in on port 7003. A supervisor listens on the port after its engine's.
READY = """
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
class Ready(BaseHTTPRequestHandler):
    def do_GET(self):
        self.wfile.write(b"HTTP/1.0 200 OK\\r\\n\\r\\n")
ThreadingHTTPServer(("127.0.0.1", 7004), Ready).serve_forever()
"""
CHAT = {"model": "m", "messages": [{"role": "user", "content": "a"}]}
# vllm-router refuses the first four, and drops a field of each of the others.
VALID = [
    CHAT | {"stream": None, "logprobs": None},
    CHAT | {"max_tokens": 100.0},
    CHAT | {"tools": [{"type": "function", "function": {"name": "a"}}]},
    CHAT | {"response_format": {"type": "structural_tag", "structures": [], "triggers": []}},
    CHAT | {"tools": [{"type": "function", "function": {"name": "a", "parameters": {}, "strict": True}}]},
    CHAT | {"stream_options": {"include_usage": True, "continuous_usage_stats": True}},
    CHAT | {"messages": [{"role": "assistant", "content": "a", "reasoning_content": "b"}]},
]
# What MoRI-IO's engines send, as in vLLM 0.32's connector.
ANNOUNCE = """
import time, msgspec, zmq
socket = zmq.Context().socket(zmq.DEALER)
socket.connect("tcp://127.0.0.1:7006")
while True:
    for kind, port in (("P", 7001), ("D", 7002)):
        engine = {"type": kind, "http_address": f"127.0.0.1:{port}", "dp_size": 1, "tp_size": 1}
        engine["transfer_mode"] = "WRITE"
        engine["zmq_address"] = f"host:127.0.0.1,handshake:{port + 10},notify:{port + 20}"
        socket.send(msgspec.msgpack.encode(engine))
    time.sleep(1)
"""


@pytest.fixture
def open_door(lab, tmp_path):
    yield from door_and_engines(lab, tmp_path)


def test_thousands_of_streams_at_once_are_passed_on_token_by_token(lab, open_door, note):
    door = open_door(ENGINES)
    eventually(lambda: completion(door), pause=0.5)
    streams = all_at_once(door, STREAMS, 20, 3)
    assert [len(times) for times in streams] == [21] * STREAMS
    # Every stream had its first token before any had its last.
    assert max(times[0] for times in streams) < min(times[-1] for times in streams)
    note(f"{STREAMS} streams; the last began {max(streams)[0] - min(streams)[0]:.0f} s after the first.")

    lab.sh("node1", "systemctl stop 'standin-*'")
    eventually(lambda: "No replica is ready" in door.request("/v1/completions", {})[1], pause=0.5)


def test_a_second_replica_does_not_change_the_api_and_a_greedy_request_reaches_none(lab, open_door):
    door = open_door(ENGINES, balance="cache_aware")
    eventually(lambda: completion(door), pause=0.5)
    assert [door.json("/v1/chat/completions", body)["choices"][0]["asked"] for body in VALID] == VALID
    for asked in (door, dataclasses.replace(door, engine=ENGINES[1])):
        for greedy in ({"n": "5000"}, {"kv_transfer_params": {"remote_host": "a"}}):
            status, text = asked.request("/v1/completions", {"prompt": "a"} | greedy)
            assert (status, json.loads(text)["error"]["param"]) == (400, *greedy)
    assert door.request("/v1/completions", {"prompt": "a" * 70_000_000})[0] == 413
    assert [completion(dataclasses.replace(door, engine=engine))["port"] for engine in ENGINES] == [7001, 7002, 7003]
    assert "inactive" in lab.sh("node1", "systemctl show --property=ActiveState rackrail-router@paced")


def test_a_prefix_keeps_its_replica_until_that_is_much_busier(open_door):
    def homes(at_once):
        with ThreadPoolExecutor(at_once) as pool:
            return list(pool.map(lambda number: completion(door, f"prompt {number}")["port"], range(60)))

    door = open_door(ENGINES, balance="cache_aware")
    eventually(lambda: all(completion(dataclasses.replace(door, engine=engine)) for engine in ENGINES), pause=0.5)
    before, home = homes(1), completion(door)["port"]
    assert (set(before), homes(4)) == ({7001, 7002, 7003}, before)
    open_door(ENGINES[::-1], balance="cache_aware")
    eventually(lambda: homes(1) == before, pause=0.5)
    with ThreadPoolExecutor() as pool:
        crowd = pool.submit(all_at_once, door, 90, 20, 1)
        eventually(lambda: completion(door)["port"] != home, pause=0.1)
        assert [len(times) for times in crowd.result()] == [21] * 90


def test_reloads_lose_no_request_and_send_none_to_a_replica_that_is_not_ready(lab, open_door, note):
    """The stand-in on port 7002 is taken for the supervisor of the one on 7001, and answers 404."""
    lab.sh("node1", "cat >/run/ready.py; systemd-run --collect --unit=standin-ready python3 /run/ready.py", stdin=READY)
    door = open_door([ENGINES[0], ENGINES[2]], supervised=True)
    eventually(lambda: completion(door), pause=0.5)
    done = threading.Event()

    def ask():
        return Counter(choice and choice["port"] for choice in (completion(door) for _ in iter(done.is_set, True)))

    with ThreadPoolExecutor(5) as pool:
        streams, clients = pool.submit(all_at_once, door, 8, 15, 1), [pool.submit(ask) for _ in range(4)]
        try:
            lab.sh("node1", RELOAD)
        finally:
            done.set()
    ports = sum((client.result() for client in clients), Counter())
    assert (set(ports), [len(times) for times in streams.result()]) == ({7003}, [16] * 8)
    note(f"{ports[7003]} requests over five reloads.")


def test_without_its_relay_the_door_is_closed_and_a_killed_one_is_back_before_a_request_fails(lab, open_door):
    door = open_door(ENGINES)
    eventually(lambda: completion(door), pause=0.5)
    # A request that the dying processes still accept is lost with them. The restart comes after 0.2 s.
    lab.sh("node1", "systemctl kill --signal=KILL rackrail-relay@paced; sleep 0.05")
    status, text = door.request("/v1/completions", {"prompt": "a"})
    assert status == 200, text
    lab.sh("node1", "systemctl stop rackrail-relay@paced")
    status, text = door.request("/v1/completions", {})
    assert (status, "relay" in text) == (503, True)


def test_a_router_that_is_no_longer_wanted_finishes_its_stream_and_goes(lab, open_door):
    door = open_door(ENGINES[1:2], ENGINES[:1], connector="nixl")
    eventually(lambda: completion(door), pause=0.5)
    with ThreadPoolExecutor() as pool:
        running = pool.submit(all_at_once, door, 1, 60, 1)
        open_door(ENGINES)
    assert len(running.result()[0]) == 61
    assert "inactive" in lab.sh("node1", "systemctl show --property=ActiveState rackrail-router@paced")
    assert "vllm-router" not in lab.sh("node1", "ls /opt/rackrail")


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
