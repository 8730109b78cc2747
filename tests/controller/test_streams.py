"""`logs` and `tunnel`, against SSH servers on loopback."""

import contextlib
import json
import signal
import socket
import subprocess
import sys
import threading
from concurrent.futures import ThreadPoolExecutor

import pytest
from running import BIN, eventually, run
from ssh_nodes import spawn

from rackrail import ClusterError, InputError, Tunnel
from rackrail.logs import merged_logs
from rackrail.ssh.logins import Access
from rackrail.tunnel import Target
from rackrail.tunnel_targets import dashboard_port, door_target, find_target


def access(*nodes):
    return Access({node.name: node.login() for node in nodes}, ["llm"])


def inventory(folder, hosts, port=8000):
    services = {"llm": {"model": "/models/llm", "engine": {"image": "x"}, "port": port}}
    group = {"hosts": hosts, "vars": {"rackrail_services": services}}
    (folder / "hosts.json").write_text(json.dumps({"gpu_nodes": group}))
    return folder / "hosts.json"


@contextlib.contextmanager
def started(*argv):
    with subprocess.Popen([BIN / "rackrail", *argv], stdout=subprocess.PIPE, stderr=subprocess.PIPE, text=True) as cli:
        deadline = threading.Timer(120, cli.kill)
        deadline.start()
        try:
            yield cli
        finally:
            deadline.cancel()
            cli.kill()


@pytest.fixture
def echo():
    """The port of a server that returns what it gets, at once, and says "end" after the client has finished."""

    def answer(client):
        with client:
            while data := client.recv(1 << 16):
                client.sendall(data)
            client.sendall(b"end")

    def serve():
        while True:
            spawn(answer, listener.accept()[0])

    with socket.create_server(("127.0.0.1", 0), backlog=100) as listener:
        spawn(serve)
        yield listener.getsockname()[1]
        listener.shutdown(socket.SHUT_RDWR)


def echoed(port, data=b"ping"):
    with socket.create_connection(("127.0.0.1", port), 20) as client:
        spawn(lambda: (client.sendall(data), client.shutdown(socket.SHUT_WR)))
        return client.makefile("rb").read()


def test_logs_merge_a_services_units_and_no_others(node, other):
    for second, unit in enumerate(["engine@llm", "engine@llm.decode.r2", "engine@llm2", "door@llm", "relay@llm"]):
        (other if second % 2 else node).log(unit, second, unit)
    other.log("init", 5, "Stopped.", _PID="1", UNIT="rackrail-engine@llm.decode.r2.service")
    found = list(merged_logs(access(node, other), ["llm"]))
    assert [(line["host"], line["replica"], line["text"]) for line in found] == [
        ("node1", "llm", "engine@llm"),
        ("node2", "llm.decode.r2", "engine@llm.decode.r2"),
        ("node2", "llm", "door@llm"),
        ("node1", "llm", "relay@llm"),
        ("node2", "llm.decode.r2", "Stopped."),
    ]
    assert list(merged_logs(access(node, other), ["llm"], lines=2)) == found[-2:]
    assert [line["service"] for line in merged_logs(access(node), ["llm2"])] == ["llm2"]
    with pytest.raises(InputError, match=r"no service 'll'\. There are: llm, llm2"):
        list(merged_logs(access(node), ["ll"]))


def test_control_codes_are_dropped_and_a_node_that_is_down_fails_last(node, other):
    node.log("engine@llm", 1, list("\x1b[1;31mred\x1b[0m \x1b]0;title\x07é\x9b2J\x08\x1bc\r50%\n".encode()))
    other.stop()
    lines = merged_logs(access(node, other))
    assert [next(lines)["text"], next(lines)["text"]] == ["red é", "50%"]
    with pytest.raises(ClusterError, match=r"node2: cannot reach .* Connection refused"):
        next(lines)


def test_following_picks_nodes_up_where_they_left_off(node, other):
    texts, notices, stop = [], [], threading.Event()
    node.log("engine@llm", 1, "old")
    other.log("engine@llm", 2, "late")
    other.stop()
    lines = merged_logs(access(node, other), ["llm"], follow=True, on_notice=notices.append, stop=stop)
    spawn(lambda: [texts.append(line["text"]) for line in lines])
    eventually(node.journal_is_read)
    node.log("engine@llm.r2", 3, "new replica")
    eventually(lambda: len(texts) == 2)
    node.stop()
    node.log("engine@llm2", 4, "not ours")
    node.log("engine@llm", 5, "while away")
    other.start()
    eventually(lambda: len(texts) == 3)
    node.start()
    eventually(lambda: len(texts) == 4)
    stop.set()
    assert texts == ["old", "new replica", "late", "while away"]
    assert [notice[:20] for notice in notices if "node1" in notice] == ["node1: the SSH conne", "node1 is back."]
    assert sum("node2: cannot reach" in notice for notice in notices) == 1
    eventually(lambda: not node.journal_is_read() and not other.journal_is_read())


