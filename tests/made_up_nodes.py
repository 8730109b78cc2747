"""Made-up nodes that take a rollout's real steps. They decide nothing: each step only changes their facts."""

import copy
from pathlib import Path

from ansible_collections.rackrail.vllm.plugins.module_utils.base.names import pool_of
from ansible_collections.rackrail.vllm.plugins.module_utils.base.system import digest
from ansible_collections.rackrail.vllm.plugins.module_utils.contracts import roster
from ansible_collections.rackrail.vllm.plugins.module_utils.engine import screening
from ansible_collections.rackrail.vllm.plugins.module_utils.network import rails
from ansible_collections.rackrail.vllm.plugins.module_utils.service import releases
from ansible_collections.rackrail.vllm.plugins.module_utils.supervision import bundle
from ansible_collections.rackrail.vllm.plugins.plugin_utils.rollout import steps
from ansible_collections.rackrail.vllm.plugins.plugin_utils.serving.release_spec import release_secrets


class Nodes:
    def __init__(self, facts, credentials):
        self.facts, self.credentials = facts, credentials
        # By the machine's real name, the replica and the release, since an inventory may call a machine otherwise.
        self.specs, self.records, self.secrets = {}, {}, {}
        self.proved, self.other_keys = set(), {}
        # By host, its facts before its rails were last set.
        self.rails_before = {}
        # The settings, from which the role takes the secrets that no plan has.
        self.cluster = None

    def take(self, rollout, verdicts=()):
        """Return the message with which the run ends, if any. A refusal that --force overrules is overruled.

        `verdicts` are for the steps that can fail, in turn: "pass", "failure" or "silence". The rest pass.
        """
        verdicts = iter(verdicts)
        for step in rollout:
            if hasattr(step, "on_failure") and (verdict := next(verdicts, "pass")) != "pass":
                return self.take(getattr(step, f"on_{verdict}"), verdicts)
            if isinstance(step, steps.Report):
                return step.outcome
            if isinstance(step, (steps.Refuse, steps.Block)) and not step.is_forcible:
                return step.message
            for host in step.hosts:
                self._take(copy.deepcopy(step), host, self.facts[host])
        return None

    def _take(self, step, host, facts):
        name, machine = step.subject, facts["hostname"]
        match step:
            case steps.InstallWatchdog():
                facts["watchdog_is_current"] = True
            case steps.ShareSecret(is_api_key=True):
                self._door(host, name)["key"] = self.credentials[step.copy] = digest("key")
            case steps.ShareSecret():
                self._state(host, name)["secrets"][Path(step.path).name] = self.credentials[step.copy] = digest("token")
            case steps.ConfigureDoor():
                runs_here = host in dict(step.door["hosts"])
                self._door(host, name).update(door=step.door, runs_here=runs_here, is_open=runs_here, is_current=True)
                if step.secrets != "kept":
                    secrets = self.cluster.door_secrets[name]
                    self._door(host, name).update(secrets=digest(secrets), other_keys=digest(secrets["keys"]))
                    self.other_keys[machine, name] = secrets["keys"]
                    self._lift(facts, roster.door_subject(name))
            case steps.RemoveDoor():
                del facts["doors"][name]
            case steps.Stage():
                facts["files"][str(releases.UNIT_FILE)] = releases.UNIT_TEXT
                self.specs[machine, name, step.release] = spec = step.specs[host]
                service, settings = self.cluster.services[pool_of(name)], self.cluster.hosts[host]
                secrets = release_secrets(screening.hidden_names(spec), service, settings.engine_env, settings.ray_args)
                self.secrets[machine, name, step.release] = secrets
                state = self._state(host, name)
                state["highest_release"] = max(state["highest_release"], step.release)
            case steps.RecordFiles():
                self.records[machine, name, step.release] = step.records[host]
            case steps.HandOver():
                for replica, update in step.updates[host].items():
                    facts["services"][replica]["update"] = update
            case steps.Halt():
                self._halt(host, name)
            case steps.Withdraw(state="halted"):
                for replica in step.replicas[host]:
                    self._halt(host, replica)
            case steps.Withdraw(state="stopped"):
                for replica in step.replicas[host]:
                    self._halt(host, replica)
                    facts["services"][replica]["proven"]["stopped"] = True
            case steps.Withdraw(state="left"):
                for replica in step.replicas[host]:
                    del facts["services"][replica]
            case steps.Leave():
                del facts["services"][name]
            case steps.Start():
                self._start(host, name, step.release)
            case steps.WriteBrief() if step.brief:
                self.proved.add((machine, name, step.release))
            case steps.Accept():
                state = facts["services"][name]
                state["proven"] = releases.accepted(state["proven"], step.release, step.probe)
                state["engine"]["enabled"], state["supervisor"]["phase"] = True, "serving"
                self._lift(facts, name)
                is_stored = (machine, name, step.release) in self.proved
                state["proof"] = f"{name}/{step.release}/proof.json" if is_stored else None
            case steps.SetRails():
                self.rails_before[host] = copy.deepcopy({key: facts[key] for key in ("rail_files", "network")})
                self.set_rails(host, step.rails[host])
            case steps.UndoRails():
                facts.update(self.rails_before[host])
        if name in facts["services"]:
            self._read(host, name)
        self._read_editions(facts)

    def _lift(self, facts, subject):
        facts["roster"]["behind"] = [other for other in facts["roster"]["behind"] if other != subject]

    def _read_editions(self, facts):
        doors, state = {}, facts["roster"]
        for name, held in facts["doors"].items():
            others = self.other_keys.get((facts["hostname"], name), [])
            held["each_key"] = [*filter(None, [held["key"]]), *map(digest, others)]
            if held.get("runs_here"):
                face = {"keyed": held["door"]["keyed"], "tls": held["door"]["tls"]}
                doors[name] = [roster.door_edition(first, held["other_keys"], **face) for first in (held["key"], None)]
        proven = {name: one["proven"] for name, one in facts["services"].items() if one["proven"]}
        replicas = {name: roster.replica_edition(one["probe"]) for name, one in proven.items()}
        state["editions"].update(doors=doors, replicas=replicas)
        self.fence(facts, state["heard"], state["behind"])

    def settings_on(self, host, public):
        machine, states = self.facts[host]["hostname"], self.facts[host]["services"]
        names = [entry.split()[1] for entry in public]
        specs = {name: self.specs.get((machine, name, state["release"])) for name, state in states.items()}
        return {name: screening.reported_settings(spec, names) if spec else {} for name, spec in specs.items()}

    def fence(self, facts, heard, behind):
        state = facts["roster"]
        state.update(heard=heard, behind=[one for one in behind if one in roster.subjects_of(state["editions"])])
        for name, replica in facts["services"].items():
            replica["is_behind"] = name in state["behind"]

    def set_rails(self, host, wanted):
        facts = self.facts[host]
        facts["rail_files"]["files"] = rails.files_for(facts["rail_files"]["manager"], wanted)
        for rail in wanted:
            facts["network"]["links"][rail["interface"]].update(
                up=True, addresses=[rail["address"]], mtu=rail["mtu"], gateway=rail.get("gateway")
            )

    def _door(self, host, name):
        empty = {"key": None, "secrets": None, "has_router": True, "certificate": "", "other_keys": digest([])}
        return self.facts[host]["doors"].setdefault(name, empty)

    def _state(self, host, name):
        state = dict.fromkeys(releases.ServiceState.__annotations__)
        state |= {"highest_release": 0, "hidden": [], "secrets": {}, "supervisor_revision": bundle.REVISION}
        return self.facts[host]["services"].setdefault(name, state | {"engine": {"active": False, "enabled": False}})

    def _halt(self, host, name):
        self.facts[host]["services"][name].update(engine={"active": False, "enabled": False}, supervisor=None)

    def _start(self, host, name, number):
        services, machine = self.facts[host]["services"], self.facts[host]["hostname"]
        running = [state for other, state in services.items() if other != name and state["engine"]["active"]]
        specs = [self.specs[machine, name, number], *(state["spec"] for state in running)]
        for gpu in specs[0]["gpus"]:
            shares = [(spec["gpu_memory"] or {"share": 1})["share"] for spec in specs if gpu in spec["gpus"]]
            assert sum(shares) <= 1, f"{name} starts on a GPU of {host} in use"
        state = services[name]
        assert state["release"] == number or not state["engine"]["active"], f"another release of {name} runs"
        if not state["engine"]["active"]:
            state.update(supervisor={"phase": "starting", "maintenance": []}, supervisor_revision=bundle.REVISION)
        state["release"], state["engine"]["active"] = number, True

    def _read(self, host, name):
        """What discovery would now report of the release folders."""
        state, machine = self.facts[host]["services"][name], self.facts[host]["hostname"]
        back = releases.way_back(state["proven"], state["release"])
        for prefix, number in (("", state["release"]), ("previous_", back and back["release"])):
            spec, recorded = (kept.get((machine, name, number)) for kept in (self.specs, self.records))
            state[f"{prefix}spec"] = spec and screening.outline(spec, self.secrets[machine, name, number])
            state[f"{prefix}files"] = spec and {"recorded": recorded, "written_at": 100, "started_at": None}
        if state["release"]:
            state["hidden"] = screening.hidden_names(self.specs[machine, name, state["release"]])
