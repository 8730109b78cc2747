"""See the documentation in modules/assess.py."""

import dataclasses

from ansible.utils.display import Display

from ..module_utils.base.changes import Params, Result
from ..module_utils.hardware.machine import read_boot_id
from ..plugin_utils.actions.action import Action
from ..plugin_utils.actions.cluster_action import as_refusal
from ..plugin_utils.actions.vault_tracing import plain
from ..plugin_utils.base import parsers
from ..plugin_utils.base.problems import Problems
from ..plugin_utils.metal.docker import docker, serves_nvidia
from ..plugin_utils.metal.plan import ROLES, reboot_reasons
from ..plugin_utils.metal.reboots import Need
from ..plugin_utils.metal.work import Server
from ..plugin_utils.settings.cluster import PREFIX
from ..plugin_utils.settings.machine import MetalSettings


class ActionModule(Action):
    def act(self, args: Params) -> Result:
        problems = Problems()
        with problems.collect(host=self.variables["inventory_hostname"]):
            result = self._assess(plain(args))
        problems.raise_any()
        return result

    def _assess(self, args: Params) -> Result:
        role = args.get("role")
        given = {name: value for name, value in (args.get("settings") or {}).items() if value is not None}
        # The earlier roles may have had their settings from role variables, and the reboot must be judged by those.
        if role == "reboot":
            for earlier in ROLES:
                result = self.variables.get(args.get("earlier_in", "{role}_work").format(role=earlier), {})
                given = {**plain(result.get("settings", {})), **given}
        settings = self._settings(given)
        flashed = bool(settings.nic_firmware) and role in ("nic_firmware", "reboot")
        found = self.run_on_node({"role": role, "flashed": flashed})
        if found.get("failed"):
            return found
        server = Server(settings, plain(found["state"]), parsers.boolean(args.get("containers", True)))
        if role == "reboot":
            return {"need": self._need(server, owed=found["owes_a_reboot"]), "timeout": settings.reboot_timeout}

        work = docker(server) if role == "docker" else ROLES[str(role)](server)
        if "rackrail_plan" not in self.variables:  # Otherwise the plan has shown these warnings.
            for notice in [*work.notices, f"needs a reboot: {work.reboot}."] if work.reboot else work.notices:
                Display().warning(f"{self.variables['inventory_hostname']}: {notice}")
        result = {"steps": work.record(), "has_steps": work.has_steps, "settings": given}
        if role == "docker":
            result |= {"nvidia": serves_nvidia(server), "running": server.state["docker"] is not None}
        return result

    def _settings(self, given: Params) -> MetalSettings:
        names = [PREFIX + field.name for field in dataclasses.fields(MetalSettings)]
        with as_refusal():
            found = {name: self._templar.template(self.variables[name]) for name in names if name in self.variables}
            inherited = plain(found)
        return parsers.read_settings(
            MetalSettings, inherited | {PREFIX + name: value for name, value in given.items()}, PREFIX
        )

    def _need(self, server: Server, *, owed: bool) -> Need:
        reasons = reboot_reasons(server, foreseen=self._task.check_mode)
        return {
            "reasons": [*reasons, *["its running programs were started before the security updates"] * owed],
            "allowed": server.settings.reboot,
            # One kernel has one boot id, so this also finds a controller in a container on the node.
            "is_controller": server.state["machine"]["boot_id"] == read_boot_id(),
            "batch": server.settings.reboot_batch,
        }
