"""The API: one method for each verb."""

import contextlib
import json
import os
import tempfile
import threading
import time
from collections.abc import Callable, Generator, Iterator, Mapping, Sequence
from datetime import date, datetime
from functools import partial
from pathlib import Path
from typing import Any, cast

from ansible_collections.rackrail.vllm.plugins.module_utils.contracts.proof import Terms
from ansible_collections.rackrail.vllm.plugins.module_utils.service.proofs import Described
from ansible_collections.rackrail.vllm.plugins.plugin_utils.contracts.status import (
    ServiceStatus,
    Unneeded,
)
from rackrail.arguments import StrPath, bundle_file, burning, checking, forced, literal, only_these
from rackrail.chat import stream_answer
from rackrail.choosing import chosen_service, through_gateway
from rackrail.doctor.examination import diagnose_cluster, diagnose_failure
from rackrail.errors import ClusterError, InputError, RackrailError
from rackrail.events import Event
from rackrail.jobs.heads import find_head
from rackrail.jobs.ray_jobs import RayJobs
from rackrail.journal import LogLine
from rackrail.logs import merged_logs
from rackrail.outcomes import app_notices, endpoint_of, endpoints_in_run, history_of, plan_of, pruned_of, public_plan
from rackrail.playbooks import Playbooks
from rackrail.results import (
    Diagnosis,
    Endpoint,
    Export,
    FabricReport,
    Gathered,
    History,
    Outcome,
    Plan,
    Pruned,
    Report,
    Status,
    Usage,
)
from rackrail.ssh.logins import Access, read_access
from rackrail.tune.stage import Stage
from rackrail.tunnel import Tunnel
from rackrail.tunnel_targets import find_target


