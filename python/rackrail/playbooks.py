"""Running one of the collection's playbooks through ansible-runner."""

import json
import os
import re
import shlex
import tempfile
import threading
from collections.abc import Callable, Mapping, Sequence
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

import ansible_runner

from ansible_collections.rackrail.vllm.plugins.plugin_utils.base import access
from ansible_collections.rackrail.vllm.plugins.plugin_utils.base.problems import did_you_mean
from ansible_collections.rackrail.vllm.plugins.plugin_utils.components.registry import COMPONENTS
from rackrail.ansible_config import ansible_environment
from rackrail.collection import collection_folder
from rackrail.errors import ClusterError, InputError, RackrailError
from rackrail.events import Event, events_in, is_unreachable, without_colour
from rackrail.inventories import parse_failure, vars_failure

_HOST_KEY_CHECKING = "ANSIBLE_HOST_KEY_CHECKING"
_BECOME_PROMPT = r"(?m)^BECOME password.*: $"
_BUILTIN_TAGS = ("all", "always", "never", "tagged", "untagged")
# Ansible quotes the lines before a mistake, which may have a secret.
_QUOTED_SOURCE = re.compile(r"(?m)^(Origin: .*)\n+(?: *\d+(?: .*)?\n)+ *\^.*")


@dataclass
class Run:
    """`results` has the last result of each action, such as rackrail.vllm.plan, `facts` what was set, and
    `proofs` what every deep proof had to say. A later plan no longer has the `rollout_notices`. `announced`
    has the moves and outages of every plan, `behind` what resumed nodes have missed, and `left` what stays on them.
    """

    results: dict[str, dict[str, Any]] = field(default_factory=dict)
    facts: dict[str, object] = field(default_factory=dict)
    proofs: list[str] = field(default_factory=list)
    rollout_notices: list[str] = field(default_factory=list)
    announced: list[str] = field(default_factory=list)
    behind: list[str] = field(default_factory=list)
    left: list[str] = field(default_factory=list)
    changed: dict[str, int] = field(default_factory=dict)
    failures: list[RackrailError] = field(default_factory=list)
    unreachable: set[str] = field(default_factory=set)
    output: list[str] = field(default_factory=list)

    def result(self, action: str) -> dict[str, Any]:
        """The result of one of the collection's actions that runs whenever the play has a host."""
        if f"rackrail.vllm.{action}" not in self.results:
            raise InputError("No host of the group gpu_nodes is in this run. Check the inventory, and any --limit.")
        return self.results[f"rackrail.vllm.{action}"]

    def record(self, event: Mapping[str, Any]) -> None:
        data = event.get("event_data", {})
        if is_unreachable(event):
            self.unreachable.add(data["host"])
        if event["event"] == "runner_on_ok":
            self.results[data["task_action"]] = data["res"]
            self.facts |= data["res"].get("ansible_facts", {})
            if data["task_action"] == "rackrail.vllm.prove":
                self.proofs += data["res"].get("notices", [])
            if data["task_action"].startswith("rackrail.vllm.verify") and "rackrail.vllm.plan" in self.results:
                self.rollout_notices = self.results["rackrail.vllm.plan"]["notices"]
            if data["task_action"] == "rackrail.vllm.plan":
                self.announced += data["res"].get("work", {}).get("outages", [])
            if data["task_action"] == "rackrail.vllm.maintenance":
                self.behind += data["res"].get("behind", [])
            if data["task_action"] == "rackrail.vllm.uninstall":
                self.left += data["res"].get("left", [])
            if data["task_action"] == "rackrail.vllm.rollback":
                self.announced += data["res"]["notices"]
        elif event["event"] == "runner_on_failed" and not data.get("ignore_errors") and data["res"].get("news", True):
            self.failures.append(_failure(data))
        elif event["event"] == "runner_on_unreachable":
            self.output.append(f"[ERROR]: {data['host']} is unreachable: {data['res'].get('msg')}")
        elif event["event"] == "playbook_on_stats":
            self.changed = {host: data["changed"].get(host, 0) for host in sorted(data["ok"])}
        elif event["event"] in ("verbose", "error", "warning"):
            self.output.append(without_colour(event.get("stdout", "")))


def _failure(data: Mapping[str, Any]) -> RackrailError:
    result, task = data["res"], data["task"].rpartition(" : ")[2]
    # A loop's own message only says that an item failed.
    result = next((item for item in result.get("results", ()) if isinstance(item, dict) and item.get("failed")), result)
    message = str(result.get("news") or result.get("msg") or result.get("censored") or "").strip()
    if "sudo" in (reason := access.reason_of(result)) and ("module_stderr" in result or "sudo password" in reason):
        return ClusterError(f"{data['host']}: cannot become root: {reason}.\n  {access.fix_for(reason)}")
    # The planner's refusals and `fail` tasks are about the whole cluster, and already name their hosts.
    if "bad_input" not in result and data["task_action"] != "ansible.builtin.fail":
        detail = str(result.get("stderr") or "").strip()[-1000:]
        message = f"{data['host']}: {task}: {message}" + (f"\n{detail}" if detail and detail not in message else "")
    return InputError(message) if result.get("bad_input") else ClusterError(message)


