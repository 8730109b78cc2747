"""What Ctrl-C leaves of a run that changes services."""

import contextlib
import sys
from collections.abc import Callable, Iterator

import typer

from rackrail.cluster import Cluster
from rackrail.errors import RackrailError

_INTERRUPTED = 130


@contextlib.contextmanager
def state_on_ctrl_c(cluster: Callable[[], Cluster]) -> Iterator[None]:
    try:
        yield
    except KeyboardInterrupt:
        _say("Interrupted. The nodes prove a release that was being started, or put the previous one back.")
        _say("Whatever else is left, the same command completes. Asking the nodes; Ctrl-C skips that.")
        with contextlib.suppress(KeyboardInterrupt, RackrailError):
            for service in cluster().status()["services"].values():
                for replica in service["replicas"]:
                    state = f"serving release {replica['release']}" if replica["healthy"] else replica["detail"]
                    _say(f"  {replica['name']}: {state}")
        raise typer.Exit(_INTERRUPTED) from None


def _say(text: str) -> None:
    print(text, file=sys.stderr, flush=True)
