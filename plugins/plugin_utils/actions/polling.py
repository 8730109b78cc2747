"""An action that calls its module until the work is done, and shows how far it has come."""

import itertools
import time
from collections import defaultdict

from ansible.errors import AnsibleConnectionFailure
from ansible.utils.display import Display

from ...module_utils.base.changes import Params, Result
from ..base.progress import progress_line
from .action import Action

_REMINDER_SECONDS = 60
_RECONNECT_SECONDS = 90


class PollingAction(Action):
    # The start of each line of progress. It can name the task's options, as in "copying {path}".
    subject: str

    def act(self, args: Params) -> Result:
        """The module returns `progress` until it is done, and is told in `elapsed` how long it has been at it."""
        host = self._task.delegate_to or self.variables["inventory_hostname"]
        subject = self.subject.format_map(defaultdict(str, args))
        started = time.monotonic()
        shown, shown_at, changed = "", started, False
        for call in itertools.count():
            elapsed = max(int(time.monotonic() - started), min(call, 1))
            result = self._call({**args, "elapsed": elapsed})
            changed |= bool(result.get("changed"))
            if "progress" not in result:
                break
            if result["progress"] != shown or time.monotonic() - shown_at > _REMINDER_SECONDS:
                shown, shown_at = result["progress"], time.monotonic()
                Display().display(progress_line(host, f"{subject}: {shown}", shown_at - started))
        return {**result, "changed": changed}

    def _call(self, args: Params) -> Result:
        """A dropped SSH connection says nothing of the work, and must not cost a 20-minute load."""
        deadline = None
        while True:
            try:
                return self.run_on_node(args)
            except AnsibleConnectionFailure:
                deadline = deadline or time.monotonic() + _RECONNECT_SECONDS
                if time.monotonic() > deadline:
                    raise
                time.sleep(3)