class Cluster:
    """The nodes and services of an inventory.

    Methods raise InputError when the inventory is wrong, and ClusterError when the nodes or the model are.
    """

    def __init__(
        self,
        inventory: StrPath | Sequence[StrPath],
        *,
        variables: Mapping[str, Any] | None = None,
        ansible_options: Sequence[str] = (),
        become_password: str | None = None,
        on_event: Callable[[Event], None] | None = None,
        on_output: Callable[[str], None] | None = None,
    ) -> None:
        """`variables` override the inventory's, and `ansible_options` go to ansible-playbook as they are.

        `on_output` is given what Ansible itself prints.
        """
        sources = [inventory] if isinstance(inventory, (str, os.PathLike)) else inventory
        for source in sources:
            if not Path(source).exists():
                raise InputError(f"There is no inventory at {source}. `rackrail init -i {source}` makes one.")
        paths = [Path(source).absolute() for source in sources]
        self._playbooks = Playbooks(
            paths, list(ansible_options), dict(variables or {}), on_event, on_output, become_password
        )

    def plan(
        self, *services: str, offline: bool = False, limit: str | None = None, bundle: StrPath | None = None
    ) -> Plan:
        """What a deployment of the services named, or of all, would do. It changes nothing.

        Offline, or from `check`'s bundle, it connects to no host.
        """
        if bundle and limit:
            raise InputError("A plan from a bundle is for all of the inventory's hosts. Leave out --limit.")
        only = only_these(services, "plan_only")
        if not (offline or bundle):
            return plan_of(self._playbooks.run("plan", limit=limit, rackrail_offline=False, **only))
        with tempfile.TemporaryDirectory(prefix="rackrail-") as folder:
            dest = Path(folder, "plan.json")
            run = self._playbooks.run(
                "offline_plan", limit=limit, plan_dest=dest, **only, **bundle_file("plan", bundle)
            )
            run.result("plan")
            return public_plan(json.loads(dest.read_text()))

    def deploy(
        self,
        *services: str,
        check: bool = False,
        limit: str | None = None,
        tags: Sequence[str] = (),
        force: bool = False,
    ) -> Outcome:
        """Run site.yml, for the services named or for all. Its ClusterError carries the doctor's `diagnosis`.

        Without `force`, it refuses to stop the last serving replica of a service that has several.
        """
        options = checking(check)
        if listed := ",".join(tags):
            options.append(f"--tags={listed}")
        began = time.monotonic()
        try:
            run = self._playbooks.run(
                "site", *options, limit=limit, **only_these(services, "plan_only"), **forced(force)
            )
        except ClusterError as error:
            with contextlib.suppress(RackrailError):
                error.diagnosis = diagnose_failure(error, began, self.access(limit), partial(self._packet_tests, limit))
            raise
        plan = plan_of(run)
        notices = [*dict.fromkeys([*run.rollout_notices, *plan["notices"]]), *run.proofs]
        for action in ("check", "fabric"):
            notices += run.results.get(f"rackrail.vllm.{action}", {}).get("notices", [])
        if not check:
            notices += app_notices(plan, run)
        endpoints = endpoints_in_run(plan) if "rackrail.vllm.verify_endpoints" in run.results else {}
        return {"changed": run.changed, "services": endpoints, "notices": notices}

    def check(
        self,
        *,
        limit: str | None = None,
        bundle: StrPath | None = None,
        burn: bool = False,
        burn_seconds: int | None = None,
    ) -> Report:
        """Judge the nodes' health, and change nothing. A node that fails or is down is reported, and raises nothing.

        `bundle` is a file for the nodes' redacted facts. `burn` also loads the idle GPUs.
        """
        asked = bundle_file("check", bundle) | burning(burn, burn_seconds)
        run = self._playbooks.run("check", limit=limit, check_fail=False, **asked)
        return cast("Report", run.result("check")["report"])

    def check_fabric(
        self,
        *,
        depth: str | None = None,
        mesh: bool = False,
        beside_engines: bool = False,
        limit: str | None = None,
        bundle: StrPath | None = None,
        burn: bool = False,
        burn_seconds: int | None = None,
    ) -> Report:
        """`check`, and the fabric's tests. These need a plan, and raise ClusterError if none can be made."""
        asked = {"depth": depth, "mesh": mesh, "beside_engines": beside_engines}
        settings = {f"rackrail_fabric_{name}": value for name, value in asked.items() if value} | burning(
            burn, burn_seconds
        )
        run = self._playbooks.run(
            "check", limit=limit, check_fail=False, check_fabric=True, **settings, **bundle_file("check", bundle)
        )
        health, fabric = (run.result(name)["report"] for name in ("check", "fabric"))
        return cast("Report", {**health, "ok": health["ok"] and fabric["ok"], "fabric": fabric})

    def status(self) -> Status:
        """Ask every service one known prompt. A node that is down makes its services unhealthy, and raises nothing."""
        run = self._playbooks.run("status")
        run.result("settings")  # It raises if the run had no host.
        return cast("Status", run.facts["survey"])

    def usage(self, *, since: date | None = None, until: date | None = None) -> Usage:
        """The gateway's usage on those days, in UTC. A host that is down is `missing`, and raises nothing."""
        if since and until and since > until:
            raise InputError(f"The first day, {since}, is after the last, {until}.")
        run = self._playbooks.run("usage", **literal("usage", {"since": since, "until": until}))
        run.result("settings")
        return cast("Usage", run.facts["usage"])

    def doctor(self, *, since: str = "-24h", bundle: StrPath | None = None, limit: str | None = None) -> Diagnosis:
        """The likely causes of a failure, from every node's logs `since` a time as journalctl takes it."""
        test_fabric = partial(self._packet_tests, limit)
        return diagnose_cluster(self.access(limit), test_fabric, since, Path(bundle) if bundle else None)

    def endpoint(self, service: str | None = None) -> Endpoint:
        """An answering service's URL, model name and key file. With one service, its name can be left out."""
        return endpoint_of(self.answering(service)[1])

    def chat_endpoint(self, service: str | None = None, *, gateway_key: str | None = None) -> Endpoint:
        """`endpoint`, of a service that generates text. With one such service, its name can be left out.

        With the name of a `gateway_key` it is the gateway's, and `service` is any model or alias of that key's.
        """
        if gateway_key is not None:
            return through_gateway(self.status(), gateway_key, service)
        return endpoint_of(self.answering(service, to_chat=True)[1])

    def answering(
        self, service: str | None = None, *, whole: bool = False, to_chat: bool = False
    ) -> tuple[str, ServiceStatus]:
        """Internal. A service's name and status, if one of its replicas answers, or with `whole` all of them."""
        service, found = chosen_service(self.status(), service, to_chat=to_chat)
        if not (all if whole else any)(replica["healthy"] for replica in found["replicas"]):
            is_away = any(node["state"] == "unreachable" for one in found["replicas"] for node in one["nodes"])
            fix = "Check that its nodes are up and reachable by SSH." if is_away else "`rackrail deploy` starts it."
            raise ClusterError(f"{service} does not answer: {found['detail']}. {fix}")
        return service, found

    def described(self, service: str, status: ServiceStatus) -> tuple[Terms | None, str | None, list[Described]]:
        """Internal. The inventory's `proof` for a service and its file of questions, and each replica's release."""
        heads = [
            {"name": one["name"], "head": one["hosts"][0], "release": one["release"]} for one in status["replicas"]
        ]
        run = self._playbooks.run("describe", describe_replicas=heads)
        wanted = run.result("settings")["services"].get(service, {})
        return wanted.get("proof"), wanted.get("questions"), run.result("prove")["results"]

    def stage(self, service: str | None = None) -> Stage:
        """Internal. The service on which `run_tune` runs its trials."""
        return Stage(self._playbooks, *chosen_service(self.status(), service))

    def access(self, limit: str | None = None) -> Access:
        """Internal. How Ansible would log in to each node, for the verbs that use SSH directly."""
        return read_access(self._playbooks, limit)

    def chat(
        self, prompt: str, *, service: str | None = None, max_tokens: int | None = None, gateway_key: str | None = None
    ) -> Iterator[str]:
        """Stream the answer to one question. This machine must be able to reach the endpoint."""
        endpoint = self.chat_endpoint(service, gateway_key=gateway_key)
        return stream_answer(endpoint, [{"role": "user", "content": prompt}], max_tokens)

    def logs(
        self,
        *services: str,
        follow: bool = False,
        lines: int = 100,
        limit: str | None = None,
        on_notice: Callable[[str], None] | None = None,
        stop: threading.Event | None = None,
    ) -> Generator[LogLine, None, None]:
        """The last `lines` of all nodes in time order, and with `follow` each new one, until closed or `stop` is set.

        A node that is down raises ClusterError after the others' lines. With `follow`, `on_notice` is told instead.
        """
        return merged_logs(self.access(limit), services, follow=follow, lines=lines, on_notice=on_notice, stop=stop)

    def tunnel(
        self,
        service: str | None = None,
        *,
        port: int | None = None,
        dashboard: bool = False,
        gateway: bool = False,
        to: str | None = None,
        on_notice: Callable[[str], None] | None = None,
    ) -> Tunnel:
        """Bring a service, its Ray dashboard, the gateway or `to` (HOST:PORT) to 127.0.0.1, for a `with` block."""
        target = find_target(self._playbooks, service, dashboard=dashboard, gateway=gateway, to=to)
        return Tunnel(target, port, on_notice)

    def jobs(self, ray_cluster: str | None = None) -> RayJobs:
        """A Ray cluster's jobs, over SSH. Use it in a `with` block. With one cluster, its name can be left out."""
        return RayJobs(find_head(self._playbooks, ray_cluster))

    def export(
        self,
        folder: StrPath,
        *services: str,
        format: str = "scripts",
        offline: bool = False,
        force: bool = False,
        rdma_resource: str | None = None,
        max_replicas: int | None = None,
        target_qps: float | None = None,
    ) -> Export:
        """Write the named services, or all, as `scripts`, `kubernetes`, `skypilot`, `monitoring` or `litellm`."""
        options: dict[str, object] = {"format": format, "force": force, "rdma_resource": rdma_resource}
        options |= {"folder": Path(folder).absolute(), "max_replicas": max_replicas, "target_qps": target_qps}
        run = self._playbooks.run(
            "export", rackrail_offline=offline, **only_these(services), **literal("export", options)
        )
        result = run.result("export")
        return {"files": result["files"], "notices": [*plan_of(run)["notices"], *result["notices"]]}

    def gather(self, folder: StrPath, *, on: str | None = None, kernel: str | None = None) -> Gathered:
        """Fill a depot on this machine, or on the host `on`, which needs the nodes' system. No node is contacted."""
        if on and not Path(folder).is_absolute():
            raise InputError(f"The folder is made on {on}. Give its absolute path there.")
        path = str(Path(folder).absolute())
        run = self._playbooks.run("gather", **literal("gather", {"folder": path, "on": on, "kernel": kernel}))
        if not (wanted := run.results.get("rackrail.vllm.depot_contents")):
            raise InputError(f"The inventory has no host {on}. Add it outside gpu_nodes, or gather on this machine.")
        models = [model["id"] for model in wanted["models"]]
        return {"folder": path, "images": wanted["images"], "models": models, "notices": wanted["notices"]}

    def rollback(self, service: str | None = None, *, limit: str | None = None, force: bool = False) -> Outcome:
        """Take a service's latest change back, one replica at a time. With one service, its name can be left out."""
        only = only_these([] if service is None else [service])
        run = self._playbooks.run("rollback", limit=limit, **only, **forced(force))
        return {"changed": run.changed, "services": {}, "notices": run.result("rollback")["notices"]}

    def drain(self, *hosts: str, force: bool = False) -> Outcome:
        """Take nodes out of service, once their replicas have finished their requests.

        Without `force`, that is refused if a service would have no replica left.
        """
        return self._change("drain", hosts, drain_force=force)

    def resume(self, *hosts: str) -> Outcome:
        """Put nodes back into service, and wait until their replicas answer correctly."""
        run = self._playbooks.run("resume", **only_these(hosts))
        run.result("settings")
        notices = [
            f"{subject} has missed a change, and takes no requests until `rackrail deploy` has brought it up to date."
            for subject in dict.fromkeys(run.behind)
        ]
        return {"changed": run.changed, "services": {}, "notices": notices}

    def repair(self, *hosts: str, check: bool = False) -> Outcome:
        """Move replicas off dead or unfit nodes and off these `hosts`, and bring returning nodes up to date.

        It restarts no replica that serves elsewhere. A replica for which there is no room raises ClusterError.
        """
        run = self._playbooks.run("repair", *checking(check), **only_these(hosts))
        notices = [f"{host} is healthy again, and back in service." for host in run.result("repair")["mended"]]
        return {"changed": run.changed, "services": {}, "notices": [*notices, *dict.fromkeys(run.announced)]}

    def upgrade(
        self,
        *,
        reboot: bool = False,
        updates: bool = True,
        check: bool = False,
        limit: str | None = None,
        force: bool = False,
    ) -> Outcome:
        """Take the nodes through the inventory's drivers and firmware and the security `updates`, replica by replica.

        It raises ClusterError at the first failure, and goes on from there when it is called again.
        """
        allowed = {"rackrail_reboot": True} if reboot else {}
        run = self._playbooks.run(
            "upgrade", *checking(check), limit=limit, upgrade_updates=updates, **allowed, **forced(force)
        )
        return {"changed": run.changed, "services": {}, "notices": run.result("upgrade")["notices"]}

    def restart(self, *services: str, limit: str | None = None, force: bool = False) -> Outcome:
        """Restart the services named, or all of the inventory's, one replica at a time."""
        run = self._playbooks.run("restart", limit=limit, **only_these(services), **forced(force))
        run.result("settings")
        return {"changed": run.changed, "services": {}, "notices": run.announced}

    def history(self, *names: str, since: datetime | None = None) -> History:
        """The events of these services, replicas or hosts, or all. A host that is down is `missing`."""
        run = self._playbooks.run("history", history_since=since.timestamp() if since else 0)
        return history_of(run, names)

    def prune(self, *folders: str, remove: bool = False, only: Sequence[Unneeded] | None = None) -> Pruned:
        """List what Rackrail has fetched and no kept release needs, and with `remove` delete it, or `only` those items.

        A model on storage that another cluster may use goes only if it is in `folders`.
        """
        named = [{"__ansible_unsafe": folder} for folder in folders]
        chosen: dict[str, Any] = (
            {} if only is None else {"prune_only": [{"__ansible_unsafe": item["id"]} for item in only]}
        )
        run = self._playbooks.run("prune", prune_remove=remove, prune_folders=named, **chosen)
        return pruned_of(run, removed=remove)

    def uninstall(self, *, models: bool = False, drivers: bool = False, limit: str | None = None) -> Outcome:
        """Take Rackrail off the nodes. The `models` and `drivers` that it brought stay by default."""
        run = self._playbooks.run("uninstall", limit=limit, uninstall_models=models, uninstall_drivers=drivers)
        run.result("settings")
        return {"changed": run.changed, "services": {}, "notices": list(dict.fromkeys(run.left))}

    def stop(self, *services: str) -> Outcome:
        """Stop the services named, or all of the inventory's, until the next deployment. Their requests finish."""
        return self._change("stop", services)

    def remove(self, *services: str) -> Outcome:
        """Take the services named, or all of the inventory's, off the nodes. Models and engines stay."""
        return self._change("remove", services)

    def _packet_tests(self, limit: str | None) -> FabricReport:
        return self.check_fabric(depth="packets", limit=limit)["fabric"]

    def _change(self, playbook: str, names: Sequence[str], **variables: Any) -> Outcome:
        run = self._playbooks.run(playbook, **only_these(names), **variables)
        run.result("settings")
        return {"changed": run.changed, "services": {}, "notices": []}
