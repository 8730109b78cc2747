"""See the documentation in modules/lock.py."""

import copy
import functools
import os
import shlex
import time
from collections.abc import Sequence
from pathlib import Path
from typing import Any

from ansible import constants
from ansible.errors import AnsibleConnectionFailure, AnsibleError
from ansible.plugins.action import ActionBase
from ansible.plugins.loader import become_loader, connection_loader

from ..module_utils.base import run_lock
from ..plugin_utils.actions import lock_renewer, run_identity
from ..plugin_utils.actions.lock_renewals import Execute
from ..plugin_utils.actions.vault_tracing import plain

# What connection and become plugins read from the play's context instead of their own options.
_CONTEXT = (
    *("connection", "remote_addr", "port", "remote_user", "password", "private_key_file", "timeout"),
    *("shell", "executable", "become", "become_method", "become_user", "become_pass", "become_exe", "become_flags"),
)


class ActionModule(ActionBase):
    _VALID_ARGS = frozenset[str]()

    def run(self, tmp: None = None, task_vars: dict[str, Any] | None = None) -> dict[str, Any]:
        super().run(tmp, task_vars)
        if self._task.check_mode:
            return {"changed": False}
        variables, run = task_vars or {}, run_identity.run_of(os.getppid())
        try:
            result = self._take(run, [], variables)
            if (holder := result.get("holder")) and run_identity.has_ended(holder):
                result = self._take(run, [holder["id"]], variables)
        except AnsibleConnectionFailure:
            # Discovery reports all such nodes in one message, with the fix.
            return {"changed": False}
        if holder := result.get("holder"):
            began = time.strftime("%H:%M:%S", time.localtime(holder["began"]))
            message = (
                f"Another run has the nodes: process {holder['pid']} of {holder['who']}, since {began}. "
                f"Nothing was changed.\n  Let it end. One that is killed lets go within {run_lock.EXPIRY_SECONDS} s."
            )
            return {"failed": True, "msg": message, "bad_input": False}
        if not result.get("failed"):
            login = self._login(variables["inventory_hostname"])
            lock_renewer.enrol(Path(constants.DEFAULT_LOCAL_TMP), run, login, self._connect)
        return result

    def _take(self, run: dict[str, Any], ended: list[str], task_vars: dict[str, Any]) -> dict[str, Any]:
        return dict(self._execute_module("rackrail.vllm.lock", {"run": run, "ended": ended}, task_vars=task_vars))

    def _login(self, host: str) -> dict[str, Any]:
        """This host's connection, which only its own worker is given, for the renewer to make again."""
        connection, become = self._connection, self._connection.become
        login = {
            "host": host,
            "pipelines": self._is_pipelining_enabled("new"),
            "context": {name: getattr(self._play_context, name) for name in _CONTEXT},
            "connection": [connection.ansible_name, connection.get_options()],
            "become": become and [become.ansible_name, become.get_options()],
        }
        return dict(plain(login))

    def _connect(self, login: dict[str, Any]) -> Execute:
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
        """The way that modules go: one site's sshd gives no terminal, and another's sudo wants one."""
        command, script = ("sh", shlex.join(argv).encode()) if pipelines else (shlex.join(argv), None)
        try:
            return bool(self._low_level_execute_command(command, in_data=script)["rc"] == 0)
        except (AnsibleError, OSError):
            # The node may be rebooting.
            return False
