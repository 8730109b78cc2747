"""Building ib_write_bw from one commit. A build lies in a folder named after the commit and the GPU runtime."""

from __future__ import annotations

import os
import re
import shutil
import tempfile
from pathlib import Path
from typing import TypedDict

from ..base import paths
from ..base.changes import Changes
from ..base.system import NodeError, attempt, read_text, replacing
from . import depot_cache, proxy

_FOLDER = Path("/opt/rackrail/perftest")
_ROCM, _CUDA_HEADER = Path("/opt/rocm"), Path("/usr/local/cuda/include/cuda.h")
_CONFIGURE = {
    "rocm": ["--enable-rocm", "--enable-rocm-dmabuf", f"--with-rocm={_ROCM}"],
    "cuda": [f"CUDA_H_PATH={_CUDA_HEADER}"],
    "host": [],
}
_STEP_SECONDS = 1800


class PerftestState(TypedDict):
    """`runtimes` are those whose headers the node has."""

    runtimes: list[str]
    programs: list[str]


def read_state() -> PerftestState:
    headers = {"rocm": _ROCM / "include/hip/hip_runtime_api.h", "cuda": _CUDA_HEADER}
    return {
        "runtimes": [name for name, header in headers.items() if header.exists()],
        "programs": sorted(str(path) for path in _FOLDER.glob("*/ib_write_bw") if os.access(path, os.X_OK)),
    }


def runtime_for(vendor: str | None, state: PerftestState) -> str:
    wanted = {"amd": "rocm", "nvidia": "cuda"}.get(vendor or "")
    return wanted if wanted and wanted in state["runtimes"] else "host"


def program_of(commit: str, runtime: str) -> Path:
    return _FOLDER / f"{commit[:12]}-{runtime}" / "ib_write_bw"


def build(changes: Changes, repository: str, commit: str, runtime: str) -> Path:
    if not re.fullmatch(r"[0-9a-f]{40}", commit):
        raise NodeError(f"{commit!r} is not a commit. Give all 40 digits: a branch or a tag can move.")
    program = program_of(commit, runtime)
    if os.access(program, os.X_OK):
        return program
    changes.note(str(program), "absent\n", f"built from {commit}\n")
    if changes.check_mode:
        return program
    # Not in /tmp, which hardened hosts mount without the right to execute.
    paths.CACHES.mkdir(parents=True, exist_ok=True)
    with tempfile.TemporaryDirectory(dir=paths.CACHES, prefix=".perftest-") as source:
        gathered = depot_cache.FOLDER / depot_cache.PERFTEST
        _check_out(source, str(gathered) if gathered.exists() else repository, commit)
        if runtime == "cuda" and re.search(r"#define cuCtxCreate +cuCtxCreate_v4", read_text(_CUDA_HEADER) or ""):
            _suit_cuda_13(Path(source, "src/cuda_memory.c"))
        jobs = f"--jobs={os.cpu_count() or 1}"
        for argv in (["sh", "autogen.sh"], ["./configure", *_CONFIGURE[runtime]], ["make", jobs, program.name]):
            _run(source, argv, "perftest does not build", "Set rackrail_perftest_program to use your own build.")
        program.parent.mkdir(parents=True, exist_ok=True)
        with replacing(program) as draft:
            shutil.copy(Path(source, program.name), draft)
            draft.chmod(0o755)
    return program


def _check_out(source: str, repository: str, commit: str) -> None:
    fix = "Check the node's network access, or set rackrail_proxy, rackrail_mirrors or rackrail_perftest_repository."
    _run(source, ["git", "clone", "--quiet", "--no-checkout", "--", repository, "."], "perftest cannot be fetched", fix)
    fix = "Check rackrail_perftest_commit."
    _run(source, ["git", "checkout", "--quiet", "--detach", commit], f"{repository} lacks the commit", fix)


def _suit_cuda_13(path: Path) -> None:
    """Its cuCtxCreate has one more parameter, which the pinned commit does not know of."""
    if text := read_text(path):
        path.write_text(re.sub(r"(cuCtxCreate\([^,()]+,)( CU_CTX_MAP_HOST)", r"\1 NULL,\2", text))


def _run(folder: str, argv: list[str], what: str, fix: str) -> None:
    done = attempt(
        ["env", "--chdir", folder, *argv], _STEP_SECONDS, env={**proxy.variables(), "GIT_TERMINAL_PROMPT": "0"}
    )
    if done.returncode != 0:
        raise NodeError(f"{what}: {(done.stderr or done.stdout).strip()[-800:]}\n{fix}")
