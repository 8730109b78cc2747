"""prune and uninstall, on fresh nodes that get a service, a gateway and monitoring. A lab of their own."""

import json
import re

import pytest
import standin
from labs import RUINED
from nodes import NODES, changes_in
from running import rackrail_json

MODELS = "/srv/rackrail/models"
SNAPSHOT = """
find / -xdev \\( -path /proc -o -path /tmp -o -path /var/lib/docker -o -path /var/lib/containerd \\) -prune \
    -o \\( -type d -printf 'file %p\\n' -o -type l -printf 'file %p -> %l\\n' -o -printf 'file %p %m %s %T@\\n' \\) \
    | grep -v '^file /etc/'
find /etc /run/rackrail* /run/systemd/network \\( -type f -exec md5sum {} + -o -printf 'file %p -> %l\\n' \\) \
    2>/dev/null | sed -E 's/^([0-9a-f]{32})  (.*)/file \\2 \\1/'
systemctl list-units --all --plain --no-legend 'rackrail*' | sed 's/^/unit /'
ip -oneline link | sed -E 's/^[0-9]+:/link/; s/qdisc [a-z]+//'; ip -brief address | sed 's/^/link /'
(ip -4 route show table all; ip rule) | sed 's/^/link /'
grep -r . /proc/sys/net/ipv4/conf/eth*/arp_* /proc/sys/net/ipv4/conf/eth*/rp_filter | sed 's/^/link /'
(command -v nft >/dev/null && nft list tables || true) | sed 's/^/rule /'
"""
# The list in docs/guides/upkeep.md, as it shows beside the packages' own files.
STAYS = re.compile(
    r"""
    file\ (
        /var/(log|lib/rackrail-gateway|lib/dpkg|lib/apt|cache/apt|cache/ldconfig|lib/systemd/deb-systemd-helper)
        | /etc/(passwd|group|g?shadow|ld.so.cache|networks|alternatives/|rc..d/|cni|docker/)
        | /etc/systemd/system/\S*(docker|containerd|haproxy) | /usr/sbin/\S*tables
        | /usr/\S*__pycache__ | /home/ops/.ansible
    )
    | link\ .*docker0 | rule\ table\ ip\ (filter|nat)
    """,
    re.VERBOSE,
)


@pytest.fixture(scope="module")
def lab(labs):
    labs.lend(leaves=RUINED)
    standin.install(labs.lab)
    return labs.lab


def snapshot(lab, node):
    return set(lab.sh(node, SNAPSHOT).splitlines())


def packaged(lab, node):
    return set(lab.sh(node, "cat /var/lib/dpkg/info/*.list | sed -E 'p; s,^/(lib|bin|sbin),/usr/\\1,'").splitlines())


def plant_model(lab, node, name):
    """As a download leaves it, with a file of the operator's."""
    manifest = json.dumps({"format": 1, "id": name, "commit": "c0ffee", "files": {"model.safetensors": 4}})
    lab.sh(node, f"mkdir -p {MODELS}/{name}; cd {MODELS}/{name}; printf 1234 >model.safetensors; touch notes.txt")
    lab.sh(node, f"echo '{manifest}' >{MODELS}/{name}/.rackrail-model.json")


def test_prune_takes_only_what_nothing_needs_and_uninstall_leaves_the_nodes_as_they_were(lab):
    before = {node: snapshot(lab, node) for node in NODES}
    variables = {
        **standin.llm(lab),
        "rackrail_storage_path": "/srv/rackrail",
        "rackrail_storage_shared": False,
        "rackrail_gateway": {"hosts": "node1,node2"},
        "rackrail_monitoring": {"scrapers": ["10.213.0.1"]},
    }
    image, options = lab.variables["lab_engine_image"]["image"], lab.options(variables)
    lab.site(**variables)
    plant_model(lab, "node1", "org/old")
    lab.sh("node1", f"mkdir -p {MODELS}/org/own /var/cache/rackrail/llm/.cache/aiter/an-old-build")
    lab.sh("node1", f"touch {MODELS}/org/own/model.safetensors; tar -cT /dev/null | docker import - theirs")

    def pruned(*arguments):
        return [(item["host"], item["name"], item["kept"]) for item in rackrail_json("prune", *arguments)["items"]]

    unneeded = [
        ("node1", f"{MODELS}/org/old", None),
        ("node1", "/var/cache/rackrail/llm/.cache/aiter/an-old-build", None),
    ]
    assert pruned(*options) == pruned(*options, "--yes") == unneeded
    assert pruned(*options) == []
    assert lab.sh("node1", f"cd {MODELS}; find -type f | sort").split() == [
        "./org/old/notes.txt",
        "./org/own/model.safetensors",
    ]
    assert changes_in(lab.site(**variables)) == [0, 0]

    # The inventory no longer names the image, but a release has it.
    bare = lab.options({**variables, "rackrail_services": {}, "rackrail_gateway": False})
    assert pruned(*bare) == []
    rackrail_json("remove", "llm", *options)
    lab.sh("node2", f"docker tag {image} mine")
    assert pruned(*bare, "--yes") == [("node1", image, None), ("node2", image, "someone has tagged it mine:latest")]
    assert lab.sh("node1", "docker images --format '{{.Repository}}'").split() == ["theirs"]
    lab.sh("node1", "docker rmi theirs; rm -r /srv/rackrail")
    lab.sh("node2", "docker rmi mine")

    lab.site(**variables)
    rackrail_json("uninstall", "--yes", "--limit=node2", *options)
    assert "has no other replica" in rackrail_json("uninstall", "--yes", "--limit=node1", *options, status=1)["error"]
    rackrail_json("uninstall", "--yes", *options)
    for node in NODES:
        of_packages, differing = packaged(lab, node), snapshot(lab, node) ^ before[node]
        left = sorted(line for line in differing if line.split()[1] not in of_packages and not STAYS.match(line))
        assert (left, lab.sh(node, "docker images --quiet")) == ([], "")
