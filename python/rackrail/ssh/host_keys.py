"""Judging a node's host key by the known_hosts files that ssh would read."""

import contextlib
import shlex
import subprocess
from dataclasses import dataclass
from pathlib import Path

from paramiko import HostKeys, PKey

from rackrail.ssh.config import SshConfig
from rackrail.ssh.logins import LoginRefused


@dataclass(frozen=True)
class _Entry:
    file: Path
    marker: str
    kind: str
    key: str


class KnownKeys:
    def __init__(self, config: SshConfig) -> None:
        self._config = config
        self._user_files = config.known_hosts_files("userknownhostsfile")
        files = [*self._user_files, *config.known_hosts_files("globalknownhostsfile")]
        alias, with_port = config.get("hostkeyalias"), f"[{config.host}]:{config.port}"
        self._name = alias or (config.host if config.port == 22 else with_port)
        self._entries = _look_up(self._name, files)
        # ssh also takes a key that is listed without the port, but does not hold a different one against the node.
        self._portless = _look_up(config.host, files) if self._name == with_port and not self._entries else []

    def has_kind(self, algorithm: str) -> bool:
        kind = "ssh-rsa" if algorithm.startswith("rsa-") else algorithm
        return any(entry.kind == kind and not entry.marker for entry in (*self._entries, *self._portless))

    def check(self, key: PKey) -> bool:
        """Raise unless the connection may go on. False means that the key has changed, but checking is off."""
        host, strictness = self._config.login.name, self._config.get("stricthostkeychecking")
        same = [entry for entry in (*self._entries, *self._portless) if entry.key == key.get_base64()]
        others = [entry for entry in self._entries if not entry.marker]
        if revoked := [entry.file for entry in same if entry.marker == "@revoked"]:
            raise LoginRefused(f"{host}: its host key is revoked in {revoked[0]}.\n  Give the node a new one.")
        if any(not entry.marker for entry in same):
            return True
        if strictness == "false":
            return not others
        if others:
            forget = shlex.join(["ssh-keygen", "-f", str(others[0].file), "-R", self._name])
            raise LoginRefused(
                f"{host}: its host key has changed, to {key.fingerprint}. Someone may be posing as the node.\n"
                f"  If it was reinstalled, run `{forget}`, and then this command again."
            )
        if strictness == "accept-new":
            self._remember(key)
            return True
        file = self._user_files[0] if self._user_files else "a known_hosts file"
        raise LoginRefused(
            f"{host}: its host key is unknown. If {key.fingerprint} is the node's, add this line to {file}:\n"
            f"  {self._name} {key.get_name()} {key.get_base64()}"
        )

    def _remember(self, key: PKey) -> None:
        name = HostKeys.hash_host(self._name) if self._config.get("hashknownhosts") == "yes" else self._name
        for file in self._user_files[:1]:
            # ssh too goes on when it cannot write the file.
            with contextlib.suppress(OSError):
                file.parent.mkdir(mode=0o700, exist_ok=True)
                with file.open("a+b") as lines:
                    lines.seek(max(lines.tell() - 1, 0))
                    gap = "" if lines.read() in (b"", b"\n") else "\n"
                    lines.write(f"{gap}{name} {key.get_name()} {key.get_base64()}\n".encode())


def _look_up(name: str, files: list[Path]) -> list[_Entry]:
    """ssh-keygen knows wildcards, negations and markers, which paramiko's reader does not."""
    entries = []
    for file in filter(Path.is_file, files):
        found = subprocess.run(["ssh-keygen", "-F", name, "-f", file], capture_output=True, check=False)
        for words in map(str.split, found.stdout.decode(errors="replace").splitlines()):
            marker = words.pop(0) if words and words[0].startswith("@") else ""
            if len(words) >= 3 and not words[0].startswith("#"):
                entries.append(_Entry(file, marker, words[1], words[2]))
    return entries
