"""Installing packages in a virtual environment, from an index or a depot."""

from __future__ import annotations

from pathlib import Path

from ..base.changes import Changes
from ..base.system import NodeError, attempt
from . import depot_cache, proxy

_INSTALL_SECONDS = 6 * 3600


def install(changes: Changes, path: str, requirements: list[str], index: str | None, python: str = "python3") -> None:
    if not Path(path, "bin/pip").exists():
        changes.run(python, "-m", "venv", path)
        if changes.check_mode:
            return
    pip = [f"{path}/bin/python", "-m", "pip", "install", "--no-cache-dir"]
    depot = depot_cache.variables()
    env = {**proxy.variables(), **depot, **({"PIP_INDEX_URL": index} if index else {})}
    options = ["--dry-run"] if changes.check_mode else []
    done = attempt([*pip, *options, "--", *requirements], _INSTALL_SECONDS, env=env)
    if changes.check_mode and "no such option: --dry-run" in done.stderr:
        changes.warn(f"The pip of {path} is older than 22.2 and cannot say what it would install.")
        changes.changed = True
    elif done.returncode != 0:
        fix = "Check the versions, and that the node can reach its index; see rackrail_proxy and rackrail_pip_index."
        fix = "Gather the depot again, with this inventory." if depot else fix
        raise NodeError(f"pip failed in {path}: {done.stderr.strip()[-1500:]}\n  {fix}")
    changes.changed |= "Successfully installed" in done.stdout or "Would install" in done.stdout
