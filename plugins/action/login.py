"""See the documentation in modules/login.py."""

import json
import socket
from typing import Any

from ansible.plugins.action import ActionBase

from ..plugin_utils.actions.vault_tracing import plain

_SSH_OPTIONS = (
    *("host", "port", "remote_user", "password", "timeout"),
    *("private_key_file", "private_key", "private_key_passphrase"),
    *("ssh_executable", "ssh_args", "ssh_common_args", "ssh_extra_args"),
)


class ActionModule(ActionBase):
    _VALID_ARGS = frozenset({"socket"})
    _requires_connection = False

    def run(self, tmp: None = None, task_vars: dict[str, Any] | None = None) -> dict[str, Any]:
        super().run(tmp, task_vars)
        variables, ssh = task_vars or {}, self._connection
        if ssh.transport != "ssh":
            return {"failed": True, "msg": f"ansible_connection is {ssh.transport}, and this needs ssh."}
        login = {name: ssh.get_option(name) for name in _SSH_OPTIONS}
        login |= {"name": variables["inventory_hostname"], "host_key_checking": ssh.get_option("host_key_checking")}
        if ssh.become:
            login["become_method"] = ssh.become.name
            login |= {name: ssh.become.get_option(name) for name in ("become_exe", "become_user", "become_pass")}
        with socket.socket(socket.AF_UNIX) as listener:
            listener.connect(self._task.args["socket"])
            listener.sendall(json.dumps(plain(login)).encode() + b"\n")
            # The listener hangs up once it has the settings, so they are there when the playbook ends.
            listener.recv(1)
        return {"changed": False}
