"""vLLM's faster loaders. Each needs a package of its own, which vLLM misses only once it loads the weights."""

from ....module_utils.engine.builds import Report
from ....module_utils.engine.introspect import LOADER_PACKAGES
from ...base.argv import Flags
from ...base.problems import refusal
from ...hardware.gpus import GpuKind
from .capabilities import Capabilities

_SETTING = "args.load-format"
_VENDORS = {"fastsafetensors": ("amd", "nvidia"), "instanttensor": ("nvidia",)}


def is_unchecked(args: Flags, report: Report) -> bool:
    """An engine that an earlier release of Rackrail has asked must be asked again."""
    return _loader_of(args) in LOADER_PACKAGES and "lacks_loaders" not in report


def _loader_of(args: Flags) -> str:
    return str(args.get("load-format")).lower().removesuffix("_sharded")


def require_usable(args: Flags, engine: Capabilities, gpu: GpuKind | None) -> None:
    loader = _loader_of(args)
    if gpu and gpu.vendor not in _VENDORS.get(loader, (gpu.vendor,)):
        raise refusal(f"{loader} does not load to {gpu.name}", "Use runai_streamer, or leave it out.", _SETTING)
    if engine.report and loader in engine.report.get("lacks_loaders", ()):
        package = LOADER_PACKAGES[loader].replace("_", "-")
        fix = "Use an image that has it, or add it to the venv's `packages`."
        raise refusal(f"the engine does not have the package {package}", fix, _SETTING)
