"""See the documentation in modules/lock.py."""

import copy
import functools
import os
import shlex
import time
from collections.abc import Sequence
from pathlib import Path
from typing import cast

from ansible import constants
from ansible.errors import AnsibleConnectionFailure, AnsibleError
from ansible.plugins.loader import become_loader, connection_loader

from ..module_utils.base import run_lock
from ..module_utils.base.changes import Params, Result
from ..plugin_utils.actions import lock_renewer, run_identity
from ..plugin_utils.actions.action import Action
from ..plugin_utils.actions.lock_renewals import Execute
from ..plugin_utils.actions.lock_renewer import Login
from ..plugin_utils.actions.vault_tracing import plain

# What connection and become plugins read from the play's context instead of their own options.
_CONTEXT = (
    *("connection", "remote_addr", "port", "remote_user", "password", "private_key_file", "timeout"),
    *("shell", "executable", "become", "become_method", "become_user", "become_pass", "become_exe", "become_flags"),
)


class ActionModule(Action):
    _VALID_ARGS = frozenset[str]()

    def act(self, args: Params) -> Result:
        if self._task.check_mode:
            return {}
        run = run_identity.run_of(os.getppid())
        try:
            result = self.run_on_node({"run": run, "ended": []})
            if (holder := result.get("holder")) and run_identity.has_ended(holder):
                result = self.run_on_node({"run": run, "ended": [holder["id"]]})
        except AnsibleConnectionFailure:
            # Discovery reports all such nodes in one message, with the fix.
            return {}
        if holder := result.get("holder"):
            began = time.strftime("%H:%M:%S", time.localtime(holder["began"]))
            message = (
                f"Another run holds the lock on the nodes: process {holder['pid']} of {holder['who']}, since {began}. "
                "Nothing was changed.\n  Wait for that run to end. "
                f"If it was killed, its lock expires within {run_lock.EXPIRY_SECONDS} s."
            )
            return {"failed": True, "msg": message, "bad_input": False}
        if not result.get("failed"):
            login = self._login(self.variables["inventory_hostname"])
            lock_renewer.enrol(Path(constants.DEFAULT_LOCAL_TMP), run, login, self._connect)
        return result

    def _login(self, host: str) -> Login:
        """This host's connection settings, for the renewer. Ansible gives them only to the host's own worker."""
        connection, become = self._connection, self._connection.become
        login: Login = {
            "host": host,
            "pipelines": self._is_pipelining_enabled("new"),
            "context": {name: getattr(self._play_context, name) for name in _CONTEXT},
            "connection": (connection.ansible_name, connection.get_options()),
            "become": become and (become.ansible_name, become.get_options()),
        }
        return cast(Login, plain(login))

    def _connect(self, login: Login) -> Execute:
        action = copy.copy(self)
        action._play_context = self._play_context.copy()
        for name, value in login["context"].items():
            setattr(action._play_context, name, value)
        action._connection = connection_loader.get(login["connection"][0], action._play_context)
        action._connection.set_options(direct=login["connection"][1])
        if login["become"]:
            action._connection.set_become_plugin(become_loader.get(login["become"][0]))
            action._connection.become.set_options(direct=login["become"][1])
        return functools.partial(action._succeeds, pipelines=login["pipelines"])

    def _succeeds(self, argv: Sequence[str], *, pipelines: bool) -> bool:
        """Pipeline only if modules do: one site's sshd gives no terminal, and another's sudo wants one."""
        command, script = ("sh", shlex.join(argv).encode()) if pipelines else (shlex.join(argv), None)
        try:
            return bool(self._low_level_execute_command(command, in_data=script)["rc"] == 0)
        except (AnsibleError, OSError):
            # The node may be rebooting.
            return False
