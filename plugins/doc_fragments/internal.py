"""The mark of a module that is not for other people's playbooks."""


class ModuleDocFragment:
    DOCUMENTATION = r"""
options: {}
notes:
  - This module is for the collection's own roles and playbooks, and can change in any release.
"""
