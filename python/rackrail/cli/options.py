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
        "--inventory", "-i", help="An inventory file or folder. By default, ANSIBLE_INVENTORY or ansible.cfg's."
    ),
]
ExtraVars = Annotated[list[str] | None, typer.Option("--extra-vars", "-e", help="As for ansible-playbook.")]
VaultFile = Annotated[Path | None, typer.Option("--vault-password-file", help="As for ansible-playbook.")]
Limit = Annotated[str | None, typer.Option("--limit", "-l", help="Only the hosts that match this pattern.")]
Offline = Annotated[bool, typer.Option("--offline", help="Connect to no host: settings stand in for facts.")]
RayCluster = Annotated[str | None, typer.Option("--cluster", help="The Ray cluster. Needed if there are several.")]
ReportFile = Annotated[Path | None, typer.Option("--report", help="Also write one HTML page to this file.")]
Force = Annotated[bool, typer.Option("--force", help="Even if a service is then down.")]
Json = Annotated[bool, typer.Option("--json", help="Write only JSON to standard output.")]
User = Annotated[str | None, typer.Option("--user", "-u", help="The login, in place of the inventory's.")]
AskBecomePass = Annotated[bool, typer.Option("--ask-become-pass", "-K", help="Ask for sudo's password.")]
Verbose = Annotated[
    int,
    typer.Option(
        "--verbose", "-v", count=True, metavar="", show_default=False, help="Show Ansible's output. Repeat it for more."
    ),
]
Service = Annotated[str | None, typer.Argument(help="Needed if there are several.")]
InputTokens = Annotated[int | None, typer.Option(min=1, help="By default, 1024 to generate, and 128 otherwise.")]
OutputTokens = Annotated[int | None, typer.Option(min=2, help="By default, 256.")]
Batch = Annotated[int | None, typer.Option(min=1, help="Texts in a request to embed or rerank. By default, 8.")]
LatencyMs = Annotated[float | None, typer.Option(min=0.001, help="For a request's p99, unless the service generates.")]
GatewayKey = Annotated[
    str | None, typer.Option(metavar="NAME", help="Go through the gateway, with the key of this name.")
]
Services = Annotated[list[str] | None, typer.Argument(help="By default, all of the inventory's services.")]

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
            print_stderr("Interrupted. The nodes prove a release that was being started, or put the previous one back.")
            print_stderr("Whatever else is left, the same command completes. Asking the nodes; Ctrl-C skips that.")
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
