"""The GPUs of either vendor: that all are there, driven, whole and free."""

from ...module_utils.hardware.gpu_health import NOTABLE_FRACTION, is_in_use
from ..base.problems import listing
from .subject import Subject
from .verdicts import Verdict, by_value, failed, not_applicable, passed, unknown, warned

_GIB = 2**30
# vLLM asks for nine tenths of a GPU by default.
_BLOCKING_FRACTION = 0.1
_HGX_BOARD = 8
_FIND_IT = "Power-cycle the node, and look in `dmesg` and the BMC's log for the GPU that is missing."


def silent(node: Subject, expected: str) -> Verdict:
    return unknown(expected, f"the {node.driver} driver does not report it for every GPU", "See the check gpu_driver.")


def count(node: Subject) -> Verdict:
    stated, found = node.settings.gpu_count, len(node.gpus)
    if stated:
        # As in the plan, the setting counts what the runtime offers, such as partitions.
        found = len(node.offered) or found
        fix = f"{_FIND_IT} Or correct rackrail_gpu_count."
        return passed(str(stated)) if found == stated else failed(str(stated), str(found), fix)
    if not found and node.offered:
        return unknown(
            "every GPU on the bus", "a driver offers GPUs that sysfs does not show", "Run outside a container."
        )
    if not found:
        verdict = failed if node.services or node.settings.gpu_model else warned
        return verdict("at least 1", "0", f"{_FIND_IT} For a node without GPUs, set rackrail_gpu_model: cpu.")
    board = node.baseline.board or (_HGX_BOARD if node.nvswitches else None)
    fix = f"{_FIND_IT} If it is meant to have {found}, set rackrail_gpu_count."
    if board and found >= board:
        return passed(str(board), str(found))
    if board and not node.machine["guest"]:
        return failed(str(board), str(found), fix)
    if board and found not in (1, 2, 4):
        return warned(f"1, 2, 4 or {board}, as clouds offer them", str(found), fix)
    return not_applicable(f"it has {found}, and rackrail_gpu_count does not say how many it should have")


def driver(node: Subject) -> Verdict:
    expected = f"every GPU offered by {node.driver}"
    # A small card for a console may be left to another driver.
    gpus = [gpu for gpu in node.gpus if gpu["id"] in node.baseline.ids] or node.gpus
    if node.driver not in node.machine["modules"]:
        blacklisted = f"modprobe.blacklist={node.driver}" in node.machine["kernel_arguments"]
        fix = f"Run `modprobe {node.driver}`: a boot argument blacklists it." if blacklisted else None
        return failed(expected, f"{node.driver} is not loaded", fix or "`rackrail deploy` installs and loads it.")
    if left := {gpu["pci"]: gpu["driver"] or "no driver" for gpu in gpus if gpu["pci"] not in node.offered}:
        verdict = warned if node.settings.gpu_count == len(node.offered) else failed
        fix = "Look in `dmesg` for why it did not start. If it is kept for other work, set rackrail_gpu_count."
        return verdict(expected, f"not offered, with {by_value(left)}", fix)
    if node.vendor == "nvidia":
        if node.health["nvidia_smi"] is None:
            return unknown(expected, "nvidia-smi is not installed", "Install the utilities of the driver's version.")
        # A GPU with a damaged InfoROM still computes.
        if "infoROM" in node.health["nvidia_smi"] and node.states:
            return warned(expected, f"nvidia-smi: {node.health['nvidia_smi']}", "Ask the server's maker to restore it.")
        errors = {pci: state["error"] for pci, state in node.states.items() if state.get("error")}
        if complaint := node.health["nvidia_smi"] or by_value(errors):
            fix = "Reboot. That resets the GPUs, and after an upgrade loads the driver that matches its libraries."
            return failed(expected, f"nvidia-smi: {complaint}", fix)
    return passed(expected, f"all {len(gpus)}")


