"""Real prefill and decode engines, with NIXL over TCP between them."""

import re

from clients import answers, door, gpt2
from nodes import NODES, changes_in
from running import eventually
from standin import status_of

from rackrail.lab.wheels import NIXL_PACKAGES

LOADED = r"^vllm:external_prefix_cache_hits_total\{.*\} (\S+)$"


def tokens_from_prefill(lab):
    return float(re.search(LOADED, lab.sh("node2", "curl -s 192.168.50.3:20000/metrics"), re.MULTILINE)[1])


def test_the_kv_cache_travels_from_prefill_to_decode_also_after_a_death(lab, note):
    venv = lab.variables["lab_engine_venv"]
    engine = {**venv, "venv": f"{venv['venv']}-nixl", "packages": [*venv["packages"], *NIXL_PACKAGES]}
    services = {"llm": gpt2(lab, {"enable-prefix-caching": False}, engine=engine, prefill={}, decode={})}
    lab.site(rackrail_services=services)
    assert changes_in(lab.site(rackrail_services=services)) == [0, 0]
    assert [replica["name"] for replica in status_of(lab, "llm")["replicas"]] == ["llm.prefill", "llm.decode"]
    note(across := status_of(lab, "llm")["replicas"][1]["proof"]["proved"]["pools"])
    assert across.startswith("recall, long_answer, ")
    assert [lab.open_to_a_stranger(node) for node in NODES] == [{22, 8000}, {22}]

    lab.sh("node1", "systemctl kill --kill-whom=main --signal=KILL rackrail-engine@llm.prefill")
    eventually(lambda: door(lab, "llm").request("/v1/models")[0] == 503, pause=0.5)
    before = tokens_from_prefill(lab)
    eventually(lambda: answers(door(lab, "llm"), "llm"), 600, 1)
    loaded = eventually(lambda: tokens_from_prefill(lab) - before, pause=1)
    note(f"Decode took {loaded:.0f} tokens of the prompt from prefill.")
    assert lab.supervisor("node2", "llm.decode")["starts"] == 1
    lab.rackrail("remove", "llm")
