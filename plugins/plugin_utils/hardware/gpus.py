"""A kind of GPU, from the table or from the node, and whether its driver suits an engine."""

import dataclasses
import re
from dataclasses import dataclass

from ...module_utils.hardware.gpus import Gpu
from ..base.parsers import version_numbers
from ..base.tables import table

GIB = 2**30


@dataclass(frozen=True)
class GpuKind:
    name: str
    vendor: str
    architecture: str | None = None
    memory_gib: float | None = None
    logged: bool = False

    def lacks(self, feature: str) -> bool:
        if feature == "aiter" and self.vendor != "amd":
            return True
        return feature in table("gpus")["lacks"].get(self.architecture, ())


def listed_gpus() -> dict[str, GpuKind]:
    return {
        name: GpuKind(name, row["vendor"], row["architecture"], row["memory_gib"], row.get("logged", False))
        for name, row in table("gpus")["models"].items()
    }


def named_gpu(name: str, memory_gib: float | None = None) -> GpuKind:
    """For a GPU that is not in the table, the vendor is guessed from the name, and only the given memory is known."""
    plain = re.sub(r"^((AMD|INSTINCT|NVIDIA)-)+", "", re.sub(r"[\s_-]+", "-", name.strip().upper()))
    vendor = "cpu" if plain == "CPU" else "amd" if re.search(r"\bMI\d|RADEON", plain) else "nvidia"
    kind = GpuKind(plain, vendor)
    for listed, row in table("gpus")["models"].items():
        if plain in (listed, *row.get("aliases", ())):
            kind = listed_gpus()[listed]
    return dataclasses.replace(kind, memory_gib=memory_gib or kind.memory_gib)


def discovered_gpu(gpus: list[Gpu], stated: GpuKind | None) -> GpuKind:
    """The node's smallest GPU. Discovered values override the stated ones."""
    gpu = min(gpus, key=lambda gpu: gpu["memory_bytes"] or 0)
    if stated is None or stated.vendor != gpu["vendor"]:
        stated = GpuKind(f"{gpu['vendor'].upper()} GPU", gpu["vendor"])
    memory = gpu["memory_bytes"] / GIB if gpu["memory_bytes"] else stated.memory_gib
    architecture = gpu["architecture"] or stated.architecture

    def is_like(kind: GpuKind) -> bool:
        return kind.architecture == architecture and abs((kind.memory_gib or 0) - (memory or 0)) < 1

    # Some models differ only in their clocks or their cooling, which the facts do not show.
    if alike := [stated] if is_like(stated) else list(filter(is_like, listed_gpus().values())):
        return dataclasses.replace(alike[0], name=" or ".join(kind.name for kind in alike), memory_gib=memory)
    return GpuKind(architecture or stated.name, gpu["vendor"], architecture, memory)


def runtime_fault(runtime: str, gpu: GpuKind, driver: str | None) -> tuple[str, str] | None:
    """Why an engine built for `runtime`, such as "ROCm 6.4.1" or "CUDA 12.8", cannot use this GPU, and the fix."""
    family, __, version = runtime.partition(" ")
    wanted, number = "ROCm" if gpu.vendor == "amd" else "CUDA", version_numbers(version)[:2]
    if family != wanted:
        return f"the engine is built for {runtime}, but the GPUs need {wanted}", f"Use an engine built for {wanted}."
    oldest = table("gpus")["oldest_runtime"].get(gpu.architecture)
    if oldest and number < version_numbers(oldest):
        return f"{gpu.name} needs {wanted} {oldest} or later, but the engine has {runtime}", "Use a newer engine."
    if driver is None or not number:
        return None
    if family == "CUDA":
        least = table("gpus")["cuda_drivers"].get(str(number[0]), 0)
        if version_numbers(driver) < (least,):
            what = f"the engine's {runtime} needs driver {least} or later, but the node has {driver}"
            return what, "Update the driver, or use an engine built for an older CUDA."
    elif supported := table("gpus")["amdgpu_modules"].get(".".join(map(str, version_numbers(driver)[:3]))):
        first, last = supported
        if number < version_numbers(first) or (last and number > version_numbers(last)):
            span = f"{first} to {last}" if last else f"{first} and later"
            what = f"amdgpu {driver} supports ROCm {span}, but the engine has {runtime}"
            return what, "Change the driver, or use an engine built for one of those."
    return None
