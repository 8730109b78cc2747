"""ConnectX NICs: DOCA's driver, and the cards' firmware."""

import dataclasses
from typing import cast

from ...module_utils.hardware.pci import Function
from ...module_utils.software.host_state import MELLANOX
from ...module_utils.software.nic_firmware import Image, numbers
from ...module_utils.software.resolve import package
from ..base.problems import Problems, refusal
from ..base.tables import table
from .drivers import MLX5, Sources, is_displaced, is_ours, present_version, provide, stays_at
from .work import MachineWork, Server, pin

CONNECTX_7 = "15b3:1021"
# Every recent ConnectX shows a guest this id, a cloud's ordinary NIC too.
_VIRTUAL_FUNCTION = "15b3:101e"
_SETTING = "rackrail_nic_firmware"


def connectx_7(server: Server) -> list[Function]:
    """Not those that are passed through to a guest."""
    functions = server.state["machine"]["functions"]
    nics = (nic for nic in functions if nic["id"] in (CONNECTX_7, _VIRTUAL_FUNCTION))
    return [nic for nic in nics if nic["driver"] in (None, "mlx5_core")]


def doca(server: Server) -> MachineWork:
    nics, asked, releases = connectx_7(server), server.settings.doca_version, table("drivers")["doca"]
    if not nics or not (asked or server.gpus()):
        return MachineWork()
    release = asked or table("drivers")["defaults"]["doca"]
    present = present_version(server, MLX5)
    is_ordinary = present is None and all(nic["id"] == _VIRTUAL_FUNCTION and nic["driver"] for nic in nics)
    # RDMA devices can be missing from a bond's members or a spare port, so one is proof enough of the driver.
    works = is_ordinary or any(nic["rdma_device"] for nic in nics)
    if works and (asked is None or stays_at(server, MLX5, releases[asked])) and not is_displaced(server, MLX5):
        return MachineWork()

    profile = package(server.settings.doca_profile, version=release)

    def sources() -> Sources:
        repository = server.repository("doca", release, pin("mlnx-fw-updater", "version *", -1))
        return [profile], [repository]

    if not (asked or is_ours(server, MLX5, present, releases[release])):
        return provide(server, MLX5, str(present), None)
    work = provide(server, MLX5, releases[release], sources)
    # For the RHEL family DOCA has no DKMS packages. A tool in doca-extra builds packages for the running kernel.
    if server.system["manager"] == "dnf" and profile in work.packages:
        work.rebuild_with = [*(other for other in work.packages if other != profile), package("doca-extra")]
        work.commands.append(["dracut", "--force"])
    return work


def nic_firmware(server: Server) -> MachineWork:
    work, images, machine = MachineWork(), server.settings.nic_firmware, server.state["machine"]
    # A card's ports are functions of one device, and share its flash.
    nics = [nic for nic in machine["functions"] if nic["id"].startswith(MELLANOX) and nic["id"] != _VIRTUAL_FUNCTION]
    cards = [nic for nic in nics if nic["pci"].endswith(".0") and nic["psid"] and nic["firmware"]]
    if images and machine["guest"]:
        work.notices.append(f"{_SETTING} is left out: this is a virtual machine, whose NICs belong to its host.")
        return work
    if images and nics and not cards:
        work.notices.append(f"{_SETTING} waits for a driver that shows the NICs' PSIDs.")
        return work
    if images and not any(card["psid"] == image.psid for card in cards for image in images):
        has = ", ".join(sorted({str(card["psid"]) for card in cards})) or "no ConnectX card"
        raise refusal("no image is for this node's NICs", f"It has {has}.", _SETTING)

    problems = Problems()
    for image in images:
        wanted = numbers(image.version)
        differing = [card for card in cards if card["psid"] == image.psid and numbers(str(card["firmware"])) != wanted]
        newer = sorted({str(card["firmware"]) for card in differing if numbers(str(card["firmware"])) > wanted})
        if newer and not image.downgrade:
            fix = "Name that version, or add `downgrade: true` to the image."
            problems.add(f"{image.version} is older than the cards' {', '.join(newer)}", fix, _SETTING)
        unflashed = [
            card["pci"] for card in differing if numbers(server.state["flashed"].get(card["pci"], "")) != wanted
        ]
        if unflashed:
            work.flash.append({"image": cast(Image, dataclasses.asdict(image)), "cards": unflashed})
        if differing:
            work.reboot = f"NIC firmware {image.version} runs from the next boot on"
    problems.raise_any()
    if work.flash and {"flint", "mstflint"}.isdisjoint(server.state["programs"]):
        work.install([package("mstflint")])
    return work
