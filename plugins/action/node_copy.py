"""See the documentation in modules/node_copy.py."""

from ..plugin_utils.actions.polling import PollingAction


class ActionModule(PollingAction):
    subject = "copying {path}"
