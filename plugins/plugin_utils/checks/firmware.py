"""The firmware of an AMD baseboard: its bundle, the Best Known Configuration, and the GPUs' image within it."""

import re

from .subject import BmcFailure, FirmwareItem, Subject
from .verdicts import Verdict, failed, not_applicable, passed, unknown, warned

_UPDATE = "The server's maker or the cloud's provider supplies the bundle, and the BMC installs it."


def bkc(node: Subject) -> Verdict:
    wanted = node.baseline.bundle
    expected = wanted or "a healthy bundle"
    if node.firmware:
        item = node.firmware.bundle
    elif bundles := sorted({bundle for state in node.states.values() if (bundle := state.get("bundle"))}):
        # If the GPUs disagree, report one that differs from the baseline.
        item = FirmwareItem([max(bundles, key=lambda bundle: bundle != wanted)], None)
    else:
        return _not_asked(node)
    if isinstance(item, BmcFailure):
        return unknown(expected, item.why, item.fix)
    if verdict := _ill(expected, item):
        return verdict
    if wanted is None:
        return not_applicable(f"{item.versions[0]}; this GPU has no baseline for it")
    # A maker may add a prefix, or a fifth field.
    matching = [version for version in item.versions if re.search(rf"(?<![\d.]){re.escape(wanted)}(?!\d)", version)]
    return passed(wanted, matching[0]) if matching else warned(wanted, item.versions[0], _UPDATE)


def ifwi(node: Subject) -> Verdict:
    """AMD's guide names no version. It is reported, and compared among peers."""
    expected = "an active, healthy image"
    if node.firmware is None:
        return _not_asked(node)
    item = node.firmware.ifwi
    if isinstance(item, BmcFailure):
        return unknown(expected, item.why, item.fix)
    return _ill(expected, item) or passed(expected, item.versions[0])


def _ill(expected: str, item: FirmwareItem) -> Verdict | None:
    if item.health in (None, "OK"):
        return None
    verdict = failed if item.health == "Critical" else warned
    return verdict(expected, f"{item.versions[0]}, whose health is {item.health}", f"Read the BMC's log. {_UPDATE}")


def _not_asked(node: Subject) -> Verdict:
    has_bmc = node.settings.bmc_address
    return not_applicable("only `rackrail check` asks the BMC" if has_bmc else "rackrail_bmc_address is not set")
