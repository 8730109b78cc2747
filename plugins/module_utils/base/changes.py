"""Changing a node: the one place that knows about check mode and diffs."""

from __future__ import annotations

import os
import shutil
import tempfile
from collections.abc import Callable
from pathlib import Path
from typing import TYPE_CHECKING, Any

from .system import NodeError, output, read_text

if TYPE_CHECKING:
    from ansible.module_utils.basic import AnsibleModule

# Ansible's side of a module or an action: its argument spec, the values that passed it, and what goes back.
Options = dict[str, Any]
Params = dict[str, Any]
Result = dict[str, Any]


class Changes:
    """Each method changes only what differs, and in check mode only records it."""

    def __init__(self, module: AnsibleModule) -> None:
        self._module = module
        self.check_mode: bool = module.check_mode
        self.changed = False
        self.diffs: list[dict[str, str]] = []

    def write(self, path: Path, content: str, mode: int | None = None, *, secret: bool = False) -> bool:
        """Replace a file atomically. With no mode, it keeps the one that it has."""
        before = read_text(path)
        if before == content and mode in (None, path.stat().st_mode & 0o777):
            return False
        self.note(str(path), *(("", "(secret)\n") if secret else (before or "", content)))
        if not self.check_mode:
            self.make_folder(path.parent)
            handle, draft = tempfile.mkstemp(dir=path.parent, prefix=f".{path.name}.")
            with os.fdopen(handle, "wb") as stream:
                stream.write(content.encode(errors="surrogateescape"))
                os.fsync(handle)
            if mode is None:
                self._module.atomic_move(draft, str(path.resolve()), unsafe_writes=True)
            else:
                Path(draft).chmod(mode)
                Path(draft).replace(path)
        return True

    def make_folder(self, path: Path, mode: int = 0o755) -> None:
        if not self.check_mode:
            path.mkdir(mode=mode, parents=True, exist_ok=True)

    def link(self, path: Path, target: str) -> None:
        before = str(path.readlink()) if path.is_symlink() else ""
        if before != target:
            self.note(str(path), f"-> {before}\n" if before else "", f"-> {target}\n")
            if not self.check_mode:
                draft = path.with_name(f".{path.name}.new")
                draft.unlink(missing_ok=True)
                draft.symlink_to(target)
                draft.replace(path)

    def remove(self, path: Path) -> bool:
        if not os.path.lexists(path):
            return False
        self.note(str(path), "present\n", "absent\n")
        if not self.check_mode:
            if path.is_dir() and not path.is_symlink():
                shutil.rmtree(path)
            else:
                path.unlink()
        return True

    def run(self, *argv: str) -> None:
        self.changed = True
        if not self.check_mode:
            output(argv, timeout=300)

    def warn(self, text: str) -> None:
        self._module.warn(text)

    def note(self, subject: str, before: str, after: str) -> None:
        self.changed = True
        self.diffs.append({"before_header": subject, "after_header": subject, "before": before, "after": after})


def run_module(options: Options, act: Callable[[Params, Changes], Result | None], **rules: object) -> None:
    """The body of every module's `main`. `rules` are Ansible's, such as `required_if`."""
    # Imported here, as the planner and the CLI share this package and never run a module.
    from ansible.module_utils.basic import AnsibleModule  # noqa: PLC0415

    module = AnsibleModule(argument_spec=options, supports_check_mode=True, **rules)
    changes = Changes(module)
    try:
        result = act(module.params, changes) or {}
    except (NodeError, OSError) as error:
        module.fail_json(msg=str(error), changed=changes.changed)
    else:
        finish = module.fail_json if result.pop("failed", False) else module.exit_json
        finish(changed=changes.changed, diff=changes.diffs, **result)
