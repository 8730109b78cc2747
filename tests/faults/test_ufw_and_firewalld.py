"""The real ufw on node1 and the real firewalld on node2. The controller is the stranger."""

import socket

import pytest
import yaml
from nodes import NODES, changes_in
from running import run

DOOR, INTERNAL, THEIR_DOOR, REFUSED = PORTS = (7101, 7102, 7103, 7104)
# No two are neighbours, so each needs a rule. Nothing is sent to them.
FAR_MEMBERS = [f"198.18.{number // 100}.{number % 100 * 2}" for number in range(300)]
TOOLS = {"node1": "ufw", "node2": "firewalld"}
START = {
    "node1": f"ufw allow 22/tcp; ufw allow {THEIR_DOOR}/tcp; ufw deny {REFUSED}/tcp; ufw --force enable; "
    "systemctl enable --now ufw",
    "node2": f"""systemctl enable --now firewalld
        firewall-cmd --add-port={THEIR_DOOR}/tcp
        firewall-cmd --add-rich-rule='rule port port="{REFUSED}" protocol="tcp" drop'
        firewall-cmd --runtime-to-permanent""",
}
STOP = {"node1": "ufw disable", "node2": "systemctl disable --now firewalld"}
RELOAD = {"node1": "ufw reload", "node2": "firewall-cmd --reload"}
RULES = {
    "node1": "iptables --list-rules | sort; cat /etc/ufw/after.rules /etc/ufw/user.rules",
    "node2": "firewall-cmd --list-all-zones; firewall-cmd --permanent --list-all-zones",
}
ECHO = """
import socket, sys, threading

def serve(listener):
    while True:
        threading.Thread(target=echo, args=listener.accept()[:1]).start()

def echo(client):
    with client:
        while data := client.recv(99):
            client.sendall(data)

for listener in [socket.create_server(("", int(port))) for port in sys.argv[1:]]:
    threading.Thread(target=serve, args=[listener]).start()
threading.Event().wait()
"""
SCAN = """
import socket, sys

for port in sys.argv[2:]:
    with socket.socket() as probe:
        probe.settimeout(2)
        if probe.connect_ex((sys.argv[1], int(port))) == 0:
            print(port)
"""


def listen(lab, node):
    ports = " ".join(map(str, PORTS))
    start = f"cat >/run/echo.py; systemd-run --collect --unit=echo python3 /run/echo.py {ports}"
    lab.sh(node, f"{start}; timeout 30 sh -c 'until ss -Hltn | grep -q :{PORTS[-1]}; do sleep 0.2; done'", stdin=ECHO)


def reached(lab):
    """For each node, the ports that the other node reaches and those that the stranger does."""
    found = []
    for node, other in zip(NODES, reversed(NODES), strict=True):
        target = [lab.addresses[node], *map(str, PORTS)]
        scans = lab.sh(other, f"python3 - {' '.join(target)}", stdin=SCAN), run("python", "-c", SCAN, *target).stdout
        found.append(tuple(set(map(int, scan.split())) for scan in scans))
    return found


def rules(lab):
    return [lab.sh(node, RULES[node]) for node in NODES]


CLOSED = [({THEIR_DOOR}, {THEIR_DOOR})] * 2
OPEN = [({DOOR, INTERNAL, THEIR_DOOR}, {DOOR, THEIR_DOOR})] * 2


@pytest.fixture(scope="module")
def lab(lab_to_ruin):
    return lab_to_ruin


@pytest.fixture(scope="module")
def site_firewalls(lab):
    apt = "DEBIAN_FRONTEND=noninteractive apt-get -qq"
    try:
        for node, tool in TOOLS.items():
            # firewalld does not start without netbase's /etc/protocols, which a fresh node lacks.
            lab.sh(node, f"{apt} update; {apt} install --no-install-recommends netbase iptables {tool}; {START[node]}")
            listen(lab, node)
        yield
    finally:
        for node, tool in TOOLS.items():
            lab.sh(node, f"systemctl stop echo || true; {STOP[node]} || true; {apt} purge {tool}; rm -rf /etc/{tool}")


@pytest.fixture
def play(lab, site_firewalls, tmp_path):
    def run_role(*options, **variables):
        playbook = [{"hosts": "gpu_nodes", "become": True, "gather_facts": False, "roles": ["rackrail.vllm.firewall"]}]
        (tmp_path / "play.yml").write_text(yaml.safe_dump(playbook))
        members = list(lab.addresses.values())
        wanted = {"firewall_members": members, "firewall_doors": [DOOR, THEIR_DOOR], "firewall_closed": [], **variables}
        return run("ansible-playbook", tmp_path / "play.yml", *lab.options(wanted), *options).stdout

    yield run_role
    run_role(firewall_members=[], firewall_doors=[])


def test_openings_come_and_go_and_disturb_no_rule_or_connection_of_the_site(lab, play):
    # These rules are not saved, so a reload of either firewall would lose them.
    lab.sh("node1", "iptables -A ufw-user-input -p tcp --dport 7199 -j ACCEPT")
    lab.sh("node2", "firewall-cmd --add-port=7199/tcp")
    before = rules(lab)
    assert reached(lab) == CLOSED
    assert changes_in(play(rackrail_firewall=False)) == [0, 0]
    rehearsal = play("--check", "--diff")
    assert changes_in(rehearsal) == [1, 1]
    assert f"+-A rackrail-input -p tcp -m tcp --dport {DOOR} " in rehearsal
    assert f'port="{DOOR}"' in rehearsal
    assert rules(lab) == before

    assert [changes_in(play()) for _ in range(2)] == [[1, 1], [0, 0]]
    assert reached(lab) == OPEN
    clients = [socket.create_connection((lab.addresses[node], DOOR), timeout=5) for node in NODES]
    play(firewall_members=[lab.addresses["node1"]], firewall_doors=[])
    assert reached(lab) == [CLOSED[0], ({DOOR, INTERNAL, THEIR_DOOR}, {THEIR_DOOR})]
    for client in clients:
        with client:
            client.sendall(b"still here")
            assert client.recv(99) == b"still here"
    play(firewall_members=[], firewall_doors=[])
    assert rules(lab) == before


def test_openings_for_hundreds_last_through_a_reload_and_a_power_cut(lab, play):
    members = [*lab.addresses.values(), *FAR_MEMBERS]
    play(firewall_members=members)
    for node in NODES:
        lab.sh(node, f"{RELOAD[node]}; sync")
    assert reached(lab) == OPEN
    for node in NODES:
        run("rackrail", "lab", "crash", node)
        lab.sh(node, f"systemctl is-system-running --wait || true; systemctl is-active {TOOLS[node]}")
        listen(lab, node)
    assert reached(lab) == OPEN
    assert changes_in(play(firewall_members=members)) == [0, 0]


def test_a_stopped_firewall_stays_stopped_and_still_loses_our_openings(lab, play):
    play()
    for node in NODES:
        lab.sh(node, STOP[node])
    assert changes_in(play(firewall_doors=[DOOR, THEIR_DOOR, INTERNAL])) == [0, 0]
    assert changes_in(play(firewall_members=[], firewall_doors=[])) == [1, 1]
    assert reached(lab) == [(set(PORTS), set(PORTS))] * 2
    lab.sh("node1", "ufw --force enable")
    lab.sh("node2", "systemctl enable --now firewalld; firewall-cmd --state")
    assert reached(lab) == CLOSED
