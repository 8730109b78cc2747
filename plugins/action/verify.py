"""See the documentation in modules/verify.py."""

from ..plugin_utils.actions.polling import PollingAction


class ActionModule(PollingAction):
    subject = "{service}"