def idle(node: Subject) -> Verdict:
    expected, running = "no work but Rackrail's own", node.facts["services"].values()
    specs = [state["spec"] for state in running if state["engine"]["active"] and state["spec"]]
    ours = node.addresses_of([gpu for spec in specs for gpu in spec["gpus"]])
    busy, full, read = {}, set(), 0
    for pci, state in node.states.items():
        used, total, percent = state.get("memory_used"), state.get("memory_total"), state.get("busy_percent") or 0
        if used is None or not total:
            continue
        read += 1
        if pci not in ours and is_in_use(state):
            busy[pci] = f"{used / _GIB:.0f} GiB in use" if used > total * NOTABLE_FRACTION else f"{percent}% load"
            if used > total * _BLOCKING_FRACTION:
                full.add(pci)
    tool = "amd-smi process" if node.vendor == "amd" else "nvidia-smi"
    if blocked := full & node.addresses_of(node.needed):
        found = by_value({pci: busy[pci] for pci in sorted(blocked)})
        return failed(expected, found, f"A service needs that memory. Stop the process that `{tool}` shows.")
    if busy:
        return warned(
            expected,
            by_value(busy),
            f"This does not prevent any service from starting. `{tool}` shows which process uses the memory.",
        )
    if not read or read < len(set(node.offered) & {gpu["pci"] for gpu in node.gpus}):
        return silent(node, expected)
    return passed(expected, f"its engines on {len(ours)} GPUs, and nothing else" if ours else "idle")


def partitions(node: Subject) -> Verdict:
    expected, states = "SPX and NPS1", node.states
    modes = {
        pci: f"{state['partition']} and {state.get('memory_partition') or 'NPS1'}"
        for pci, state in states.items()
        if state.get("partition")
    }
    if not modes:
        return not_applicable("these GPUs show no partition mode") if states else silent(node, expected)
    split = {pci: mode for pci, mode in modes.items() if mode != expected}
    if not split:
        return passed(expected) if len(modes) == len(node.gpus) else silent(node, expected)
    # A guest's driver may not know the mode, so it counts only if the runtime does offer partitions.
    has_partitions = len(node.offered) > len(set(node.offered))
    if has_partitions and len(set(modes.values())) == 1 and node.settings.gpu_count == len(node.offered):
        return passed(f"{len(node.offered)} partitions, as rackrail_gpu_count says", next(iter(modes.values())))
    fix = "Run `amd-smi set --gpu all --memory-partition NPS1`, then the same with `--compute-partition SPX`."
    if has_partitions:
        return failed(expected, by_value(split), f"{fix} To serve on partitions, count them in rackrail_gpu_count.")
    return warned(expected, by_value(split), fix)


def mig(node: Subject) -> Verdict:
    if split := [pci for pci, state in node.states.items() if state.get("mig") == "Enabled"]:
        verdict = warned if node.addresses_of(node.needed).isdisjoint(split) else failed
        return verdict("off", f"on for {listing(split)}", "A service takes whole GPUs. Run `nvidia-smi -mig 0`.")
    if not node.states:
        return silent(node, "off")
    has_mig = any(state.get("mig") for state in node.states.values())
    return passed("off") if has_mig else not_applicable("these GPUs have no MIG")


def fabric_manager(node: Subject) -> Verdict:
    """Go by what the GPUs report before asking systemd: the manager may run in a container, or on a guest's host."""
    expected, unit = "running, with every GPU in the NVLink fabric", node.health["fabric_manager"]
    told = {pci: state for pci, state in node.states.items() if state.get("fabric_state")}
    waiting = {pci: state["fabric_state"] for pci, state in told.items() if state["fabric_state"] != "Completed"}
    statuses = {pci: state.get("fabric_status") for pci, state in told.items() if pci not in waiting}
    fix = "See `journalctl -u nvidia-fabricmanager`. Its version must be the driver's; `rackrail deploy` installs it."
    if refused := {pci: status for pci, status in statuses.items() if status not in (None, "Success")}:
        return failed(expected, by_value(refused), fix)
    if not node.nvswitches and "In Progress" not in waiting.values():
        return not_applicable("the node has no NVSwitch")
    if told and not waiting:
        return passed(expected)
    if unit is None:
        return unknown(expected, "neither the GPUs nor systemd report its state", fix)
    if unit not in ("active", "activating"):
        return failed(expected, f"nvidia-fabricmanager is {unit}", fix)
    if waiting or unit == "activating":
        return warned(expected, "the fabric is still coming up", f"Check again in a minute. {fix}")
    return passed(expected, "running")
