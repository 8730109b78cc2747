"""Taking secrets out of text that is to be shown or sent."""

import contextlib
import json
import re
from collections.abc import Iterable, Iterator, Mapping
from typing import Any

from ...module_utils.engine.screening import HIDDEN
from ..base.secrecy import shown

_REDACTED = "[redacted]"
# A shorter secret would also match ordinary words, and the gaps would give it away.
_SHORTEST = 6
_IN_A_URL = re.compile(r"(://[^/\s:@]{0,200}:|(?<!ssh)://(?=[^/\s:@]{1,500}@))[^/\s@]{1,500}(?=@)")
# Its lengths are bounded, as a log may have a line of many megabytes.
_VALUE = r"""(?:\\"[^"\\\n]{0,4096}\\"|"(?:[^"\\\n]|\\.){0,4096}"|'(?:[^'\\\n]|\\.){0,4096}'|\\?['"]?[^\s'",\]]+)"""
_NAME = r"""(?:api[_-]?keys?|[_-]key|[_-]token|(?<=['"])token|\btoken(?==)|secret|secret_env|passw(?:or)?d|passphrase
    |[_-]pass|[_-]pwd|[_-]dsn|connection_string|credentials?|[?&]sig|[?&-]signature)"""
_BY_ITS_PLACE = re.compile(
    rf"""(?P<before>
        \bhf_(?=[A-Za-z0-9]{{20}}) | \bsk-(?=[\w-]{{16}}) | \bBearer\ (?=[\w.~+/=-])
      | authorization\\?['"]?[:=]\ ?\\?['"]?(?:Basic|Token|Digest|ApiKey)(?:\ |%20)
      | (?<!\(){_NAME}\\?['"]?(?:=|:\ ?)(?!\[redacted)
      | --(?!no-|max-)[\w-]{{0,40}}(?:token|key|secret|password)(?:\ |['"],\s{{0,40}})(?!['"]?--)
    )
    (?!\[?['"]?(?:None\b|null\b|\[redacted|\(secret[:)]))
    (?P<value>\[\s{{0,40}}{_VALUE}(?:,\s{{0,40}}{_VALUE}){{0,200}} | {_VALUE})""",
    re.IGNORECASE | re.VERBOSE,
)
# --api-key is the only flag that takes several secrets.
_MORE_KEYS = re.compile(rf"(--api-key {re.escape(_REDACTED)})(?: (?!-)\S+){{1,200}}")


def redacted(text: str, known: Iterable[str] = ()) -> str:
    for secret in sorted({form for held in known for form in _forms(held)}, key=len, reverse=True):
        if len(secret) >= _SHORTEST:
            text = text.replace(secret, _REDACTED)
    return _MORE_KEYS.sub(r"\1", _BY_ITS_PLACE.sub(_without_values, without_passwords(text)))


def without_passwords(text: str) -> str:
    """Redact passwords in URLs, and a token that is given as a URL's user name."""
    return _IN_A_URL.sub(rf"\1{_REDACTED}", text)


def _without_values(found: re.Match[str]) -> str:
    """Quotes and brackets stay, so that JSON is still JSON."""
    opening = "[" if found["value"].startswith("[") else ""

    def blotted(value: re.Match[str]) -> str:
        quote = next((mark for mark in ('\\"', '"', "'") if value[0].startswith(mark)), "")
        return f"{quote}{_REDACTED}{quote}"

    return found["before"] + opening + re.sub(_VALUE, blotted, found["value"].removeprefix(opening))


def _forms(secret: str) -> Iterator[str]:
    """A log has it as it is, as JSON, as Python prints it, or one line at a time."""
    as_json = json.dumps(secret)[1:-1]
    yield from (secret, as_json, repr(secret)[1:-1], repr(as_json)[1:-1], *map(str.strip, secret.splitlines()))
    yield from (found[0].removeprefix(found[1]) for found in _IN_A_URL.finditer(secret))
    yield from re.findall(r"(?:Bearer|Basic) (\S+)", secret)


def secrets_in(stored: str) -> list[str]:
    """The secrets in one of a node's files: a bare key or token, or a door's, a release's or the chat UI's JSON."""
    with contextlib.suppress(ValueError):
        if isinstance(record := json.loads(stored), dict):
            return _secrets_in(record)
    return [stored.strip()]


def _secrets_in(record: Mapping[str, Any]) -> list[str]:
    settings = record.get("settings", {})
    held = [*record.get("keys", ()), *settings.get("keys", ()), *record.get("env", {}).values()]
    held += [record.get("key"), record.get("session_key")]
    # These have harmless variables too. An older release.json may have a secret in clear.
    apps = [app.get("runtime_env", {}).get("env_vars", {}) for app in record.get("applications", ())]
    for env in (record.get("spec", {}).get("env", {}), settings.get("env", {}), *apps):
        given = {name: value for name, value in env.items() if value}
        held += [given[name] for name, value in shown(given).items() if value == HIDDEN]
    return [secret for secret in held if secret and secret != HIDDEN]
