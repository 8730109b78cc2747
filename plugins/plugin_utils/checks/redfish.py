"""Asking a node's BMC, from the controller, which firmware its GPUs run."""

import base64
import contextlib
import http.client
import json
import socket
import ssl
from collections.abc import Mapping, Sequence
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass, field
from typing import Any

from ..base.problems import Problems, refusal
from ..settings.host import HostSettings
from .subject import BmcFailure, Firmware, FirmwareItem

INVENTORY = "/redfish/v1/UpdateService/FirmwareInventory"
_BUNDLE_IDS, _IFWI_IDS = ("bundle_active",), ("firmware_active", "ifwi_active")
_MOST_BYTES, _AT_ONCE = 2**20, 32


@dataclass(frozen=True)
class Bmc:
    address: str
    certificate_name: str | None
    context: ssl.SSLContext
    authorization: str = field(repr=False)
    timeout: float = 20


def read_firmware(hosts: Mapping[str, HostSettings]) -> dict[str, Firmware]:
    """Ask each host that has a BMC address. Only a mistake in the settings raises an error."""
    problems, bmcs = Problems(), {}
    for host, settings in hosts.items():
        with problems.collect(host=host):
            if settings.bmc_address:
                bmcs[host] = bmc_of(settings.bmc_address, settings)
    problems.raise_any()
    with ThreadPoolExecutor(_AT_ONCE) as pool:
        return dict(zip(bmcs, pool.map(ask, bmcs.values()), strict=True))


def bmc_of(address: str, settings: HostSettings) -> Bmc:
    if settings.bmc_user is None or settings.bmc_password is None:
        fix = "Set rackrail_bmc_user and rackrail_bmc_password too."
        raise refusal("the BMC needs a user and a password", fix, "rackrail_bmc_address")
    try:
        context = ssl.create_default_context(cafile=settings.bmc_ca_file)
    except OSError as error:
        what = f"no certificate can be read from {settings.bmc_ca_file} ({error.strerror})"
        raise refusal(what, "Name a PEM file on the controller.", "rackrail_bmc_ca_file") from error
    # The file may hold the BMC's own certificate, which seldom has the extensions that Python 3.13 insists on.
    context.verify_flags = context.verify_flags & ~ssl.VERIFY_X509_STRICT | ssl.VERIFY_X509_PARTIAL_CHAIN
    token = base64.b64encode(f"{settings.bmc_user}:{settings.bmc_password}".encode()).decode()
    return Bmc(address, settings.bmc_certificate_name, context, f"Basic {token}")


def ask(bmc: Bmc) -> Firmware:
    """A failure ends the questions: a BMC locks an account after a few wrong passwords."""
    try:
        return Firmware(_first_item(bmc, _BUNDLE_IDS), _first_item(bmc, _IFWI_IDS))
    except ssl.SSLCertVerificationError as error:
        fix = "Name its certificate or CA in rackrail_bmc_ca_file, and the name on it in rackrail_bmc_certificate_name."
        failure = BmcFailure(f"the certificate of {bmc.address} is not trusted ({error.verify_message})", fix)
    except _LoginError as error:
        fix = "Check rackrail_bmc_user and rackrail_bmc_password."
        failure = BmcFailure(f"{bmc.address} refuses the login (HTTP {error})", fix)
    except (OSError, http.client.HTTPException, UnicodeError) as error:
        # Never the exception's own text, which can quote what the other side sent.
        why = getattr(error, "strerror", None) or type(error).__name__
        fix = "The controller must reach rackrail_bmc_address directly, over HTTPS."
        failure = BmcFailure(f"{bmc.address} does not answer ({why})", fix)
    return Firmware(failure, failure)


def parse_item(document: Any) -> FirmwareItem | None:
    places = (("Oem", "AMD", "VersionID", "ComponentDetails"), ("Oem", "VersionID", "ComponentDetails"), ("Version",))
    versions = [version for place in places if (version := _text_at(document, place))]
    return FirmwareItem(versions, _text_at(document, ("Status", "Health"))) if versions else None


class _LoginError(Exception):
    pass


def _first_item(bmc: Bmc, ids: Sequence[str]) -> FirmwareItem | BmcFailure:
    for name in ids:
        status, body = _get(bmc, f"{INVENTORY}/{name}")
        if status in (401, 403):
            raise _LoginError(status)
        if 300 <= status < 400:
            fix = "Give the address that serves Redfish itself in rackrail_bmc_address."
            return BmcFailure(f"{bmc.address} redirects elsewhere, which is not followed", fix)
        if status != 404:
            with contextlib.suppress(ValueError, RecursionError):
                if status == 200 and (item := parse_item(json.loads(body))):
                    return item
            return BmcFailure(f"{bmc.address} gives no version for {name} (HTTP {status})", "Restart the BMC.")
    return BmcFailure(
        f"{bmc.address} has no {' or '.join(ids)}", f"Look for the server maker's own name in {INVENTORY}."
    )


def _get(bmc: Bmc, path: str) -> tuple[int, bytes]:
    """http.client knows no proxy and follows no redirect, so the password goes only to the verified host."""
    with contextlib.closing(http.client.HTTPSConnection(bmc.address, context=bmc.context)) as connection:
        with socket.create_connection((connection.host, connection.port), bmc.timeout) as plain:
            connection.sock = bmc.context.wrap_socket(plain, server_hostname=bmc.certificate_name or connection.host)
        connection.request("GET", path, headers={"Authorization": bmc.authorization, "Accept": "application/json"})
        with connection.getresponse() as response:
            return response.status, response.read(_MOST_BYTES)


def _text_at(document: Any, keys: Sequence[str]) -> str | None:
    for key in keys:
        document = document.get(key) if isinstance(document, dict) else None
    return "".join(filter(str.isprintable, document)).strip()[:120] if isinstance(document, str) else None
