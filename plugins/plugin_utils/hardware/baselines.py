"""Which GPUs a node has, by their PCI ids, and what a healthy node with those GPUs looks like."""

from collections import Counter
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass, field

from ...module_utils.hardware.machine import Machine
from ...module_utils.hardware.pci import Function
from ..base.tables import table


@dataclass(frozen=True)
class Baseline:
    """A row of data/baselines.yml. A GPU that has none gets the empty one."""

    name: str | None = None
    ids: Sequence[str] = ()
    software: Mapping[str, str] = field(default_factory=dict)
    bundle: str | None = None
    board: int | None = None
    link: Sequence[int] | None = None
    memory_tib: float | None = None
    arguments: Mapping[str, Sequence[str]] = field(default_factory=dict)


def gpu_functions(functions: Sequence[Function]) -> list[Function]:
    """The GPUs that an engine would use, all of one vendor. A processor's graphics count only when alone."""
    data = table("baselines")
    gpus = [gpu for gpu in functions if gpu["kind"] in ("amd", "nvidia") and gpu["id"] not in data["console_graphics"]]
    instincts = [gpu for gpu in gpus if gpu["kind"] == "amd" and gpu["id"] in _names()]
    nvidia = [gpu for gpu in gpus if gpu["kind"] == "nvidia"]
    return instincts or nvidia or [gpu for gpu in gpus if gpu["id"] not in data["built_in_graphics"]] or gpus


def baseline_of(functions: Sequence[Function]) -> Baseline:
    names = _names()
    listed = Counter(names[gpu["id"]] for gpu in gpu_functions(functions) if gpu["id"] in names)
    return named_baseline(listed.most_common(1)[0][0] if listed else None)


def named_baseline(name: str | None) -> Baseline:
    row = table("baselines")["gpus"].get(name)
    return Baseline(name, **row) if row else Baseline()


def gpu_model(functions: Sequence[Function]) -> str | None:
    """A key of the models in data/gpus.yml."""
    name = baseline_of(functions).name
    return name if name in table("gpus")["models"] else None


def kernel_arguments(machine: Machine) -> list[str]:
    """Empty in a guest, since they concern the host's PCI bus and IOMMU."""
    arguments = {} if machine["guest"] else baseline_of(machine["functions"]).arguments
    return [*arguments.get("any", ()), *arguments.get(machine["cpu_vendor"], ())]


def single_options(arguments: Iterable[str]) -> set[str]:
    """pci=realloc=off,bfsort is the same as pci=realloc=off pci=bfsort."""
    parts = (argument.partition("=") for argument in arguments)
    return {f"{name}{sign}{value}" for name, sign, values in parts for value in values.split(",")}


def _names() -> dict[str, str]:
    return {pci_id: name for name, row in table("baselines")["gpus"].items() for pci_id in row["ids"]}
