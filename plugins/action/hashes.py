"""See the documentation in modules/hashes.py."""

from ..plugin_utils.actions.polling import PollingAction


class ActionModule(PollingAction):
    subject = "hashing {path}"
