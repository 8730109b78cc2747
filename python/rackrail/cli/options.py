"""Options that several verbs share."""

import contextlib
import functools
import getpass
import inspect
import json
import sys
import warnings
from collections.abc import Callable, Iterator
from dataclasses import dataclass
from pathlib import Path
from typing import Annotated, Any, TypeVar

import typer

from rackrail.ansible_config import configured_inventory
from rackrail.cli.progress import HostProgress
from rackrail.cluster import Cluster
from rackrail.errors import InputError, RackrailError
from rackrail.events import Event

Inventory = Annotated[
    list[Path] | None,
    typer.Option(
        "--inventory",
        "-i",
        help="An inventory file or folder. By default, the one in ANSIBLE_INVENTORY or ansible.cfg.",
    ),
]
ExtraVars = Annotated[
    list[str] | None, typer.Option("--extra-vars", "-e", help="Set extra variables, as for ansible-playbook.")
]
VaultFile = Annotated[
    Path | None, typer.Option("--vault-password-file", help="A file with the password of your Ansible vault.")
]
Limit = Annotated[str | None, typer.Option("--limit", "-l", help="Use only the hosts that match this Ansible pattern.")]
Offline = Annotated[
    bool, typer.Option("--offline", help="Do not connect to any host. Take the nodes' facts from the settings.")
]
RayCluster = Annotated[
    str | None, typer.Option("--cluster", help="The Ray cluster to use. Required if there are several Ray clusters.")
]
ReportFile = Annotated[Path | None, typer.Option("--report", help="Also write a one-page HTML report to this file.")]
Force = Annotated[bool, typer.Option("--force", help="Go ahead even if that causes downtime for a service.")]
Json = Annotated[bool, typer.Option("--json", help="Write only JSON to standard output.")]
User = Annotated[str | None, typer.Option("--user", "-u", help="The SSH user. Overrides the inventory's.")]
AskBecomePass = Annotated[bool, typer.Option("--ask-become-pass", "-K", help="Ask for the nodes' sudo password.")]
Verbose = Annotated[
    int,
    typer.Option(
        "--verbose",
        "-v",
        count=True,
        metavar="",
        show_default=False,
        help="Show Ansible's output. Repeat for more detail.",
    ),
]
Service = Annotated[str | None, typer.Argument(help="The service's name. Required if there are several services.")]
InputTokens = Annotated[
    int | None,
    typer.Option(min=1, help="Tokens in each input. By default, 1024 for text generation and 128 otherwise."),
]
OutputTokens = Annotated[int | None, typer.Option(min=2, help="Tokens to generate for each request. By default, 256.")]
Batch = Annotated[int | None, typer.Option(min=1, help="Texts in each embedding or rerank request. By default, 8.")]
LatencyMs = Annotated[
    float | None,
    typer.Option(min=0.001, help="A target for the p99 latency of a whole request. Not for text generation."),
]
GatewayKey = Annotated[
    str | None, typer.Option(metavar="NAME", help="Send requests through the gateway, with the key of this name.")
]
Services = Annotated[
    list[str] | None, typer.Argument(help="The services' names. By default, all services in the inventory.")
]

INTERRUPTED = 130
_Result = TypeVar("_Result")


@dataclass(frozen=True)
class Shared:
    """The options of every verb that works on an inventory. A verb gets them by taking `shared` first."""

    inventory: Inventory = None
    extra_vars: ExtraVars = None
    vault_file: VaultFile = None
    user: User = None
    ask_become_pass: AskBecomePass = False
    verbose: Verbose = 0
    as_json: Json = False

    @functools.cached_property
    def sources(self) -> list[Path]:
        return self.inventory or configured_inventory()

    @functools.cached_property
    def become_password(self) -> str | None:
        """Asked for once, however many playbooks a verb runs."""
        if not self.ask_become_pass:
            return None
        try:
            with warnings.catch_warnings(action="error", category=getpass.GetPassWarning):
                return getpass.getpass("sudo's password on the nodes: ")
        except (EOFError, getpass.GetPassWarning):
            raise InputError("-K needs a terminal. Put ansible_become_password in a vault instead.") from None

    def cluster(self, on_event: Callable[[Event], None] | None = None) -> Cluster:
        options = [f"--extra-vars={variables}" for variables in self.extra_vars or ()]
        if self.vault_file:
            options.append(f"--vault-password-file={self.vault_file}")
        if self.user:
            # Ansible's own --user would lose to an ansible_user in the inventory, with no word of it.
            options.append(f"--extra-vars={json.dumps({'ansible_user': self.user})}")
        return Cluster(
            self.sources,
            ansible_options=[*options, *["-v"] * self.verbose],
            become_password=self.become_password,
            on_event=on_event,
            on_output=print_stderr if self.verbose else None,
        )

    @contextlib.contextmanager
    def watched_cluster(self, *, with_notices: bool = False, is_preview: bool = False) -> Iterator[Cluster]:
        progress = HostProgress(with_notices=with_notices, is_preview=is_preview)
        # The password is asked for before the progress takes the terminal, which Ansible's own output needs too.
        cluster = self.cluster(None if self.verbose else progress.show)
        with contextlib.nullcontext() if self.verbose else progress:
            yield cluster

    @contextlib.contextmanager
    def changing_cluster(self, *, check: bool = False) -> Iterator[Cluster]:
        """Also says what is about to stop, and after Ctrl-C what state each replica is in."""
        if check:
            with self.watched_cluster(is_preview=True) as cluster:
                yield cluster
            return
        # Ctrl-C at the password's prompt has interrupted nothing.
        __ = self.become_password
        try:
            with self.watched_cluster(with_notices=True) as cluster:
                yield cluster
        except KeyboardInterrupt:
            print_stderr(
                "Interrupted. The nodes will verify any release that was starting, or restore the previous one."
            )
            print_stderr("Run the same command again to finish the rest. Reading the nodes' state; Ctrl-C skips that.")
            with contextlib.suppress(KeyboardInterrupt, RackrailError):
                for service in self.cluster().status()["services"].values():
                    for replica in service["replicas"]:
                        state = f"serving release {replica['release']}" if replica["healthy"] else replica["detail"]
                        print_stderr(f"  {replica['name']}: {state}")
            raise typer.Exit(INTERRUPTED) from None

    def show(self, result: _Result, render: Callable[[_Result], None]) -> None:
        (print_json if self.as_json else render)(result)


def with_shared_options(verb: Callable[..., None]) -> Callable[..., None]:
    """Typer reads options from a signature, so a verb's `shared` parameter is spelt out as the fields of Shared."""
    first, *options = inspect.signature(verb).parameters.values()
    if first.annotation is not Shared:
        return verb
    fields = inspect.signature(Shared).parameters.values()

    @functools.wraps(verb)
    def command(**given: Any) -> None:
        verb(Shared(*(given.pop(field.name) for field in fields)), **given)

    command.__signature__ = inspect.Signature([*options, *fields])  # type: ignore[attr-defined]
    return command


def print_stderr(text: str) -> None:
    print(text, file=sys.stderr, flush=True)


def print_json(result: object) -> None:
    print(json.dumps(result, indent=2))
