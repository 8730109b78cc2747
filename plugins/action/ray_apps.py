"""See the documentation in modules/ray_apps.py."""

from ..plugin_utils.actions.polling import PollingAction


class ActionModule(PollingAction):
    subject = "{cluster}"
