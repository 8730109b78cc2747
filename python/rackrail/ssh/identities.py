"""Proving who we are: with the inventory's key, those of ssh_config and of the agent, and then the password."""

import contextlib
import copy
import io
import os
import socket
import subprocess
from collections.abc import Iterator
from pathlib import Path

from cryptography.exceptions import UnsupportedAlgorithm
from cryptography.hazmat.primitives import serialization
from cryptography.hazmat.primitives.asymmetric import ec, ed25519, rsa
from paramiko import AuthenticationException, ECDSAKey, Ed25519Key, PKey, RSAKey, SSHException, Transport
from paramiko.agent import AgentSSH

from rackrail.ssh.config import SshConfig
from rackrail.ssh.logins import LoginRefused

_KEY_CLASSES = (
    (ed25519.Ed25519PrivateKey, Ed25519Key),
    (rsa.RSAPrivateKey, RSAKey),
    (ec.EllipticCurvePrivateKey, ECDSAKey),
)


def authenticate(transport: Transport, config: SshConfig, password: str | None) -> None:
    unusable: list[str] = []
    with _agent_keys(config) as in_agent:
        for key in _keys(config, in_agent, unusable):
            # An agent may decline to sign, and the next key may still do.
            with contextlib.suppress(SSHException):
                transport.auth_publickey(config.user, key)
            if transport.is_authenticated() or not transport.is_active():
                break
    if password and transport.is_active() and not transport.is_authenticated():
        with contextlib.suppress(AuthenticationException):
            transport.auth_password(config.user, password)
    if not transport.is_authenticated():
        fix = "Check ansible_user, and ansible_ssh_private_key_file or ansible_password."
        if unusable:
            fix += f" Cannot read or unlock {', '.join(unusable)}: if a key has a passphrase, load it with `ssh-add`."
        raise LoginRefused(f"{config.login.name}: it refuses the login of {config.user}.\n  {fix}")


def _keys(config: SshConfig, in_agent: tuple[PKey, ...], unusable: list[str]) -> Iterator[PKey]:
    """Named keys come first, because sshd hangs up after a few wrong ones."""
    login, others = config.login, list(in_agent)
    if login.private_key:
        if key := _load(login.private_key.encode(), login.private_key_passphrase):
            yield key
        else:
            unusable.append("ansible_private_key")
    for file in filter(os.path.isfile, config.paths("identityfile")):
        fingerprint = _fingerprint(file) if others else None
        held = [key for key in others if key.fingerprint == fingerprint]
        others = [key for key in others if key.fingerprint != fingerprint]
        key = _load(file.read_bytes(), login.private_key_passphrase) if os.access(file, os.R_OK) else None
        if key:
            yield from _certified(key, [*config.paths("certificatefile"), Path(f"{file}-cert.pub")])
        elif not held:
            unusable.append(str(file))
        yield from held or ([key] if key else [])
    if config.get("identitiesonly") != "yes":
        yield from others


def _certified(key: PKey, certificates: list[Path]) -> Iterator[PKey]:
    for certificate in certificates:
        with contextlib.suppress(OSError, ValueError):
            certified = copy.copy(key)
            certified.load_certificate(certificate.read_text())
            yield certified


def _load(data: bytes, passphrase: str | None) -> PKey | None:
    """Through cryptography, since paramiko alone does not read PKCS#8."""
    read = serialization.load_ssh_private_key if b"OPENSSH" in data else serialization.load_pem_private_key
    for password in (None, *([passphrase.encode()] if passphrase else [])):
        with contextlib.suppress(ValueError, TypeError, UnsupportedAlgorithm, SSHException):
            key = read(data, password)
            form = (serialization.Encoding.PEM, serialization.PrivateFormat.OpenSSH, serialization.NoEncryption())
            for kind, key_class in _KEY_CLASSES:
                if isinstance(key, kind):
                    return key_class.from_private_key(io.StringIO(key.private_bytes(*form).decode()))
    return None


def _fingerprint(file: Path) -> str | None:
    """ssh-keygen reads it from a locked key too."""
    shown = subprocess.run(["ssh-keygen", "-l", "-f", file], stdin=subprocess.DEVNULL, capture_output=True, check=False)
    return shown.stdout.split()[1].decode() if shown.returncode == 0 else None


@contextlib.contextmanager
def _agent_keys(config: SshConfig) -> Iterator[tuple[PKey, ...]]:
    """paramiko's own Agent knows only SSH_AUTH_SOCK, and not IdentityAgent."""
    named, agent = config.get("identityagent"), AgentSSH()
    usual = named in ("", "SSH_AUTH_SOCK")
    path = os.environ.get("SSH_AUTH_SOCK") if usual else str(config.paths("identityagent")[0])
    with socket.socket(socket.AF_UNIX) as line:
        if path and named != "none":
            with contextlib.suppress(OSError, SSHException):
                line.connect(path)
                agent._connect(line)  # type: ignore[attr-defined]
        yield agent.get_keys()
