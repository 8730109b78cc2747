"""See the documentation in modules/assess.py."""

import dataclasses
from typing import Any

from ansible.plugins.action import ActionBase
from ansible.utils.display import Display

from ..module_utils.hardware.machine import read_boot_id
from ..plugin_utils.actions.cluster_action import as_refusal
from ..plugin_utils.actions.vault_tracing import plain
from ..plugin_utils.base import parsers
from ..plugin_utils.base.problems import Problems, Refusal
from ..plugin_utils.metal.docker import docker, serves_nvidia
from ..plugin_utils.metal.plan import ROLES, reboot_reasons
from ..plugin_utils.metal.reboots import Need
from ..plugin_utils.metal.work import Server
from ..plugin_utils.settings.cluster import PREFIX
from ..plugin_utils.settings.machine import MetalSettings


class ActionModule(ActionBase):
    def run(self, tmp: None = None, task_vars: dict[str, Any] | None = None) -> dict[str, Any]:
        super().run(tmp, task_vars)
        variables, problems = task_vars or {}, Problems()
        try:
            with problems.collect(host=variables["inventory_hostname"]):
                result = self._assess(plain(self._task.args), variables)
            problems.raise_any()
        except Refusal as refused:
            return {"failed": True, "msg": str(refused), "bad_input": refused.bad_input}
        return {"changed": False, **result}

    def _assess(self, args: dict[str, Any], task_vars: dict[str, Any]) -> dict[str, Any]:
        role = args.get("role")
        given = {name: value for name, value in (args.get("settings") or {}).items() if value is not None}
        # A reboot is for what the roles before it were asked for, which may have been through their own variables.
        for earlier in ROLES if role == "reboot" else ():
            given = {**plain(task_vars.get(f"{earlier}_work", {}).get("settings", {})), **given}
        settings = self._settings(given, task_vars)
        flashed = bool(settings.nic_firmware) and role in ("nic_firmware", "reboot")
        found: dict[str, Any] = self._execute_module(None, {"role": role, "flashed": flashed}, task_vars=task_vars)
        if found.get("failed"):
            return found
        server = Server(settings, plain(found["state"]), parsers.boolean(args.get("containers", True)))
        if role == "reboot":
            return {"need": self._need(server), "timeout": settings.reboot_timeout}

        work = docker(server) if role == "docker" else ROLES[str(role)](server)
        if "rackrail_plan" not in task_vars:  # The plan has said all this.
            for notice in [*work.notices, *([f"needs a reboot: {work.reboot}."] if work.reboot else [])]:
                Display().warning(f"{task_vars['inventory_hostname']}: {notice}")
        result = {"steps": work.record(), "has_steps": work.has_steps, "settings": given}
        if role == "docker":
            result |= {"nvidia": serves_nvidia(server), "running": server.state["docker"] is not None}
        return result

    def _settings(self, given: dict[str, Any], task_vars: dict[str, Any]) -> MetalSettings:
        names = [PREFIX + field.name for field in dataclasses.fields(MetalSettings)]
        with as_refusal():
            own = {name: plain(self._templar.template(task_vars[name])) for name in names if name in task_vars}
        return parsers.read_settings(
            MetalSettings, own | {PREFIX + name: value for name, value in given.items()}, PREFIX
        )

    def _need(self, server: Server) -> Need:
        return {
            "reasons": reboot_reasons(server, foreseen=self._task.check_mode),
            "allowed": server.settings.reboot,
            # One kernel has one boot id, so this also finds a controller in a container on the node.
            "is_controller": server.state["machine"]["boot_id"] == read_boot_id(),
            "batch": server.settings.reboot_batch,
        }
