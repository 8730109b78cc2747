import pytest
from nodes import NODES, changes_in
from running import rackrail_json

SNAPSHOT = """
find /etc /srv /mnt /opt /usr/bin /usr/sbin /var/lib /var/cache \
    -xdev -not -path '/var/lib/s[uy]*' -printf '%p %T@ %m\\n' | sort
ip -4 address; ip -brief link; systemctl list-units --plain --no-legend 'rackrail*'
"""


@pytest.fixture(scope="module")
def lab(untouched_lab):
    return untouched_lab


@pytest.fixture
def untouched(lab):
    def snapshot():
        return [lab.sh(node, SNAPSHOT).splitlines() for node in NODES], sorted(lab.inventory.parent.iterdir())

    before = snapshot()
    yield
    assert snapshot() == before


def test_nodes_start_bare_and_cut_off(lab):
    assert lab.sh("node1", "command -v docker haproxy nft || true; ls /mnt/shared; ip route show default") == ""
    assert "192.168." not in lab.sh("node1", "ip address")


@pytest.mark.usefixtures("untouched")
def test_check_mode_runs_through_and_changes_nothing(lab):
    output = lab.site("--check", "--diff")
    assert min(changes_in(output)) > 5
    for line in (
        "+up, 192.168.51.3/24, MTU 4200",
        "+192.168.50.2 node1",
        "Would install docker.io",
        '+      "--nnodes",',
    ):
        assert line in output


@pytest.mark.usefixtures("untouched")
def test_a_wrong_nic_name(lab):
    assert lab.refusal(2, rackrail_rail_interfaces=["eth1", "eth22"]) == (
        "node1, node2: rackrail_rail_interfaces: there is no NIC eth22.\n"
        "  Did you mean eth2? These could be rails: eth1, eth2."
    )


def test_limit_on_a_fresh_node_asks_the_others_and_gives_the_same_index(lab):
    plan = rackrail_json("plan", "-i", lab.inventory, "--limit", "node2")
    assert plan["hosts"]["node2"]["cluster_address"] == "192.168.50.3"
    assert "todo" not in plan["hosts"]["node1"]


def test_the_nic_that_ssh_uses_is_known_with_no_default_route(lab):
    assert "eth0 is the management NIC" in lab.refusal(2, rackrail_rail_interfaces=["eth0"])


@pytest.mark.usefixtures("untouched")
def test_an_unreachable_node(lab):
    away = lab.options({"ansible_port": "{{ 2222 if inventory_hostname == 'node2' else 22 }}"})
    message, diagnosis = rackrail_json("deploy", *away, status=1).values()
    assert diagnosis == {"findings": [], "unexplained": {}}
    assert message.startswith("node2: the node is unreachable: ssh: connect to host")
    assert len(message.splitlines()) == 2
