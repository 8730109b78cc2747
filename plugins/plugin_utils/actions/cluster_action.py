"""The bridge from Ansible's variables to the planner's input, for action plugins."""

import contextlib
import dataclasses
import gc
import re
import time
from collections.abc import Collection, Iterable, Iterator, Mapping
from typing import Any

from ansible.errors import AnsibleError
from ansible.inventory.manager import split_host_pattern
from ansible.plugins.loader import lookup_loader
from ansible.template import Templar

from ...module_utils.base.changes import Params, Result
from ...module_utils.discovery import Facts
from ..base import access
from ..base.problems import Problem, Problems, Refusal, refusal
from ..base.vaulted import UNSHOWN
from ..components.registry import COMPONENTS
from ..diagnosis.redaction import without_passwords
from ..inventory_lint.checking import refuse_slips
from ..inventory_lint.places import placed
from ..plan.absence import unreachable
from ..settings.cluster import GROUP, NOT_SETTINGS, Cluster
from ..settings.inventory import HostPatterns, InventoryHost, check_node_count, read_cluster
from ..topology.occasion import Occasion, Purpose
from .action import Action, Variables
from .vault_tracing import Tracer, plain

_SETTING_LIKE = re.compile(r"rackrail[_-]", re.IGNORECASE)
# The usual way to a token. It is the same for every host, and Ansible would compile it again for each.
_FROM_THE_ENVIRONMENT = re.compile(r"""{{ *lookup\((['"])(ansible\.builtin\.)?env\1, *(['"])\w+\3\) *}}""")

# A shorter secret is hidden only where it is quoted, since it could match the message's own words.
_SHORTEST_UNQUOTED = 8


class ClusterAction(Action):
    """An action that runs once, on the controller, with the settings of every node."""

    _requires_connection = False

    def decide(self, cluster: Cluster, args: Params) -> Result:
        raise NotImplementedError

    def act(self, args: Params) -> Result:
        # This is a forked worker: collecting what it inherited would copy all of Ansible's memory, page by page.
        gc.freeze()
        tracer = Tracer(self._loader)
        try:
            # If this is registered, an earlier action has checked the inventory's files.
            if "rackrail_cluster" not in self.variables:
                refuse_slips(self.variables, self._loader)
            with _not_echoing(tracer.texts, even_unquoted=True):
                cluster = self._read_cluster(tracer)
            # The planner's messages name models and folders, which a plan shows too.
            with _not_echoing(tracer.texts, even_unquoted=False):
                result = self.decide(cluster, args)
        except Refusal as refused:
            raise Refusal(*self._placed(refused.problems)) from None
        # Ansible cannot serialise the types that mark a value as from a vault.
        return dict(plain(result)) if tracer.has_marked else result

    def occasion(self, purpose: Purpose | None = None, focus: Collection[str] | None = None) -> Occasion:
        """As the run's last plan had it, unless given."""
        last = Occasion(**plain(self.variables.get("rackrail_plan", {}).get("work", {}).get("occasion", {})))
        focus = last.focus if focus is None else focus
        purpose = purpose or last.purpose
        return dataclasses.replace(last, purpose=purpose, focus=focus, now=int(time.time()), plans=last.plans + 1)

    def discovered(self, cluster: Cluster, occasion: Occasion) -> tuple[dict[str, Facts], Occasion]:
        """A node that was down stays out for the rest of the run. A cluster that no node knows of needs them all."""
        facts, down = {}, dict(occasion.down)
        for host in (host for host in self.variables["ansible_play_hosts_all"] if host in cluster.hosts):
            result = {} if host in down else self.registered(host, "rackrail_facts")
            if "facts" in result:
                facts[host] = result["facts"]
            else:
                down.setdefault(host, access.reason_of(result))
        if down and not any(found["membership"] for found in facts.values()):
            raise unreachable(down)
        return facts, dataclasses.replace(occasion, down=down)

    def matching(self, pattern: str) -> list[str]:
        lookup = lookup_loader.get("ansible.builtin.inventory_hostnames", loader=self._loader, templar=self._templar)
        return list(lookup.run([pattern], variables=self.variables))

    def _placed(self, problems: Iterable[Problem]) -> Iterator[Problem]:
        nodes, of_play = dict.fromkeys(self.variables["groups"].get(GROUP, ())), self._play_settings()
        for problem in problems:
            host = problem.host or next(iter(nodes), "")
            if problem.bad_input and problem.setting and host in nodes:
                yield placed(problem, {**self.variables["hostvars"].raw_get(host), **of_play})
            else:
                yield problem

    def _read_cluster(self, tracer: Tracer) -> Cluster:
        problems, inventory, of_play = Problems(), {}, self._play_settings()
        hosts, values = self.variables["groups"].get(GROUP, []), _Values(self._templar, tracer)
        check_node_count(len(hosts))
        for host in hosts:
            variables, settings, ssh_host, port = self.variables["hostvars"].raw_get(host), {}, host, None
            for name in dict.fromkeys([*_setting_names(variables), *of_play]):
                with problems.collect(name, host), as_refusal():
                    scope = {**self.variables, **variables, **of_play} if name in of_play else variables
                    settings[name] = values.of(name, scope)
            with problems.collect("ansible_host", host), as_refusal():
                ssh_host = str(values.of("ansible_host", variables) or host)
            with problems.collect("ansible_port", host), as_refusal():
                port = str(values.of("ansible_port", variables) or 22)
            folder, file = (plain(variables.get(name)) for name in ("inventory_dir", "inventory_file"))
            inventory[host] = InventoryHost(settings, ssh_host, folder or ".", file, port)
        problems.raise_any()

        def ssh_host_of(host: str) -> str:
            with as_refusal():
                return str(values.of("ansible_host", self.variables["hostvars"].raw_get(host)) or host)

        patterns = HostPatterns(
            split_host_pattern,
            self.matching,
            list(self.variables["groups"]),
            ssh_host_of,
        )
        return read_cluster(inventory, patterns, COMPONENTS)

    def _play_settings(self) -> Variables:
        """A play's own variables outrank the inventory's, but hostvars lacks them."""
        of_host = self.variables["hostvars"].raw_get(self.variables["inventory_hostname"])
        found = {}
        for name in _setting_names(self.variables):
            # Comparing decrypts. A value that cannot be decrypted is reported when it is read.
            with contextlib.suppress(AnsibleError):
                if self.variables[name] != of_host.get(name):
                    found[name] = self.variables[name]
        return found


