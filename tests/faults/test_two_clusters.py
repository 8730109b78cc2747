"""Two clusters from one folder, and a node with a public address. The engine is the paced stand-in."""

import json
import re
import ssl
import urllib.request
from pathlib import Path

import pytest
from load import none_lost
from nodes import changes_in
from running import rackrail, rackrail_json, run
from standin import llm, status_of, streams

from ansible_collections.rackrail.vllm.plugins.module_utils.engine.client import Endpoint


@pytest.fixture(scope="module")
def lab(lab_to_ruin):
    return lab_to_ruin


@pytest.fixture
def inventory(lab, standin_engine, tmp_path):
    """Gives a function that writes an inventory of one host. Before and after, the nodes belong to no cluster."""

    def write(name, host, node):
        variables = {**lab.variables, **llm(lab, replicas=1), "rackrail_rail_interfaces": []}
        hosts = {host: {"ansible_host": lab.addresses[node]}}
        (tmp_path / f"{name}.yml").write_text(json.dumps({"gpu_nodes": {"hosts": hosts, "vars": variables}}))
        return "-i", tmp_path / f"{name}.yml"

    def wipe():
        for node in lab.addresses:
            units = "systemctl stop 'rackrail-engine@*' 'rackrail-door@*' 'rackrail-relay@*'"
            state = "/var/lib/rackrail/membership.json /var/lib/rackrail/services /var/lib/rackrail/doors"
            lab.sh(node, f"{units}; rm -rf {state} /etc/systemd/system/*.wants/rackrail-*@*")

    wipe()
    yield write
    wipe()


def endpoint_of(lab, node, options):
    key = Path(rackrail_json("status", *options)["services"]["llm"]["api_key_file"]).read_text().strip()
    return Endpoint(lab.addresses[node], 8000, key)


def test_staging_gets_neither_productions_key_nor_its_node_unless_it_adopts_it(lab, inventory):
    prod, staging = inventory("prod", "gpu01", "node1"), inventory("staging", "stg1", "node2")
    for options in (prod, staging):
        rackrail("deploy", *options)
    of_prod, of_staging = endpoint_of(lab, "node1", prod), endpoint_of(lab, "node2", staging)
    assert Endpoint(of_prod.address, 8000, of_staging.key).request("/v1/models")[0] == 401

    slipped = inventory("staging", "stg1", "node1")
    with none_lost(streams(of_prod), 2):
        for verb in ("deploy", "remove", "status"):
            assert "gpu01" in rackrail_json(verb, *slipped, status=2)["error"]

    rackrail("deploy", *slipped, "-e", "rackrail_adopt=stg1")
    assert of_prod.request("/v1/models")[0] == 401
    assert "stg1" in rackrail_json("deploy", *prod, status=2)["error"]


@pytest.mark.usefixtures("standin_engine")
def test_a_public_address_turns_tls_on_with_no_restart_and_false_declines(lab):
    lab.site(**llm(lab))
    before = lab.engine_pids("llm")
    # An address for documentation, on the node alone. Nothing is sent to it.
    lab.sh("node2", "ip address add 203.0.113.7/32 dev eth0")
    try:
        output = lab.site("-vvv", "--diff", **llm(lab))
        assert "PRIVATE KEY" not in output
        found = status_of(lab)
        assert "PRIVATE KEY" not in Path(found["certificate_file"]).read_text()
        trusting = urllib.request.HTTPSHandler(context=ssl.create_default_context(cafile=found["certificate_file"]))
        request = urllib.request.Request(f"{found['url']}/models", headers={"x-api-key": lab.key("llm")})
        assert urllib.request.build_opener(urllib.request.ProxyHandler({}), trusting).open(request).status == 200
        line = re.search(r"Try it: +(.*https://.*)", rackrail("status", *lab.options(llm(lab))).stdout)[1]
        run("sh", "-c", line)
        assert changes_in(lab.site(**llm(lab))) == [0, 0]

        lab.site(**llm(lab, tls=False))
        assert (status_of(lab)["url"][:5], lab.engine_pids("llm")) == ("http:", before)
    finally:
        lab.sh("node2", "ip address delete 203.0.113.7/32 dev eth0")
        lab.rackrail("remove", "llm")
