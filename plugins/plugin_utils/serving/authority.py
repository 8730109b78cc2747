"""The cluster's own certificate authority, and the certificates that it gives doors and the chat UI.

ansible-core depends on `cryptography`, but ansible-test imports every plugin without it, so its import may fail.
"""

from __future__ import annotations

import contextlib
import ipaddress
import re
from collections.abc import Collection, Sequence
from datetime import UTC, datetime, timedelta

with contextlib.suppress(ImportError):
    from cryptography import x509
    from cryptography.exceptions import InvalidSignature
    from cryptography.hazmat.primitives import hashes
    from cryptography.hazmat.primitives.asymmetric import ec
    from cryptography.hazmat.primitives.serialization import Encoding, NoEncryption, PrivateFormat, load_pem_private_key

_AUTHORITY_LIFE = timedelta(days=7300)
# The longest that Apple's systems accept from a private authority.
_LIFE = timedelta(days=824)
_RENEW_WITHIN = timedelta(days=365)
# For a client whose clock is behind.
_EARLY = timedelta(days=1)


def new_authority(cluster_id: str) -> str:
    """Its certificate and then its key, as PEM."""
    key = _new_key()
    identifier = x509.SubjectKeyIdentifier.from_public_key(key.public_key())
    name = _name(f"Rackrail cluster {cluster_id}"[:64])
    no_uses = dict.fromkeys(("digital_signature", "content_commitment", "key_encipherment", "data_encipherment"), False)
    usage = x509.KeyUsage(
        **no_uses, key_agreement=False, key_cert_sign=True, crl_sign=True, encipher_only=False, decipher_only=False
    )
    draft = _draft(name, name, key, _AUTHORITY_LIFE).add_extension(identifier, critical=False)
    draft = draft.add_extension(x509.BasicConstraints(ca=True, path_length=0), critical=True)
    return "".join(_signed(draft.add_extension(usage, critical=True), key, key))


def issue(authority: str, names: Sequence[str]) -> dict[str, str]:
    """A `certificate` for these names and addresses, and its `key`."""
    issuer, signer = x509.load_pem_x509_certificate(authority.encode()), load_pem_private_key(authority.encode(), None)
    if not isinstance(signer, ec.EllipticCurvePrivateKey):
        raise TypeError("The key of the cluster's certificate authority is not one that Rackrail made.")
    key = _new_key()
    draft = _draft(_name("Rackrail endpoint"), issuer.subject, key, _LIFE)
    for extension in (
        x509.SubjectAlternativeName(map(_general_name, names)),
        x509.ExtendedKeyUsage([x509.oid.ExtendedKeyUsageOID.SERVER_AUTH]),
        x509.AuthorityKeyIdentifier.from_issuer_public_key(signer.public_key()),
    ):
        draft = draft.add_extension(extension, critical=False)
    certificate, private = _signed(draft, key, signer)
    return {"certificate": certificate.strip(), "key": private.strip()}


def is_good(
    certificate: str | None, authority: str | None, names: Collection[str], now: datetime | None = None
) -> bool:
    """Whether a certificate is that authority's, has these names, and has more than a year left."""
    try:
        issued, issuer = (x509.load_pem_x509_certificate((pem or "").encode()) for pem in (certificate, authority))
        issued.verify_directly_issued_by(issuer)
    except (ValueError, TypeError, InvalidSignature):
        return False
    has = set(issued.extensions.get_extension_for_class(x509.SubjectAlternativeName).value)
    is_fresh = issued.not_valid_after_utc - (now or datetime.now(UTC)) > _RENEW_WITHIN
    return is_fresh and has.issuperset(map(_general_name, names))


def first_name(chain: str) -> str | None:
    """A name that the chain's first certificate is good for."""
    certificate, names = x509.load_pem_x509_certificate(chain.encode()), []
    with contextlib.suppress(x509.ExtensionNotFound):
        alternatives = certificate.extensions.get_extension_for_class(x509.SubjectAlternativeName).value
        names = alternatives.get_values_for_type(x509.DNSName)
    names = names or [str(name.value) for name in certificate.subject.get_attributes_for_oid(x509.NameOID.COMMON_NAME)]
    return next((name.replace("*", "any") for name in names if re.fullmatch(r"[\w*.-]+", name, re.ASCII)), None)


def _new_key() -> ec.EllipticCurvePrivateKey:
    return ec.generate_private_key(ec.SECP256R1())


def _name(text: str) -> x509.Name:
    return x509.Name([x509.NameAttribute(x509.NameOID.COMMON_NAME, text)])


def _general_name(name: str) -> x509.GeneralName:
    try:
        return x509.IPAddress(ipaddress.ip_address(name))
    except ValueError:
        return x509.DNSName(name)


def _draft(
    subject: x509.Name, issuer: x509.Name, key: ec.EllipticCurvePrivateKey, life: timedelta
) -> x509.CertificateBuilder:
    start = datetime.now(UTC) - _EARLY
    return x509.CertificateBuilder(issuer, subject, key.public_key(), x509.random_serial_number(), start, start + life)


def _signed(
    draft: x509.CertificateBuilder, key: ec.EllipticCurvePrivateKey, signer: ec.EllipticCurvePrivateKey
) -> tuple[str, str]:
    certificate = draft.sign(signer, hashes.SHA256()).public_bytes(Encoding.PEM)
    return certificate.decode(), key.private_bytes(Encoding.PEM, PrivateFormat.PKCS8, NoEncryption()).decode()
