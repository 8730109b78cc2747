"""How Ansible would log in to each node. Ansible itself is asked, so templates, vaults and ansible.cfg all count."""

import json
import socketserver
import tempfile
import threading
from collections.abc import Sequence
from dataclasses import dataclass, field

from ansible_collections.rackrail.vllm.plugins.plugin_utils.settings.cluster import GROUP
from rackrail.errors import ClusterError, InputError
from rackrail.playbooks import Playbooks


class LoginRefused(ClusterError):
    """The node is up, but its host key, the login or sudo is wrong. Trying again soon could lock the account."""


@dataclass(frozen=True)
class Login:
    """`name` is the inventory's. The others are options of Ansible's ssh and become plugins."""

    name: str
    host: str
    port: int | None = None
    remote_user: str | None = None
    password: str | None = field(default=None, repr=False)
    timeout: int = 10
    private_key_file: str | None = None
    private_key: str | None = field(default=None, repr=False)
    private_key_passphrase: str | None = field(default=None, repr=False)
    host_key_checking: bool = True
    ssh_executable: str = "ssh"
    ssh_args: str | None = None
    ssh_common_args: str | None = None
    ssh_extra_args: str | None = None
    become_method: str | None = None
    become_exe: str | None = None
    become_user: str | None = None
    become_pass: str | None = field(default=None, repr=False)


@dataclass(frozen=True)
class Access:
    logins: dict[str, Login]
    services: list[str]
    # Each Ray cluster's nodes.
    ray_clusters: dict[str, list[str]] = field(default_factory=dict)
    parked: list[str] = field(default_factory=list)


def read_access(playbooks: Playbooks, limit: str | None = None, hosts: Sequence[str] = (GROUP,)) -> Access:
    """The logins come through a socket, which keeps their passwords out of Ansible's output and off the disk."""
    logins: dict[str, Login] = {}

    class Receiver(socketserver.StreamRequestHandler):
        def handle(self) -> None:
            login = Login(**json.loads(self.rfile.readline()))
            logins[login.name] = login

    class Server(socketserver.UnixStreamServer):
        request_queue_size = 1024

    with tempfile.TemporaryDirectory(prefix="rackrail-") as private, Server(f"{private}/s", Receiver) as server:
        threading.Thread(target=server.serve_forever, args=(0.05,), daemon=True).start()
        try:
            run = playbooks.run("logins", limit=limit, login_socket=server.server_address, login_hosts=list(hosts))
        except ClusterError as error:
            # No node has been asked anything, so the fault is the inventory's.
            raise InputError(str(error)) from None
        finally:
            server.shutdown()
    services = run.result("settings")["services"]
    clusters = {name: service["hosts"] for name, service in services.items() if service["kind"] == "ray"}
    parked = [name for name, service in services.items() if service.get("parked")]
    return Access(dict(sorted(logins.items())), list(services), clusters, parked)
