"""Which variables and flags are secret, and so stay out of plans, diffs, exports and bundles."""

import functools
import re
from collections.abc import Mapping
from typing import Any

from ...module_utils.engine.screening import HIDDEN
from .tables import table
from .vaulted import Vaulted

_NAME_OF_A_SECRET = re.compile(r"(^|_)(TOKEN|KEY|SECRET|PASSWORD|CREDENTIALS?)$", re.IGNORECASE)
_LIKELY_NAME = re.compile(
    r"PASSWORD|PASSWD|PASSPHRASE|PASSCODE|SECRET|CREDENTIAL|(API|ACCESS|PRIVATE|LICENSE)_?KEY|AUTHORIZATION"
    r"|(TOKEN|(?<!BY)PASS|PWD|(^|_)(KEY|PW|PIN|AUTH|DSN|COOKIE))(_?\d+)?$",
    re.IGNORECASE,
)
_URL_WITH_PASSWORD = re.compile(r"://[^/\s:@]*:[^/\s@]+@")
# A token as the user name (except for SSH), a password that has a slash in it, and a signed link.
_LIKELY_URL = re.compile(
    r"(?<!ssh)://[^/\s@]+@|://[^/\s:@]*:(?!\d+/)[^\s@]+@"
    r"|://\S*[?&;][\w-]*(token|key|secret|password|signature|sig)=[^&\s]",
    re.IGNORECASE,
)
_NUMBER_OR_BOOLEAN = re.compile(r"[+-]?(\d+\.?\d*|\.\d+)(e[+-]?\d+)?|true|false|yes|no|on|off|", re.IGNORECASE)


def is_secret(name: str, value: str) -> bool:
    """A variable is secret unless it is known to be harmless."""
    if name in table("harmless")["own"]:
        return is_secret_field("", value)
    return is_secret_field(name, value) or not (is_of_the_stack(name) or is_number_or_boolean(value))


def is_secret_field(name: str, value: Any) -> bool:
    """A flag's value, or a text or number within it, is shown unless something says that it is secret."""
    if value is None or isinstance(value, bool):
        return False
    text = str(value)
    if isinstance(value, Vaulted):
        choices = table("harmless")["choices"].get(name)
        return not (choices and re.fullmatch(choices, text))
    # vLLM counts tokens in flags such as max-prompt-adapter-token.
    name = "" if name.startswith("max-") else name.replace("-", "_").replace(".", "_")
    return is_plainly_secret(name, text) or bool(_LIKELY_NAME.search(name) or _LIKELY_URL.search(text))


def is_plainly_secret(name: str, value: str) -> bool:
    """Whether it is so clearly a secret that we refuse it in a place where it would be shown."""
    return bool(_NAME_OF_A_SECRET.search(name) or _URL_WITH_PASSWORD.search(value))


def is_number_or_boolean(value: Any) -> bool:
    return bool(_NUMBER_OR_BOOLEAN.fullmatch(str(value)))


def is_of_the_stack(name: str) -> bool:
    return name in _known_names() or name.startswith(tuple(table("harmless")["prefixes"]))


@functools.cache
def _known_names() -> frozenset[str]:
    of_vllm = (name for names in table("vllm_releases")["variables"].values() for name in names)
    return frozenset((*of_vllm, *table("harmless")["names"]))


def shown(env: Mapping[str, str]) -> dict[str, str]:
    return {name: HIDDEN if is_secret(name, value) else str(value) for name, value in env.items()}


def shown_fields(value: Any, name: str = "") -> Any:
    """Any structure, such as a Serve application's config. Ray keeps variables under `env_vars`."""
    if isinstance(value, Mapping):
        if name == "env_vars":
            return shown(value)
        return {key: shown_fields(item, str(key)) for key, item in value.items()}
    if isinstance(value, (list, tuple)):
        return [shown_fields(item, name) for item in value]
    return HIDDEN if is_secret_field(name, value) else value
