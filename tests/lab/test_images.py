"""Real Docker and sudo on a first day: a private registry, a small disk, a password. A lab of their own."""

import base64
import gzip
import hashlib
import io
import json
import ssl
import tarfile
import threading
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer

import pexpect
import pytest
import yaml
from nodes import changes_in
from running import BIN, run

from rackrail.lab import services, state

pytestmark = pytest.mark.slow

MANIFEST = "application/vnd.docker.distribution.manifest.v2+json"
PASSWORD = "hunter2 {{ $x }}:'"


def image_of(size):
    """By the last part of its address, each part of an image that has one file of zeros."""
    archive, member = io.BytesIO(), tarfile.TarInfo("zeros")
    member.size = size
    with tarfile.open(fileobj=archive, mode="w") as tar:
        tar.addfile(member, io.BytesIO(bytes(size)))
    rootfs = {"type": "layers", "diff_ids": [name_of(archive.getvalue())]}
    config = json.dumps({"architecture": "amd64", "os": "linux", "config": {}, "rootfs": rootfs}).encode()
    layer = gzip.compress(archive.getvalue(), 1)
    parts = [
        {"mediaType": f"application/vnd.docker.{kind}", "size": len(blob), "digest": name_of(blob)}
        for kind, blob in (("container.image.v1+json", config), ("image.rootfs.diff.tar.gzip", layer))
    ]
    manifest = json.dumps({"schemaVersion": 2, "mediaType": MANIFEST, "config": parts[0], "layers": parts[1:]}).encode()
    return manifest, {name_of(blob): blob for blob in (manifest, config, layer)}


def name_of(blob):
    return f"sha256:{hashlib.sha256(blob).hexdigest()}"


class Registry(BaseHTTPRequestHandler):
    def do_HEAD(self):
        body, status = self.server.parts.get(self.path.rpartition("/")[2], b"{}"), 200
        if self.headers["Authorization"] != "Basic " + base64.b64encode(f"ci:{PASSWORD}".encode()).decode():
            body, status = b'{"errors": [{"code": "UNAUTHORIZED", "message": "who are you"}]}', 401
        elif self.server.outages and self.command == "GET":
            self.server.outages -= 1
            body, status = b"", 502
        self.send_response(status)
        self.send_header("WWW-Authenticate", 'Basic realm="private"')
        self.send_header("Content-Type", MANIFEST if status == 200 else "application/json")
        self.send_header("Content-Length", len(body))
        self.end_headers()
        return body

    def do_GET(self):
        self.wfile.write(self.do_HEAD())

    def log_message(self, *_):
        pass


@pytest.fixture(scope="module")
def lab(labs):
    lab = labs.replace()
    lab.site("--tags=docker")
    return lab


@pytest.fixture(scope="module")
def registry(lab):
    running, context = state.load(), ssl.SSLContext(ssl.PROTOCOL_TLS_SERVER)
    context.load_cert_chain(services.certificate_of(running), running.folder / "registry.key")
    with ThreadingHTTPServer((str(running.controller_address), 0), Registry) as server:
        server.socket, server.parts, server.outages = context.wrap_socket(server.socket, server_side=True), {}, 0
        server.name = "{}:{}".format(*server.server_address)
        for tag, size in (("small", 10), ("other", 20), ("large", 900 * 2**20)):
            manifest, blobs = image_of(size)
            server.parts |= {tag: manifest, **blobs}
        threading.Thread(target=server.serve_forever, daemon=True).start()
        yield server
        server.shutdown()