def test_the_command_follows_with_a_vaulted_password_and_ends_on_ctrl_c(node, other, tmp_path):
    (tmp_path / "vault").write_text("key")
    vault = ("--vault-password-file", tmp_path / "vault")
    vaulted = {"__ansible_vault": run("ansible-vault", "encrypt", *vault, "--output=-", stdin="s3cret").stdout}
    node.env["SUDO_PASSWORD"] = "s3cret"
    node.log("door@llm", 1, "hello")
    other.known_hosts.write_text("")
    variables = node.variables(ansible_become_password=vaulted, ansible_port="{{ sshd }}", sshd=node.port)
    hosts = inventory(tmp_path, {"node1": variables, "node2": other.variables()})
    with started("logs", "-i", hosts, *vault, "--follow") as cli:
        line = cli.stdout.readline()
        assert line.startswith("node1 llm/door "), cli.stderr.read()
        assert line.endswith(" | hello\n")
        eventually(node.journal_is_read)
        cli.send_signal(signal.SIGINT)
        assert cli.wait() == 0
        assert cli.stderr.read().startswith("node2: its host key is unknown")
    eventually(lambda: not node.journal_is_read())


def test_the_command_ends_quietly_when_its_reader_goes(node, other, tmp_path):
    node.log("engine@llm", 1.5, "hello")
    node.known_hosts.write_text("")
    other.stop()
    hosts = inventory(tmp_path, {"node1": node.variables(ansible_host_key_checking=False), "node2": other.variables()})
    with started("logs", "-i", hosts, "--follow", "--json", "--limit", "node1") as cli:
        line = json.loads(cli.stdout.readline())
        assert (line["time"], line["part"], line["text"]) == ("1970-01-01T00:00:01.500000+00:00", "engine", "hello")
        cli.stdout.close()
        assert (cli.wait(), cli.stderr.read()) == (0, "")


def test_the_command_reaches_the_door_of_a_service_that_is_not_healthy(node, other, echo, tmp_path):
    other.known_hosts.write_text("")
    hosts = inventory(tmp_path, {"node1": node.variables(), "node2": other.variables()}, echo)
    with started("tunnel", "-i", hosts, "--json") as cli:
        info = json.loads(cli.stdout.readline())
        assert (info.get("url"), info.get("host")) == (f"http://127.0.0.1:{info.get('local_port')}/v1", "node1"), info
        assert echoed(info["local_port"]) == b"pingend"
        cli.send_signal(signal.SIGINT)
        assert cli.wait() == 0
    assert not other.commands


def test_a_tunnel_streams_many_connections_at_once(node, echo):
    with Tunnel(Target([node.login()], echo)) as tunnel, ThreadPoolExecutor(20) as pool:
        port = tunnel.info["local_port"]
        with socket.create_connection(("127.0.0.1", port), 20) as slow:
            slow.sendall(b"a")
            assert slow.recv(1) == b"a"
            bodies = [bytes([number]) * (3_000_000 if number == 0 else 50_000) for number in range(20)]
            assert all(pool.map(lambda body: echoed(port, body) == body + b"end", bodies))
    with pytest.raises(ConnectionRefusedError):
        echoed(port)


def test_a_tunnel_moves_to_the_next_door_and_back(node, other, echo):
    notices = []
    status = {"url": f"https://llm.example.com:{echo}/v1", "doors": ["node2", "node1"], "hosts": ["node1"]}
    target = door_target({**status, "model": "llm", "api_key_file": None}, access(node, other).logins)
    other.stop()
    with Tunnel(target, on_notice=notices.append) as tunnel:
        assert (tunnel.url[:18], tunnel.info["host"]) == ("https://127.0.0.1:", "node1")
        node.stop()
        eventually(lambda: notices)
        threading.Timer(0.2, other.start).start()
        assert echoed(tunnel.info["local_port"]) == b"pingend"
        assert other.forwarded == [echo]


def test_a_tunnel_names_what_is_in_its_way(node, echo):
    with pytest.raises(InputError, match="Give another --port"):
        Tunnel(Target([node.login()], echo), echo)
    notices = []
    with socket.socket() as deaf:
        deaf.bind(("127.0.0.1", 0))
        with Tunnel(Target([node.login()], deaf.getsockname()[1]), 0, notices.append) as tunnel:
            assert echoed(tunnel.info["local_port"], b"") == b""
    assert [notice[:22] for notice in notices] == ["node1: nothing listens"]
    node.forwards = False
    with pytest.raises(ClusterError, match="AllowTcpForwarding"):
        Tunnel(Target([node.login()], echo))


@pytest.mark.parametrize(("service", "to"), [(None, "node1"), (None, "node1:0"), (None, ":80"), ("llm", "node1:80")])
def test_a_wrong_destination_is_refused_before_any_run(service, to):
    with pytest.raises(InputError):
        find_target(None, service, dashboard=False, gateway=False, to=to)


def test_the_dashboard_is_in_its_replicas_block_if_it_is_included():
    def spec(word):
        return {"ray": {"head": ["10.0.0.2", 21010], "argv": ["ray", "start", "--include-dashboard", word]}}

    assert dashboard_port("llm", spec("true")) == 21011
    with pytest.raises(ClusterError, match="include-dashboard: true"):
        dashboard_port("llm", spec("false"))
    with pytest.raises(InputError, match="does not run on Ray"):
        dashboard_port("llm", {"ray": None})


def test_other_verbs_do_not_import_paramiko():
    run(sys.executable, "-c", "import sys, rackrail.cli; sys.exit('paramiko' in sys.modules)")