class _Values:
    """Hosts share their groups' values, so one that has no template in it is worked out once for all."""

    def __init__(self, templar: Templar, tracer: Tracer) -> None:
        self._templar, self._tracer = templar, tracer
        # Each raw value is kept, so that no other can get its id.
        self._seen: dict[int, tuple[Any, bool, Any]] = {}

    def of(self, name: str, scope: Variables) -> Any:
        raw = scope.get(name)
        if id(raw) not in self._seen:
            is_shared = isinstance(raw, str) and _FROM_THE_ENVIRONMENT.fullmatch(raw)
            varies = self._templar.is_template(raw) and not is_shared
            self._seen[id(raw)] = (raw, varies, None if varies else self._templated(name, scope))
        __, varies, constant = self._seen[id(raw)]
        return self._templated(name, scope) if varies else constant

    def _templated(self, name: str, scope: Variables) -> Any:
        return self._tracer.value_of(name, scope.get(name), self._templar.copy_with_new_env(available_variables=scope))


def _setting_names(variables: Mapping[str, Any]) -> list[str]:
    """Misspelt names too, such as `Rackrail-x`, so that they are reported and not ignored."""
    return [name for name in variables if _SETTING_LIKE.match(name) and name not in NOT_SETTINGS]


@contextlib.contextmanager
def _not_echoing(vaulted: Collection[str], *, even_unquoted: bool) -> Iterator[None]:
    """Keep vaulted values out of refusals, since a message about a bad value often quotes it."""

    def screened(message: str) -> str:
        for text in sorted(filter(None, vaulted), key=len, reverse=True):
            message = message.replace(repr(text), UNSHOWN)
            if even_unquoted and len(text) >= _SHORTEST_UNQUOTED:
                message = message.replace(text.strip() or text, UNSHOWN)
        return without_passwords(message)

    try:
        yield
    except Refusal as refused:
        problems = (
            dataclasses.replace(problem, what=screened(problem.what), fix=screened(problem.fix))
            for problem in refused.problems
        )
        raise Refusal(*problems) from None


@contextlib.contextmanager
def as_refusal() -> Iterator[None]:
    try:
        yield
    except AnsibleError as error:
        fix = "Fix the template, or give the vault's password."
        raise refusal(f"Ansible cannot work out this value ({error})", fix) from error
