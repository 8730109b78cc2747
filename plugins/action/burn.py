"""See the documentation in modules/burn.py."""

from ..plugin_utils.actions.polling import PollingAction


class ActionModule(PollingAction):
    subject = "burn-in"
