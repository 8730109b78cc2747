"""One replica of a vLLM service, and what each of its nodes runs."""

from collections.abc import Mapping
from dataclasses import dataclass, replace

from ...module_utils.base.system import digest
from ...module_utils.contracts.release import GENERATE, Probe, ReleaseSpec, Task
from ...module_utils.discovery import Facts
from ..base.argv import Flags, shown_flags, to_argv
from ..base.secrecy import shown
from ..engines.ranks import Layout, NodeRanks, assign_ranks
from ..engines.vllm import kv_transfer
from ..engines.vllm.all2all import uses_mori
from ..engines.vllm.arguments import Arguments
from ..engines.vllm.capabilities import Capabilities
from ..engines.vllm.command import Command
from ..engines.vllm.flags import HYBRID, keeps_statistics
from ..settings.service import Service
from ..settings.verify import checks_of
from ..sizing import mori_heap
from ..sizing.fit import Fit
from ..topology.placement import Placement
from .containers import bind_mount
from .named_files import found_paths, is_visible
from .network_env import ucx_devices
from .node_group import NodeGroup, PortOffset, group_environment, ray_argv
from .release_spec import plain_variables, probe_of, ray_spec, release_spec

# Rackrail deletes what it finds in here, so it is never the folder that the inventory names.
_LOCAL_STORE = "rackrail-weights"


