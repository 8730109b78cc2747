"""A service's keys and its certificate."""

import re
from collections.abc import Mapping
from dataclasses import dataclass, field
from datetime import UTC, datetime
from pathlib import Path
from typing import Any

from ...module_utils.contracts.door import Secrets
from ..base import parsers
from ..base.parsers import read_settings, setting
from ..base.problems import refusal
from ..base.typed_paths import expanded

# All but the last are also policies of vllm-router, which prefill and decode need.
BALANCES = ("cache_aware", "consistent_hash", "power_of_two", "round_robin", "least_busy")
_PEM = "-----BEGIN "


@dataclass(frozen=True)
class Keys:
    """`first` is the one in the credentials file: True to have one made, and False for an open door."""

    first: str | bool = field(default=True, repr=False)
    others: tuple[str, ...] = field(default=(), repr=False)

    @property
    def given(self) -> list[str]:
        return [key for key in (self.first, *self.others) if isinstance(key, str)]


def read_origins(raw: Any) -> tuple[str, ...]:
    """As a browser sends them: in lower case, with no slash and no default port."""
    read = parsers.matching(
        r"\*|(?i:[a-z][a-z0-9+-]*://[a-z0-9.-]+)(:[0-9]{1,5})?/?", "an origin", "https://app.example.com"
    )
    origins = (origin.lower().rstrip("/") for origin in parsers.list_of(read)(raw))
    return tuple(sorted({re.sub(r"^(http://.*):80$|^(https://.*):443$", r"\1\2", origin) for origin in origins}))


def read_keys(raw: Any) -> Keys:
    if isinstance(raw, Mapping):
        raise refusal(
            "these keys have no names",
            "Give one, or a list like [FIRST-KEY, SECOND-KEY]. rackrail_gateway has named keys.",
        )
    keys = parsers.list_of(_key, split=False)(raw)
    others = tuple(key for key in keys[1:] if isinstance(key, str))
    if len(others) != len(keys) - 1 or (others and keys[0] is False):
        raise refusal("a list has keys, of which only the first may be `true`", "Write it like [true, ANOTHER-KEY].")
    return Keys(keys[0], others)


def _key(raw: Any) -> str | bool:
    if str(raw).lower() in ("true", "yes", "false", "no"):
        return parsers.boolean(raw)
    key = parsers.quoted(parsers.text)(raw).strip()
    if not re.fullmatch(r"[\x21-\x7e]+", key):
        raise refusal("a key is ASCII with no spaces, and not empty", "Leave it out to have one made, or write false.")
    return key


@dataclass(frozen=True)
class Tls:
    """Each is PEM text, or the path of a file on the controller."""

    certificate: str = setting(parsers.text, "")
    key: str = setting(parsers.text, "", secret=True)

    def certificate_file(self, folder: Path) -> str | None:
        return None if _PEM in self.certificate else str(folder / expanded(self.certificate))


def read_tls(raw: Any) -> Tls | bool:
    """True for a certificate from the cluster's own authority."""
    if str(raw).lower() in ("auto", "true", "yes", "on", "false", "no", "off"):
        return str(raw).lower() == "auto" or parsers.boolean(raw)
    if not isinstance(raw, Mapping) and not str(raw).lstrip().startswith("{"):
        raise refusal("this is not a way to have TLS", "Write auto, false, or {certificate: FILE, key: FILE}.")
    tls = read_settings(Tls, raw)
    if not (tls.certificate and tls.key):
        raise refusal(
            "TLS needs a certificate and its key", "Write {certificate: /PATH/chain.pem, key: /PATH/key.pem}."
        )
    return tls


def door_secrets(keys: Keys, tls: Tls | bool | None, inventory_folder: Path) -> Secrets:
    if not isinstance(tls, Tls):
        return {"keys": list(keys.others), "certificate": "", "key": ""}
    # ansible-core depends on it, but ansible-test imports every plugin without it.
    from cryptography import x509  # noqa: PLC0415
    from cryptography.hazmat.primitives.serialization import load_pem_private_key  # noqa: PLC0415

    chain, key = (_pem(getattr(tls, name), inventory_folder, name) for name in ("certificate", "key"))
    # One file may hold both, and the certificate is shown to anyone.
    chain = "\n".join(re.findall(r"-----BEGIN CERTIFICATE-----.*?-----END CERTIFICATE-----", chain, re.DOTALL))
    try:
        certificate = x509.load_pem_x509_certificate(chain.encode())
    except ValueError:
        raise refusal("this is not a certificate", "Give the PEM chain, the server's first.", "certificate") from None
    try:
        private = load_pem_private_key(key.encode(), None)
    except (ValueError, TypeError):
        raise refusal("this is not a private key, or it has a passphrase", "Give it as plain PEM.", "key") from None
    if certificate.public_key() != private.public_key():
        raise refusal("this is not the key of the certificate", "Put the server's own first in the chain.", "key")
    if (end := certificate.not_valid_after_utc) < datetime.now(UTC):
        raise refusal(f"it expired on {end:%Y-%m-%d}", "Give a new one.", "certificate")
    return {"keys": list(keys.others), "certificate": chain, "key": key}


def _pem(given: str, folder: Path, name: str) -> str:
    """Never shows `given`, which may be a key that has lost its first line."""
    try:
        text = given if _PEM in given else (folder / expanded(given)).read_text("utf-8-sig", "replace")
    except OSError as error:
        fix = "Give PEM text, or a path that is absolute or starts at the inventory's folder."
        raise refusal(f"cannot read the file ({error.strerror})", fix, name) from None
    if text.startswith("$ANSIBLE_VAULT"):
        raise refusal("the file is in a vault", "Write \"{{ lookup('ansible.builtin.file', 'PATH') }}\".", name)
    return text.replace("\r\n", "\n").strip()