@pytest.fixture
def pull(lab, registry, tmp_path):
    def run_role(tag, *options, host="node1", password=PASSWORD, status=0):
        login = {"registry": registry.name, "username": "ci", "password": {"__ansible_unsafe": password}}
        settings = {
            "engine_image": f"{registry.name}/team/engine:{tag}",
            "rackrail_registry_logins": [login] if password else [],
        }
        tasks = [{"include_role": {"name": "rackrail.vllm.engine", "tasks_from": "image"}}]
        (tmp_path / "play.yml").write_text(
            yaml.safe_dump([{"hosts": host, "become": True, "gather_facts": False, "tasks": tasks}])
        )
        said = run("ansible-playbook", tmp_path / "play.yml", *lab.options(settings), *options, status=status).stdout
        return said if status == 0 else " ".join(said.split())

    return run_role


def test_a_login_is_used_and_is_left_nowhere(lab, pull):
    assert "add a login to rackrail_registry_logins" in pull("small", password=None, status=2)
    assert "its login in rackrail_registry_logins" in pull("small", password="wrong", status=2)
    said = pull("small", "-vvv", "--diff")
    assert (changes_in(said), changes_in(pull("small"))) == ([1], [0])
    assert "hunter2" not in said + lab.sh("node1", "journalctl --all")
    assert lab.sh("node1", "find /run /root /tmp /home -name config.json") == ""


def test_a_pull_outlasts_a_registrys_bad_moment(registry, pull):
    registry.outages = 2
    assert changes_in(pull("other")) == [1]
    assert registry.outages == 0


def test_dockers_data_moves_with_its_images_and_a_pull_does_not_fill_the_disk(lab, pull):
    pull("small", host="node2")
    lab.sh("node2", "mkdir /mnt/disk; mount -t tmpfs -o size=4300m disk /mnt/disk")
    moved = {"rackrail_docker_data_path": "{{ '/mnt/disk/' if inventory_hostname == 'node2' else none }}"}
    assert [changes_in(lab.site("--tags=docker", **moved)) for __ in "12"] == [[0, 1], [0, 0]]
    assert lab.sh("node2", "docker info --format '{{.DockerRootDir}} {{.Images}}'") == "/mnt/disk/docker 1\n"
    assert "--root=/mnt/disk/containerd" in lab.sh("node2", "ps -o args -C containerd")
    assert "does not fit in /mnt/disk/docker, where 4 GiB must stay free" in pull("large", host="node2", status=2)
    assert changes_in(pull("other", host="node2")) == [1]


def test_the_login_and_sudos_password_can_be_given_on_the_command_line(lab, tmp_path):
    inventory = yaml.safe_load(lab.inventory.read_text())
    del inventory["gpu_nodes"]["hosts"]["node2"]
    inventory["gpu_nodes"]["vars"]["rackrail_services"] = {}
    (tmp_path / "hosts.yml").write_text(yaml.safe_dump(inventory))
    lab.sh(
        "node1",
        "useradd --create-home admin; chpasswd; echo 'admin ALL=(ALL) ALL' >/etc/sudoers.d/admin",
        stdin=f"admin:{PASSWORD}",
    )

    def typed(password, *arguments):
        argv = [*arguments, "-i", str(tmp_path / "hosts.yml"), "-u", "admin", "-K"]
        with pexpect.spawn(str(BIN / "rackrail"), argv, encoding="utf-8", timeout=180) as terminal:
            terminal.expect("sudo's password")
            terminal.sendline(password)
            said = terminal.read()
        assert "hunter2" not in said
        return terminal.exitstatus, " ".join(said.split())

    status, said = typed(PASSWORD, "check", "-vvv")
    assert (status, "TASK [" in said, "CONNECTION FOR USER: admin" in said) == (0, True, True), said
    # It reads the journals over its own SSH connection.
    status, said = typed(PASSWORD, "logs")
    assert status == 0, said
    status, said = typed("wrong", "check")
    assert (status, "Incorrect sudo password" in said, "with -K" in said) == (1, True, True), said
    lab.sh("node1", "rm /etc/sudoers.d/admin")
    for verb in ("check", "plan"):
        status, said = typed(PASSWORD, verb)
        assert (status, "not in the sudoers file" in said, "use -u" in said) == (1, True, True), said
