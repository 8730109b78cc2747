"""Why a node could not be asked, from Ansible's result, and what the operator can do about it."""

import re
from collections.abc import Mapping
from typing import Any

_SUDO_SAYS = re.compile(r"^.*(?:sudoers|sudo: |not allowed to (?:run|execute)).*$", re.MULTILINE)


def reason_of(result: Mapping[str, Any]) -> str:
    """When sudo refuses a user, Ansible's own message says only that the module's answer was not JSON."""
    said = _SUDO_SAYS.search(f"{result.get('module_stderr') or ''}\n{result.get('module_stdout') or ''}")
    reason = said[0] if said else result.get("reason") or result.get("msg") or "it was not discovered"
    return str(reason).removeprefix("Task failed: ").strip().rstrip(".")


def fix_for(reason: str) -> str:
    if "password" in reason and "sudo" in reason:
        return "Give sudo's password with -K, or as ansible_become_password in a vault."
    if _SUDO_SAYS.search(reason):
        return "Log in as a user who may run any command with sudo: use -u, or set ansible_user."
    return "Check that `ssh` logs in with no prompt, or leave the host out with --limit."
