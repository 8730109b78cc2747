"""See the documentation in modules/login.py."""

import json
import socket

from ..module_utils.base.changes import Params, Result
from ..plugin_utils.actions.action import Action
from ..plugin_utils.actions.vault_tracing import plain

_OPTIONS = {"socket": {"type": "path", "required": True}}
_SSH_OPTIONS = (
    *("host", "port", "remote_user", "password", "timeout"),
    *("private_key_file", "private_key", "private_key_passphrase"),
    *("ssh_executable", "ssh_args", "ssh_common_args", "ssh_extra_args"),
)


class ActionModule(Action):
    options = _OPTIONS
    _requires_connection = False

    def act(self, args: Params) -> Result:
        ssh = self._connection
        if ssh.transport != "ssh":
            return {"failed": True, "msg": f"ansible_connection is {ssh.transport}, and this needs ssh."}
        login = {name: ssh.get_option(name) for name in _SSH_OPTIONS}
        login |= {
            "name": self.variables["inventory_hostname"],
            "host_key_checking": ssh.get_option("host_key_checking"),
        }
        if ssh.become:
            login["become_method"] = ssh.become.name
            login |= {name: ssh.become.get_option(name) for name in ("become_exe", "become_user", "become_pass")}
        with socket.socket(socket.AF_UNIX) as listener:
            listener.connect(args["socket"])
            listener.sendall(json.dumps(plain(login)).encode() + b"\n")
            # The listener hangs up once it has the settings, so they are there when the playbook ends.
            listener.recv(1)
        return {}