@dataclass(frozen=True, kw_only=True)
class Replica(NodeGroup):
    model_path: str
    # By folder: the model, and the draft model and adapters that come with it.
    models: Mapping[str, Service]
    task: Task
    has_siblings: bool
    engine: Capabilities
    arguments: Arguments
    fit: Fit
    ranks: list[NodeRanks]
    other_pool: kv_transfer.OtherPool | None = None

    @property
    def layout(self) -> Layout:
        return self.fit.verdict.layout

    @property
    def served_name(self) -> str:
        return self.service.served_names(self.name)[0]

    @property
    def is_hybrid(self) -> bool:
        """Whether each node has an API server for its own ranks."""
        return self.arguments.args.get(HYBRID) is True and self.layout.data >= len(self.ranks) > 1

    @property
    def has_early_mori(self) -> bool:
        return uses_mori(self.arguments.all2all) and bool(self.engine.profile and self.engine.profile.has_early_mori)

    @property
    def gid_index(self) -> int | None:
        """The index at which its rails must have their GIDs, if it cannot look for them."""
        return 3 if self.has_early_mori and len(self.ranks) > 1 else None

    @property
    def under_serve(self) -> bool:
        return self.executor == "ray_serve"

    @property
    def model_roots(self) -> list[str]:
        facts = [found for host in self.placement.hosts if (found := self.nodes[host].facts)]
        named = found_paths(self.service, self.models, facts)
        return [self.model_path, *sorted({*self.models, *named} - {self.model_path})]

    @property
    def mounted_paths(self) -> list[str]:
        """The node's files and folders that a container sees, at the same paths."""
        given = list(dict.fromkeys((self.model_path, *self.service.engine.mounts)))
        return [*given, *(path for path in self.model_roots if not is_visible(path, given))]

    @property
    def log_patterns(self) -> list[str]:
        """A backend that has no effect leaves no line in the log."""
        has_effect = self.layout.data > 1 and self.layout.expert
        return self.arguments.log_patterns if has_effect or self.service.verify_log is not None else []

    @property
    def compared_settings(self) -> dict[str, str]:
        """A secret counts by its name alone, since a weak one could be guessed from its digest."""
        service, of_nodes = self.service, self.nodes[self.placement.head].settings.engine_env
        variables = {name: value for name, value in {**service.env, **of_nodes}.items() if value is not None}
        settings = {
            **{name: to_argv({name: value}) for name, value in shown_flags(service.args).items() if value is not None},
            **shown(variables),
            "engine": [service.engine.name, self.engine.version],
            "layout": str(self.layout),
            "executor": self.executor,
            "all2all": self.arguments.all2all,
        }
        return {name: digest(value) for name, value in settings.items()}

    @property
    def vocabulary(self) -> int | None:
        return self.fit.case.shape.vocabulary if self.fit.case.shape else None

    @property
    def first_supervisors_fault(self) -> str | None:
        if not self.service.hang_timeout:
            return None
        if self.under_serve or not keeps_statistics(self.arguments.args):
            return "cannot detect a hang without the engine's statistics"
        return "would miss a frozen engine or replaced weights" if self.has_siblings else None

    def copy_at(self, name: str, placement: Placement) -> "Replica":
        ranks = assign_ranks(placement.hosts, self.layout, placement.gpus_per_node)
        return replace(self, name=name, placement=placement, ranks=ranks)

    def argv(self, host: str) -> list[str] | None:
        command = Command(
            engine=self.engine,
            model_path=self.model_path,
            served_names=self.service.served_names(self.name),
            args=self._args_on(host),
            mentioned=self.service.args,
            layout=self.layout,
            executor=self.executor,
            node_count=len(self.ranks),
            head_address=self.head_address,
            engine_port=self.port(PortOffset.ENGINE),
            master_port=self.port(PortOffset.MASTER),
            data_parallel_port=self.port(PortOffset.DATA_PARALLEL),
            is_hybrid=self.is_hybrid,
        )
        return command.argv(self.ranks[self.placement.hosts.index(host)], str(self.nodes[host].address))

    def _args_on(self, host: str) -> Flags:
        if not (self.role and self.connector):
            return self.arguments.args
        ports = map(self.port, (PortOffset.ENGINE, PortOffset.KV_HANDSHAKE, PortOffset.KV_NOTIFY))
        extra = kv_transfer.moriio_config(str(self.discovery), *ports) if self.connector == "moriio" else {}
        extra |= self.other_pool or {}
        on_cpu = self.nodes[host].gpu_vendor == "cpu"
        return kv_transfer.with_transfer_config(self.arguments.args, self.role, self.connector, extra, on_cpu=on_cpu)

    def environment(self, host: str) -> dict[str, str]:
        node, added = self.nodes[host], dict[str, str | None](HF_HUB_OFFLINE="1")
        if self.connector == "nixl":
            added |= kv_transfer.nixl_variables(node.address, self.port(PortOffset.KV_HANDSHAKE), ucx_devices(node))
        # It is set only above MoRI's default, since a new variable restarts a service.
        if (heap := mori_heap.heap_gib(self.fit.case, self.layout) or 0) > mori_heap.DEFAULT_GIB:
            added[mori_heap.VARIABLE] = f"{heap}G"
        with_mori = uses_mori(self.arguments.all2all)
        return group_environment(self, host, {**added, **self.arguments.env}, with_mori=with_mori)

    def spec(self, host: str, facts: Facts) -> ReleaseSpec:
        given, model = self.service.engine.mounts, facts["models"][self.model_path]
        mounted = self.mounted_paths
        linked = (
            pair for path in self.models if path in mounted for pair in facts["models"][path]["linked_folders"].items()
        )
        mounts = [bind_mount(path) for path in mounted]
        mounts += [bind_mount(to, source=source) for to, source in dict(linked).items() if to not in given]
        ray = ray_spec(self, ray_argv(self, host)) if self.on_ray else None
        if ray and self.under_serve:
            ray["serve_llm"] = True
        store = self.service.local_copy and f"{self.service.local_copy.rstrip('/')}/{_LOCAL_STORE}"
        spec = release_spec(
            self,
            host,
            facts,
            folder=self.model_path,
            mounts=[*mounts, bind_mount(store)] if store else mounts,
            ray=ray,
            memory_fraction=self.fit.case.workload.utilization,
            serve=self.argv(host),
            model={"commit": model["commit"], "fingerprint": model["fingerprint"]},
        )
        return {**spec, "local_copy": store} if store else spec

    def probe(self) -> Probe:
        service, words = self.service, to_argv(self.arguments.args)
        hashed = [self.model_path, service.engine.name, words, plain_variables(service), str(self.layout)]
        probe = probe_of(self, self.served_name, hashed)
        probe["ranks"], probe["checks"] = self.layout.data, checks_of(service.verify, self.task)
        if self.task != GENERATE:
            probe["task"] = self.task
        if service.adapters:
            probe["adapters"] = {name: checks_of(service.verify, self.task, name) for name in service.adapters}
        if self.is_hybrid:
            probe["hybrid"] = True
        if self.under_serve:
            probe["ready_path"] = "/v1/models"
        if self.gid_index is not None:
            probe["gid_index"] = self.gid_index
        return probe
