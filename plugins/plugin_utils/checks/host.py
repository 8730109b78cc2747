"""The host beneath the GPUs: boot arguments, memory, NUMA balancing and the kernel's log."""

from collections.abc import Sequence

from ...module_utils.hardware.kernel_log import Event, is_grave
from ..hardware.baselines import kernel_arguments, single_options
from .subject import Subject
from .verdicts import Verdict, failed, not_applicable, passed, unknown, warned

_TIB = 2**40
# The kernel and the firmware keep some of what is installed.
_USABLE = 0.95
_EVENTS_TOLD = 3


def boot_arguments(node: Subject) -> Verdict:
    given = node.settings.kernel_arguments
    wanted = kernel_arguments(node.machine) if given is None else list(given)
    if not wanted:
        return not_applicable(
            "a virtual machine's kernel arguments do not affect the hardware"
            if node.machine["guest"]
            else "none are required"
        )
    present = single_options(node.machine["kernel_arguments"])
    if missing := [argument for argument in wanted if not single_options([argument]) <= present]:
        fix = "`rackrail deploy` adds rackrail_kernel_arguments, and with rackrail_reboot: true reboots the node."
        return warned(" ".join(wanted), f"no {' '.join(missing)}", fix)
    return passed(" ".join(wanted))


def memory(node: Subject) -> Verdict:
    least, found = node.baseline.memory_tib, node.health["memory_bytes"]
    if node.machine["guest"] or least is None:
        return not_applicable(
            "a virtual machine has only a share of its host's memory" if least else "this GPU has no baseline for it"
        )
    expected = f"at least {least:g} TiB"
    if found is None:
        return unknown(expected, "/proc/meminfo cannot be read", "Check that /proc is mounted.")
    if found < least * _TIB * _USABLE:
        return warned(expected, f"{found / _TIB:.2f} TiB", "Look in the BMC's log for a memory module that has failed.")
    return passed(expected, f"{found / _TIB:.2f} TiB")


def numa_balancing(node: Subject) -> Verdict:
    found = node.health["numa_balancing"]
    if node.settings.numa_balancing:
        return not_applicable("rackrail_numa_balancing leaves it on")
    if found is None:
        return unknown("off", "kernel.numa_balancing cannot be read", "A kernel built without it needs nothing.")
    if found != "0":
        return warned("off", "on", "`rackrail deploy` turns it off. While it moves pages, the GPUs stall.")
    return passed("off")


def kernel_log(node: Subject) -> Verdict:
    expected, events = "no fault of a GPU, a NIC or the bus", node.health["kernel_log"]
    if events is None:
        return unknown(expected, "/dev/kmsg cannot be read", "Run as root, and outside a container.")
    if grave := [event for event in events if is_grave(event)]:
        fix = "Reboot, and have the GPU replaced if it recurs. If it is already fixed, run `dmesg --clear`."
        return failed(expected, _told(grave), fix)
    if events:
        return warned(expected, _told(events), "Read `dmesg -T` around these lines. `dmesg --clear` clears them.")
    return passed(expected, "none")


def _told(events: Sequence[Event]) -> str:
    ordered = sorted(events, key=lambda event: (not is_grave(event), event["age"]))
    told = [f"{event['kind']} ({event['count']}x, last {_ago(event['age'])}): {event['line']}" for event in ordered]
    more = [f"and {len(told) - _EVENTS_TOLD} more kinds"] if len(told) > _EVENTS_TOLD else []
    return "; ".join([*told[:_EVENTS_TOLD], *more])


def _ago(seconds: int) -> str:
    return f"{seconds // 3600} h ago" if seconds >= 7200 else f"{seconds // 60} min ago"
