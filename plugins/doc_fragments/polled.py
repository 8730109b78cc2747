"""The option of a module whose action is a `PollingAction`."""


class ModuleDocFragment:
    DOCUMENTATION = r"""
options:
  elapsed:
    description: Set by the module's action plugin, which calls it until it is done.
    type: int
    default: 0
"""
