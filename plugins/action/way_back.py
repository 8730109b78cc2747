"""See the documentation in modules/way_back.py."""

from ..plugin_utils.actions.polling import PollingAction


class ActionModule(PollingAction):
    subject = "hashing the previous release's files"
