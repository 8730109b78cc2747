"""A deployed service whose `vllm` is the paced stand-in. All else is real, and a start takes a second."""

import json
import shutil

from nodes import NODES
from running import ROOT, rackrail_json

from ansible_collections.rackrail.vllm.plugins.module_utils.engine.client import Endpoint

PROGRAMS, MODEL = "/mnt/shared/standin", "/mnt/shared/standin-model"


def write_model(folder, weight=0, **fields):
    """Two folders with different weights have the same config and the same header."""
    folder.mkdir(exist_ok=True)
    config = {"architectures": ["GPT2LMHeadModel"], "model_type": "gpt2", "n_layer": 2, "n_head": 2, "n_embd": 8}
    (folder / "config.json").write_text(json.dumps({**config, "n_positions": 512, "vocab_size": 16, **fields}))
    header = json.dumps({"wte.weight": {"dtype": "U8", "shape": [1], "data_offsets": [0, 1]}}).encode()
    (folder / "model.safetensors").write_bytes(len(header).to_bytes(8, "little") + header + bytes([weight]))


def install(lab):
    (lab.shared / "standin").mkdir(exist_ok=True)
    for name in ("vllm", "engine.py"):
        shutil.copy(ROOT / "tests/standins" / name, lab.shared / "standin")
    write_model(lab.shared / "standin-model")


def service(lab, env=(), **keys):
    path = f"{PROGRAMS}:/usr/local/bin:/usr/bin:/bin"
    engine = {**lab.variables["lab_engine_image"], "mounts": [PROGRAMS]}
    return {"model": MODEL, "engine": engine, "replicas": 2, "env": {"PATH": path, **dict(env)}, **keys}


def llm(lab, seed=1, **keys):
    """The variables for a cluster with that one service. The all-reduce test is waived, as it would start PyTorch."""
    return {"rackrail_services": {"llm": service(lab, args={"seed": seed}, **keys)}, "rackrail_waive": ["all_reduce"]}


def door(lab, node="node1", port=8000, name="llm", timeout=60):
    return Endpoint(lab.addresses[node], port, lab.key(name), timeout)


def streams(*doors):
    """A client's request for `load`: a stream of a second, through each of the doors in turn."""

    def ask(number):
        body = {"model": "llm", "prompt": f"{number} " * 9, "stream": True, "max_tokens": 10, "pace": 0.1}
        status, text = doors[number % len(doors)].request("/v1/completions", body)
        return (status, text.count("data: ")) == (200, 11) or f"{status}: {text[-200:]}"

    return ask


def both_doors(lab):
    return streams(*(door(lab, node) for node in NODES))


def status_of(lab, name="llm", status=0):
    """The inventory's `smol` is left out, since it is not deployed and would make the status fail."""
    return rackrail_json("status", *lab.options({"rackrail_services": {}}), status=status)["services"][name]


def releases(lab, status=0):
    return [replica["release"] for replica in status_of(lab, "llm", status)["replicas"]]
