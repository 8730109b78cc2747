"""Compile caches and a local copy of the weights, on real nodes. The engine is the paced stand-in."""

import re

import pytest
from load import none_lost
from nodes import NODES, changes_in
from standin import MODEL, both_doors, llm

pytestmark = pytest.mark.usefixtures("standin_engine")

GRAPH = ".cache/vllm/torch_compile_cache/a1/model"
STORE = "/srv/scratch disk/rackrail-weights"


def loads_from(lab, node):
    pid = lab.sh(node, "pgrep -of '^python3 [^ ]*vllm serve'").strip()
    return lab.sh(node, f"cat /proc/{pid}/cmdline").split("\0")[3]


def test_a_new_replica_gets_the_compile_caches_of_one_that_serves(lab):
    lab.site(**llm(lab, replicas=1))
    lab.sh("node1", f"cd /var/cache/rackrail/llm; mkdir -p $(dirname {GRAPH}); echo compiled > {GRAPH}")
    said = lab.site("-vvv", **llm(lab))
    assert lab.sh("node2", f"cat /var/cache/rackrail/llm.r2/{GRAPH}") == "compiled\n"
    copying = said.partition("offer it the compile caches")[2].partition("Withdraw the offer")[0]
    assert copying
    assert not re.search("[0-9a-f]{64}", copying), "It shows the offer's token."
    assert lab.sh("node1", "find /var/cache/rackrail -name '.seed*'; pgrep -f '[c]opy[.]py' || true") == ""


def test_the_engine_loads_from_a_local_copy_for_as_long_as_it_is_asked_for_and_there(lab):
    local = llm(lab, local_copy="/srv/scratch disk")
    lab.site(**llm(lab))
    with none_lost(both_doors(lab), 4):
        lab.site(**local)
    assert [loads_from(lab, node).rpartition("/")[0] for node in NODES] == [STORE, STORE]
    assert changes_in(lab.site(**local)) == [0, 0]

    lab.sh("node2", "rm -r '/srv/scratch disk'")
    lab.rackrail("restart", "llm")
    assert (loads_from(lab, "node1").startswith(STORE), loads_from(lab, "node2")) == (True, MODEL)
    lab.rackrail("remove", "llm")
    assert lab.sh("node1", "ls -A '/srv/scratch disk'") == ""
