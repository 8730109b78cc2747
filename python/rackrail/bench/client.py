"""Runs on a replica's head, from its source: first on the node, and then again inside the engine's image or venv.

It needs Python 3.9's standard library alone. The key goes by standard input, which also ends the client when it closes.
"""

from __future__ import annotations

import json
import os
import resource
import signal
import subprocess
import sys
import tempfile
import threading
from pathlib import Path
from typing import TypedDict

# It begins each line of the reply: the engine's command, and vLLM's result if it got that far.
MARK = "rackrail-bench:"


class Request(TypedDict):
    """The paths of release.json, the door's or gateway's folder and the authority, and the benchmark's flags."""

    release: str
    door: str
    gateway_key: str | None
    authority: str
    flags: list[str]


def on_the_node(source: str, request: Request) -> None:
    spec = json.loads(Path(request["release"]).read_text())["spec"]
    door = json.loads(Path(request["door"], "door.json").read_text())["door"]
    addresses = [address for _, address in door["hosts"]]
    address = spec["address"] if spec["address"] in addresses else addresses[0]
    argv = ["vllm", "bench", "serve", "--model", spec["serve"][2], *request["flags"]]
    argv += ["--base-url", f"{'https' if door['tls'] else 'http'}://{address}:{door['port']}"]
    if "--trust-remote-code" in spec["serve"]:
        argv.append("--trust-remote-code")
    if request["gateway_key"]:
        key = json.loads(Path(request["door"], "secrets.json").read_text())["keys"][request["gateway_key"]][0]
    else:
        key = Path(request["door"], "api.key").read_text().strip() if door["keyed"] else ""
    env = {
        **spec["env"],
        **json.loads(Path(request["release"]).with_name("secrets.json").read_text())["env"],
        "OPENAI_API_KEY": key,
    }
    if door.get("names"):
        # A container can read the engine's home. Only the authority's certificate goes there, and not its key.
        env["SSL_CERT_FILE"] = f"{spec['home']}/authority.crt"
        Path(env["SSL_CERT_FILE"]).write_text(Path(request["authority"]).read_text().partition("-----BEGIN PRIV")[0])
    elif door["tls"]:
        # A certificate that the inventory gives has the service's public name, not a cluster address.
        argv.append("--insecure")
    if spec["container"]:
        python = ["docker", "exec", "--interactive", spec["container"]["name"], "python3"]
    else:
        python, env["PATH"] = [f"{spec['venv']}/bin/python"], f"{spec['venv']}/bin:{os.environ['PATH']}"
    print(MARK + json.dumps({"serve": spec["serve"]}), flush=True)
    with subprocess.Popen([*python, "-c", source], stdin=subprocess.PIPE, stderr=subprocess.STDOUT, text=True) as inner:
        print(json.dumps({"argv": argv, "env": env}), file=inner.stdin, flush=True)
        inner.wait()


def in_the_engine() -> None:
    request = json.loads(sys.stdin.readline())
    # Each concurrent request takes a socket.
    resource.setrlimit(resource.RLIMIT_NOFILE, (resource.getrlimit(resource.RLIMIT_NOFILE)[1],) * 2)
    env = {name: text for name, text in {**os.environ, **request["env"]}.items() if not name.lower().endswith("_proxy")}
    with tempfile.TemporaryDirectory() as folder:
        result = Path(folder, "result.json")
        argv = [*request["argv"], "--save-result", "--result-dir", folder, "--result-filename", result.name]
        client = subprocess.Popen(argv, env=env, stdin=subprocess.DEVNULL, stderr=subprocess.STDOUT)

        def end_with_the_connection() -> None:
            os.read(0, 1)
            client.send_signal(signal.SIGKILL)

        threading.Thread(target=end_with_the_connection, daemon=True).start()
        if client.wait() == 0 and result.exists():
            print("\n" + MARK + json.dumps({"result": json.loads(result.read_text())}), flush=True)


if __name__ == "__main__":
    if sys.argv[1:]:
        on_the_node(sys.argv[1], json.loads(sys.argv[2]))
    else:
        in_the_engine()
