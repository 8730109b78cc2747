"""See the documentation in modules/maintenance.py."""

from ..plugin_utils.actions.polling import PollingAction


class ActionModule(PollingAction):
    subject = "maintenance"
