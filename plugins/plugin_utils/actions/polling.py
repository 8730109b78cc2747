"""An action that calls its module until the work is done, and shows how far it has come."""

import itertools
import time
from typing import Any

from ansible.errors import AnsibleConnectionFailure
from ansible.plugins.action import ActionBase
from ansible.utils.display import Display

from ..base.progress import progress_line

_REMINDER_SECONDS = 60
_RECONNECT_SECONDS = 90


class PollingAction(ActionBase):
    def poll(self, module: str, args: dict[str, Any], task_vars: dict[str, Any], subject: str) -> dict[str, Any]:
        """The module returns `progress` until it is done, and is told in `elapsed` how long it has been at it."""
        host = self._task.delegate_to or task_vars["inventory_hostname"]
        started = time.monotonic()
        shown, shown_at, changed = "", started, False
        for call in itertools.count():
            elapsed = max(int(time.monotonic() - started), min(call, 1))
            result = self._call(module, {**args, "elapsed": elapsed}, task_vars)
            changed |= bool(result.get("changed"))
            if "progress" not in result:
                break
            if result["progress"] != shown or time.monotonic() - shown_at > _REMINDER_SECONDS:
                shown, shown_at = result["progress"], time.monotonic()
                Display().display(progress_line(host, f"{subject}: {shown}", shown_at - started))
        return {**result, "changed": changed}

    def _call(self, module: str, args: dict[str, Any], task_vars: dict[str, Any]) -> dict[str, Any]:
        """A dropped SSH connection says nothing of the work, and must not cost a 20-minute load."""
        deadline = None
        while True:
            try:
                return dict(self._execute_module(module, args, task_vars=task_vars))
            except AnsibleConnectionFailure:
                deadline = deadline or time.monotonic() + _RECONNECT_SECONDS
                if time.monotonic() > deadline:
                    raise
                time.sleep(3)
