"""Shell scripts that a person can read, and in which no text from the inventory can run as code."""

import secrets
import shlex
from collections.abc import Iterable, Mapping, Sequence
from pathlib import Path

# Marks a variable that the shell is to expand. It is random so that no setting can contain it, and `word` removes it.
_MARK = secrets.token_hex(16)


def variable(name: str) -> str:
    return f"{_MARK}{name}{_MARK}"


def word(text: str) -> str:
    parts = text.split(_MARK)
    quoted = (f'"${{{part}}}"' if odd % 2 else shlex.quote(part) if part else "" for odd, part in enumerate(parts))
    return "".join(quoted) or "''"


def command(argv: Sequence[str], indent: str = "") -> str:
    """A long command has each option on a line of its own."""
    words = [word(arg) for arg in argv]
    if len(line := " ".join(words)) <= 100:
        return line
    return words[0] + "".join(
        f" \\\n{indent}  {quoted}" if raw[:1] == "-" else f" {quoted}"
        for raw, quoted in zip(argv[1:], words[1:], strict=True)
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
