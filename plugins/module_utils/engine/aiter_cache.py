"""Where AITER keeps the kernels that it compiles. The launcher arranges it, under the engine's own Python."""

from __future__ import annotations

import importlib.util
import shutil
from collections.abc import Mapping
from pathlib import Path

from ..contracts.release import ReleaseSpec

LOCKS = ("lock", "lock_*", "*.lock", "*.steal")


def aiter_variables(spec: ReleaseSpec, env: Mapping[str, str]) -> dict[str, str]:
    """Give each build of the engine a lasting place for the kernels that AITER compiles.

    AITER would write its modules into its own package, which a container loses. It names its other kernels, in
    ~/.aiter, by their arguments alone, so one image would load another's.
    """
    package = importlib.util.find_spec("aiter")
    if not (package and package.origin):
        return {}
    home = Path(spec["home"])
    cache, link = home / ".cache/aiter" / str(spec["engine"]["fingerprint"]), home / ".aiter"
    for name in ("jit", "home"):
        (cache / name).mkdir(parents=True, exist_ok=True)
    link.unlink() if link.is_symlink() else shutil.rmtree(link, ignore_errors=True)
    link.symlink_to(cache / "home")
    # A build that was killed keeps its lock, for which the next one would wait for ever.
    for pattern in LOCKS:
        for lock in filter(Path.is_file, cache.rglob(pattern)):
            lock.unlink()
    # With a folder of its own, AITER no longer looks among the modules that came with it.
    for stale in filter(Path.is_symlink, (cache / "jit").iterdir()):
        stale.unlink()
    for module in Path(package.origin).parent.glob("jit/*.so"):
        if not (cache / "jit" / module.name).exists():
            (cache / "jit" / module.name).symlink_to(module)
    return {} if "AITER_JIT_DIR" in env else {"AITER_JIT_DIR": str(cache / "jit")}
