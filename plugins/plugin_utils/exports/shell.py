"""Shell scripts that a person can read, and in which the inventory's text stays text."""

import secrets
import shlex
from collections.abc import Iterable, Mapping, Sequence
from pathlib import Path

# Marks what the shell is to fill in. No setting can hold it by chance or design, and no script keeps it.
_MARK = secrets.token_hex(16)


def variable(name: str) -> str:
    return f"{_MARK}{name}{_MARK}"


def word(text: str) -> str:
    parts = text.split(_MARK)
    quoted = (f'"${{{part}}}"' if odd % 2 else shlex.quote(part) if part else "" for odd, part in enumerate(parts))
    return "".join(quoted) or "''"


def command(argv: Sequence[str], indent: str = "") -> str:
    """A long one has each option on a line of its own."""
    words = [word(own) for own in argv]
    if len(line := " ".join(words)) <= 100:
        return line
    return words[0] + "".join(
        f" \\\n{indent}  {own}" if raw[:1] == "-" else f" {own}" for raw, own in zip(argv[1:], words[1:], strict=True)
    )


def exports(env: Mapping[str, str]) -> list[str]:
    return [f"export {name}={word(value)}" for name, value in env.items()]


def required(names: Iterable[str]) -> list[str]:
    return [f': "${{{name}:?is a secret, so this script does not hold it. Export it first.}}"' for name in names]


def write_file(path: str, text: str) -> list[str]:
    return [f"cat >{word(path)} <<'RACKRAIL_END'", text.rstrip("\n"), "RACKRAIL_END"]


def write_files(files: Mapping[Path, str]) -> list[str]:
    folders = command(["mkdir", "-p", *dict.fromkeys(str(path.parent) for path in files)])
    return [folders, *(line for path, text in files.items() for line in write_file(str(path), text))]


def script(purpose: str, *blocks: Sequence[str]) -> str:
    head = ["#!/bin/sh", *(f"# {line}" for line in purpose.splitlines()), "set -eu"]
    return "\n\n".join("\n".join(block) for block in (head, *blocks) if block) + "\n"
