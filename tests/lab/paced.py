"""Stand-in engines on node1 that make tokens at a set pace, a real door before them, and their clients."""

import asyncio
import functools
import json
import resource
import time

import yaml
from running import ROOT, run

from ansible_collections.rackrail.vllm.plugins.module_utils.engine.client import Endpoint

STREAMS = 3072
ENGINES = [f"127.0.0.1:{port}" for port in (7001, 7002, 7003)]


def run_task(lab, tmp_path, task):
    playbook = [{"hosts": "node1", "become": True, "gather_facts": False, "tasks": [task]}]
    (tmp_path / "play.yml").write_text(yaml.safe_dump(playbook))
    run("ansible-playbook", tmp_path / "play.yml", "-i", lab.inventory)


def door_and_engines(lab, tmp_path):
    """The body of a fixture, which gives a function that configures the door. The engines also answer directly."""
    play = functools.partial(run_task, lab, tmp_path)

    def configure(engines, prefill=(), *, balance="round_robin", supervised=False, **router):
        planned = {"port": 7000, "engines": engines, "prefill": list(prefill), "keyed": False, "balance": balance}
        planned["supervised"] = supervised
        planned["router"] = {"policy": balance, "connector": None, "discovery": None, **router} if prefill else None
        variables = {"front_door_service": "paced", "front_door_planned": planned}
        play({"ansible.builtin.include_role": {"name": "rackrail.vllm.front_door"}, "vars": variables})
        return Endpoint(lab.addresses["node1"], 7000, timeout=60)

    lab.sh("node1", "cat >/run/engine.py", stdin=(ROOT / "tests/standins/engine.py").read_text())
    for engine in ENGINES:
        unit = f"--collect --unit=standin-{engine[-4:]} --property=LimitNOFILE=16384 --setenv=STANDIN_MOOD=chat"
        lab.sh("node1", f"systemd-run {unit} python3 /run/engine.py 0.0.0.0 {engine[-4:]}")
    yield configure
    lab.sh("node1", "systemctl stop 'standin-*'")
    play({"rackrail.vllm.front_door": {"service": "paced", "state": "absent"}})


def completion(door, prompt="a"):
    status, text = door.request("/v1/completions", {"model": "m", "prompt": prompt, "max_tokens": 9})
    return json.loads(text)["choices"][0] if status == 200 else None


async def stream(door, tokens, pace):
    """When each token came."""
    body = json.dumps({"model": "m", "prompt": "a", "stream": True, "max_tokens": tokens, "pace": pace})
    reader, writer = await asyncio.open_connection(door.address, door.port)
    head = "POST /v1/completions HTTP/1.1\r\nHost: a\r\nConnection: close\r\nContent-Type: application/json\r\n"
    head += f"Authorization: Bearer {door.key}\r\n" if door.key else ""
    writer.write(f"{head}Content-Length: {len(body)}\r\n\r\n{body}".encode())
    times = [time.monotonic() async for line in reader if line.startswith(b"data: ")]
    writer.close()
    return times


def all_at_once(door, streams, tokens, pace):
    async def together():
        return await asyncio.gather(*(stream(door, tokens, pace) for _ in range(streams)))

    resource.setrlimit(resource.RLIMIT_NOFILE, (resource.getrlimit(resource.RLIMIT_NOFILE)[1],) * 2)
    return asyncio.run(together())
