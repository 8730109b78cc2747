"""`rackrail logs` and `rackrail tunnel`."""

import contextlib
import json
import os
import select
import sys
import threading
from datetime import datetime
from typing import Annotated

import typer

from rackrail.cli.options import Limit, Service, Shared
from rackrail.journal import LogLine


def logs(
    shared: Shared,
    services: Annotated[
        list[str] | None, typer.Argument(help="The services whose logs to print. By default, all services.")
    ] = None,
    follow: Annotated[bool, typer.Option("--follow", "-f", help="Keep printing new lines until Ctrl-C.")] = False,
    lines: Annotated[
        int, typer.Option("--lines", "-n", min=0, help="How many past lines to print, across all nodes.")
    ] = 100,
    limit: Limit = None,
) -> None:
    """Print the logs of all nodes, merged in time order.

    Includes the logs of the engines, front doors (the services' reverse proxies)
    and routers.
    """
    reader_gone = threading.Event()
    with shared.watched_cluster() as cluster:
        found = cluster.logs(
            *services or (), follow=follow, lines=lines, limit=limit, on_notice=_tell, stop=reader_gone
        )
    threading.Thread(target=_watch_output, args=(reader_gone,), daemon=True).start()
    width, encoding = 0, sys.stdout.encoding
    try:
        with contextlib.closing(found):
            for line in found:
                width = max(width, len(_source(line)))
                clock = datetime.fromisoformat(line["time"]).astimezone().strftime("%b %d %H:%M:%S")
                text = json.dumps(line) if shared.as_json else f"{_source(line):{width}} {clock} | {line['text']}"
                print(text.encode(encoding, "replace").decode(encoding), flush=True)
    except BrokenPipeError:
        # Python flushes once more as it ends, and would complain.
        os.dup2(os.open(os.devnull, os.O_WRONLY), sys.stdout.fileno())
    except KeyboardInterrupt:
        if not follow:
            raise


def tunnel(
    shared: Shared,
    service: Service = None,
    port: Annotated[
        int | None,
        typer.Option(
            min=0,
            max=65535,
            help="The local port. By default, the remote port's number if it is free, else any free port.",
        ),
    ] = None,
    dashboard: Annotated[
        bool, typer.Option("--dashboard", help="Forward to Ray's dashboard instead of the service's endpoint.")
    ] = False,
    gateway: Annotated[
        bool, typer.Option("--gateway", help="Forward to the gateway instead of a service's endpoint.")
    ] = False,
    to: Annotated[
        str | None,
        typer.Option(metavar="HOST:PORT", help="Forward to any port of a node instead of a service's endpoint."),
    ] = None,
) -> None:
    """Forward a local port to a service over SSH.

    The tunnel listens on 127.0.0.1, and stays open until Ctrl-C.
    """
    with shared.watched_cluster() as cluster:
        opened = cluster.tunnel(service, port=port, dashboard=dashboard, gateway=gateway, to=to, on_notice=_tell)
    with contextlib.suppress(KeyboardInterrupt), opened:
        info = opened.info
        print(json.dumps(info) if shared.as_json else info["url"], flush=True)
        _tell(f"This leads to port {info['remote_port']} of {info['host']}. Ctrl-C closes it.")
        if info["api_key_file"]:
            _tell(f"The model is {info['model']}, and the key is in {info['api_key_file']}.")
        if info["url"].startswith("https:"):
            _tell("A client must check the certificate against the service's name, as curl does with --connect-to.")
        opened.wait()


def _source(line: LogLine) -> str:
    return f"{line['host']} {line['replica']}" + ("" if line["part"] == "engine" else f"/{line['part']}")


def _tell(notice: str) -> None:
    # One write, because several threads call this. They must go on even if standard error is closed.
    with contextlib.suppress(OSError):
        os.write(2, f"{notice}\n".encode(errors="replace"))


def _watch_output(reader_gone: threading.Event) -> None:
    """`| head` must end us even if no further line ever comes."""
    poller = select.poll()
    poller.register(1, select.POLLERR | select.POLLHUP)
    if poller.poll()[0][1] & (select.POLLERR | select.POLLHUP):
        reader_gone.set()
