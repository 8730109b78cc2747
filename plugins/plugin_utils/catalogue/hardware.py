"""A node's GPUs by the catalogue's names, which select a recipe's hardware layers."""

import re
from dataclasses import dataclass

from ..base.problems import did_you_mean, refusal
from ..base.tables import table
from ..hardware.gpus import GpuKind, listed_gpus, named_gpu
from .checkout import Block

_GPUS_PER_NODE = 8
# Data sheets, drivers and PyTorch differ by a few per cent on one GPU's memory.
_SAME_MEMORY = 0.1


@dataclass(frozen=True)
class Hardware:
    """`memory` is that of one GPU, in GB. `gpus` is the number in a node."""

    name: str
    vendor: str
    architecture: str | None
    memory: float | None
    gpus: int

    @property
    def generation(self) -> str:
        return str(table("catalogue")["generations"].get(self.architecture, self.vendor))

    @property
    def exact_keys(self) -> tuple[str, ...]:
        """The catalogue names a workstation after its number of cards."""
        return f"{self.name}_{self.gpus}x", self.name

    @property
    def family_keys(self) -> tuple[str, ...]:
        return self.generation, self.vendor

    @property
    def keys(self) -> tuple[str, ...]:
        """The most specific first."""
        return *self.exact_keys, f"arch:{self.architecture}", *self.family_keys, "default"

    def key_in(self, block: Block) -> str:
        return next((key for key in self.keys if block.fields.get(key) is not None), "")

    def is_ruled_out(self, block: Block) -> bool:
        return block.text(self.key_in(block)) == "unsupported"

    def differs_from(self, gpu: GpuKind) -> bool:
        """What is not known of the GPU does not count against it."""
        if gpu.vendor != self.vendor or gpu.architecture not in (None, self.architecture):
            return True
        return bool(self.memory and gpu.memory_gib and abs(gpu.memory_gib / self.memory - 1) > _SAME_MEMORY)


def named_hardware(given: str, gpus: int | None = None) -> Hardware:
    """From the catalogue's name or ours. A GPU that only we know gets the layers of its generation and its maker."""
    known, gpu = table("catalogue")["hardware"], named_gpu(given)
    name = gpu.name.lower().replace("-", "_")
    if cards := re.fullmatch(r"(\w+)_([1-9])x", name):
        name, gpus = cards[1], gpus or int(cards[2])
    if row := known.get(name):
        vendor = "amd" if row["architecture"].startswith("gfx") else "nvidia"
        return Hardware(name, vendor, row["architecture"], row["memory"], gpus or row.get("gpus", _GPUS_PER_NODE))
    if gpu.vendor == "cpu":
        return Hardware(name, "cpu", None, None, gpus or 1)
    if gpu.architecture is None:
        names = {*listed_gpus(), *(name.upper().replace("_", "-") for name in known)}
        fix = did_you_mean(gpu.name, names, f"Name the GPU that is most like it: {', '.join(sorted(names))}.")
        raise refusal(f"it is not known which of a recipe's hardware layers suit {given!r}", fix)
    return Hardware(name, gpu.vendor, gpu.architecture, gpu.memory_gib, gpus or _GPUS_PER_NODE)