@dataclass(frozen=True)
class Playbooks:
    """The collection's playbooks, with the inventory, options and variables that every run of them gets."""

    inventory: Sequence[Path]
    options: Sequence[str]
    variables: Mapping[str, Any]
    on_event: Callable[[Event], None] | None
    on_output: Callable[[str], None] | None = None
    become_password: str | None = field(default=None, repr=False)

    def run(self, name: str, /, *more_options: str, limit: str | None = None, **more_variables: Any) -> Run:
        options = [*self.options, *more_options]
        if limit is not None:
            options.append(f"--limit={limit}")
        _refuse_unknown_tags(options)
        # Typed at Ansible's own prompt, so that it is in no file or command line.
        answers = {} if self.become_password is None else {_BECOME_PROMPT: self.become_password}
        asking = ["--ask-become-pass"] if answers else []
        run, sources = Run(), [f"--inventory={source}" for source in self.inventory]

        def handle(event: Mapping[str, Any]) -> bool:
            run.record(event)
            # The prompt has been answered, and would look like a second one.
            said = re.sub(_BECOME_PROMPT, "", without_colour(event.get("stdout", "")))
            if self.on_output and said:
                self.on_output(_QUOTED_SOURCE.sub(r"\1", said))
            for progress in events_in(event):
                # The controller's own tasks run in the first host's name, even if it cannot be reached.
                is_misleading = progress.kind == "ok" and progress.host in run.unreachable
                if self.on_event and not is_misleading:
                    self.on_event(progress)
            return False  # Nothing is written to disk.

        interrupted = threading.Event()
        with tempfile.TemporaryDirectory(prefix="rackrail-") as private:
            # In a file, so that they are in no command line.
            Path(private, "variables.json").write_text(json.dumps({**self.variables, **more_variables}, default=str))
            runner = ansible_runner.interface.init_runner(
                private_data_dir=private,
                project_dir=str(Path.cwd()),
                playbook=f"rackrail.vllm.{name}",
                cmdline=shlex.join([*sources, *options, *asking, "--extra-vars", f"@{private}/variables.json"]),
                envvars=ansible_environment(self.inventory),
                passwords=answers,
                suppress_env_files=True,
                event_handler=handle,
                cancel_callback=interrupted.is_set,
                settings={"pexpect_timeout": 0.2},
                quiet=True,
            )
            if _HOST_KEY_CHECKING not in os.environ:
                # ansible-runner turns it off, over whatever ansible.cfg says.
                del runner.config.env[_HOST_KEY_CHECKING]
            # We wait on a future: once Ctrl-C has interrupted join(), Python believes that the thread has ended.
            running = (pool := ThreadPoolExecutor(1)).submit(runner.run)
            try:
                running.result()
            finally:
                interrupted.set()
                pool.shutdown()
        if run.failures or runner.rc != 0:
            error = _error_of(run, runner.rc, self.inventory, options)
            if isinstance(error, ClusterError):
                error.unreachable = frozenset(run.unreachable)
            raise error
        return run


def _refuse_unknown_tags(options: Sequence[str]) -> None:
    """Ansible would run nothing for a mistyped tag, and end green."""
    given = [option.partition("=") for option in options if option.startswith(("--tags=", "--skip-tags="))]
    if not given:
        return
    files = (file for folder in ("playbooks", "roles") for file in (collection_folder() / folder).rglob("*.yml"))
    lists = (found for file in files for found in re.findall(r"(?m)^ *tags: \[(.+)", file.read_text("utf-8")))
    known = {tag for found in lists for tag in re.findall(r"[\w-]+", found)}
    known |= {tag for component in COMPONENTS for tag in component.tags}
    for option, __, tags in given:
        for tag in map(str.strip, tags.split(",")):
            if tag not in known and tag not in _BUILTIN_TAGS:
                raise InputError(f"{option}: there is no tag {tag!r}. {did_you_mean(tag, known)}")


def _error_of(run: Run, status: int, inventory: Sequence[Path], options: Sequence[str]) -> RackrailError:
    if run.failures:
        return type(run.failures[0])("\n".join(dict.fromkeys(map(str, run.failures))))
    output = "\n".join(run.output)
    if unreadable := vars_failure(output, inventory, options) or parse_failure(output):
        return InputError(unreadable)
    if "no vault secrets found" in output:
        return InputError("Part of the inventory is encrypted.\n  Give its password with --vault-password-file.")
    limit = next((option for option in options if option.startswith("--limit=")), None)
    if limit and "no hosts to target" in output:
        return InputError(f"{limit} leaves no host of the inventory.\n  Give names or groups that the inventory has.")
    output = _QUOTED_SOURCE.sub(r"\1", output)
    message = output[output.find("[ERROR]") :].replace("[ERROR]: ", "") if "[ERROR]" in output else output
    # With no result at all, Ansible has refused the inventory or an option.
    kind = ClusterError if run.results else InputError
    return kind(message.strip()[-3000:] or f"Ansible ended with status {status}.")
