"""A node's SSH options, as `ssh -G` resolves them from Ansible's command line and the user's ssh_config."""

import getpass
import os
import re
import shlex
import subprocess
from collections import defaultdict
from pathlib import Path

from ansible_collections.rackrail.vllm.plugins.plugin_utils.base.typed_paths import expanded
from rackrail.errors import InputError
from rackrail.printable import one_line
from rackrail.ssh.logins import Login


class SshConfig:
    def __init__(self, login: Login) -> None:
        self.login = login
        self._options: dict[str, list[str]] = defaultdict(list)
        fix = "Check ansible_ssh_common_args, ansible_ssh_extra_args and your ssh_config."
        try:
            self._arguments = _arguments(login)
            argv = [login.ssh_executable, "-G", "-T", *self._arguments, "--", login.host]
            shown = subprocess.run(argv, stdin=subprocess.DEVNULL, capture_output=True, check=False)
        except ValueError as error:
            raise InputError(f"{login.name}: cannot read the SSH options: {error}.\n  {fix}") from None
        except OSError as error:
            cause = f"cannot run {login.ssh_executable}: {error.strerror}"
            raise InputError(f"{login.name}: {cause}.\n  Install OpenSSH's client.") from None
        if shown.returncode:
            raise InputError(f"{login.name}: ssh refuses its options: {one_line(shown.stderr)}.\n  {fix}")
        for line in os.fsdecode(shown.stdout).splitlines():
            name, _, value = line.partition(" ")
            self._options[name].append(value)
        self.host, self.port, self.user = self.get("hostname"), int(self.get("port")), self.get("user")
        self.timeout = int(self.get("connecttimeout") or 0) or 10

    def get(self, name: str) -> str:
        """Empty if it is not set."""
        value = next(iter(self._options[name]), "")
        return "" if value == "none" and name not in ("hostname", "user", "identityagent") else value

    def paths(self, name: str) -> list[Path]:
        return [expanded(os.path.expandvars(self._expand(value))) for value in self._options[name]]

    def known_hosts_files(self, name: str) -> list[Path]:
        # `ssh -G` joins these with spaces and quotes none, so a space may also be part of a path.
        joined = self.get(name)
        guesses = dict.fromkeys([*re.split(r" (?=[/~])", joined), *joined.split()])
        return [expanded(guess) for guess in guesses if guess]

    def proxy_argv(self) -> list[str] | None:
        """The program that leads to the node. For ProxyJump, it is the one that ssh would start."""
        if command := self.get("proxycommand"):
            return [os.environ.get("SHELL") or "/bin/sh", "-c", f"exec {self._expand(command)}"]
        if not self.get("proxyjump"):
            return None
        *before, last = self._expand(self.get("proxyjump")).split(",")
        argv = [self.login.ssh_executable, *self._config_file(), "-o", "BatchMode=yes"]
        if before:
            argv += ["-J", ",".join(before)]
        return [*argv, "-W", f"[{self.host}]:{self.port}", *_destination(last)]

    def _config_file(self) -> list[str]:
        """Of the command line, ssh passes only -F on to a jump host."""
        found = []
        for argument, following in zip(self._arguments, [*self._arguments[1:], ""], strict=True):
            if argument.startswith("-F"):
                found = ["-F", argument[2:] or following]
        return found

    def _expand(self, text: str) -> str:
        tokens = {"%": "%", "h": self.host, "p": str(self.port), "r": self.user, "n": self.login.host}
        tokens |= {"k": self.get("hostkeyalias") or self.login.host, "d": str(Path.home()), "i": str(os.getuid())}
        return re.sub(
            "%(.)", lambda token: getpass.getuser() if token[1] == "u" else tokens.get(token[1], token[0]), text
        )


def _arguments(login: Login) -> list[str]:
    """In the order of Ansible's ssh plugin, because an option's first value wins."""
    key_file = login.private_key_file and not login.private_key and expanded(login.private_key_file)
    options = {
        "StrictHostKeyChecking": None if login.host_key_checking else "no",
        "Port": login.port,
        "IdentitiesOnly": "yes" if login.private_key else None,
        "IdentityFile": key_file and f'"{key_file}"',
        "User": login.remote_user and f'"{login.remote_user}"',
        "ConnectTimeout": login.timeout,
    }
    first, common, extra = (
        shlex.split(given or "") for given in (login.ssh_args, login.ssh_common_args, login.ssh_extra_args)
    )
    return [*first, *(f"-o{name}={value}" for name, value in options.items() if value), *common, *extra]


def _destination(jump: str) -> list[str]:
    """[user@]host[:port], as ssh's arguments."""
    user, _, place = jump.removeprefix("ssh://").rpartition("@")
    host, port = found.groups() if (found := re.fullmatch(r"(.+):(\d+)", place)) else (place, None)
    return [*(["-l", user] if user else []), *(["-p", port] if port else []), "--", host.strip("[]")]
