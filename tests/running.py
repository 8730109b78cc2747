"""Running the project's commands as a user does."""

import json
import os
import subprocess
import sys
import time
from pathlib import Path

ROOT = Path(__file__).parents[1]
BIN = Path(sys.executable).parent


def run(*argv, status=0, cwd=ROOT, stdin=""):
    """Run a command, and require its exit status; None accepts any failure."""
    env = {**os.environ, "PATH": f"{BIN}:{os.environ['PATH']}", "ANSIBLE_FORCE_COLOR": "0", "PY_COLORS": "0"}
    done = subprocess.run(
        list(map(str, argv)), cwd=cwd, env=env, input=stdin, capture_output=True, text=True, check=False
    )
    as_expected = done.returncode != 0 if status is None else done.returncode == status
    assert as_expected, f"{argv} ended with {done.returncode}:\n{done.stdout[-12000:]}\n{done.stderr[-4000:]}"
    assert "Traceback" not in done.stderr
    return done


def eventually(condition, seconds=30, pause=0.02):
    """Return what the condition gives, once that is true."""
    deadline = time.monotonic() + seconds
    while not (result := condition()):
        assert time.monotonic() < deadline, "It did not happen in time."
        time.sleep(pause)
    return result


def rackrail(*argv, **options):
    return run("rackrail", *argv, **options)


def rackrail_json(*argv, **options):
    return json.loads(rackrail(*argv, "--json", **options).stdout)


def documentation(kind, pattern):
    """What ansible-doc has on each plugin or role whose file matches."""
    names = {f"rackrail.vllm.{path.stem}" for path in ROOT.glob(pattern)}
    found = json.loads(run("ansible-doc", "--type", kind, "--json", *names).stdout)
    assert found.keys() == names
    return found
