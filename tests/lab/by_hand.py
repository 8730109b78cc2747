"""Running what `export` writes, with none of Rackrail's roles."""

import contextlib
import shlex

from ansible_collections.rackrail.vllm.plugins.module_utils.engine.client import Endpoint, Unproven

ASK = {"model": "smol", "prompt": "Monday, Tuesday, Wednesday,", "max_tokens": 4, "temperature": 0}


def answers(endpoint):
    with contextlib.suppress(Unproven):
        return "Thursday" in endpoint.json("/v1/completions", ASK)["choices"][0]["text"]
    return False


def install_packages(lab, node):
    """What the scripts expect a node to have."""
    install = "apt-get -qq install --no-install-recommends docker.io nftables haproxy"
    lab.sh(node, f"export DEBIAN_FRONTEND=noninteractive; apt-get -qq update; {install}")


def run_step(lab, folder, node, step):
    """Steps 1 and 2 end by themselves. The engine and the door run on, as the units by-hand-3 and by-hand-4."""
    hub = {**lab.variables["rackrail_hub_env"], "HTTPS_PROXY": lab.variables["rackrail_proxy"]}
    if step < 3:
        start = ["env", *(f"{name}={value}" for name, value in hub.items())]
    else:
        start = ["systemd-run", "--collect", f"--unit=by-hand-{step}"]
    for script in (folder / node).glob(f"{step}-*"):
        path = f"/root/{script.name}"
        lab.sh(node, f"cat >{path}; chmod +x {path}; {shlex.join([*start, path])}", stdin=script.read_text())


def door_of(lab):
    wait = "timeout 20 sh -c 'until [ -s /etc/rackrail-export/smol.key ]; do sleep 0.1; done'"
    key = lab.sh("node1", f"{wait}; cat /etc/rackrail-export/smol.key").strip()
    return Endpoint(lab.addresses["node1"], 8000, key)
