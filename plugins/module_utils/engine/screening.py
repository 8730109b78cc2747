"""Hiding secrets in what a node reports of its stored releases.

A node does not know what came from a vault, and a value that was stored in clear may be a secret by now. So discovery
and a diff show the old value of a variable or a flag only where the new one is shown too.
"""

from __future__ import annotations

import re
from collections.abc import Collection, Iterable, Mapping, Sequence
from typing import Any, Final, cast

from ..base.system import digest, record_text
from ..contracts.release import Common, Outline, ReleaseSpec, StoredRelease
from .launcher import PLACEHOLDER, filled

HIDDEN = "(secret)"
NOT_SHOWN = "(not shown)"
# A value of these characters alone cannot be a URL or a mapping with a password in it.
_SIMPLE = re.compile(r"[\w .,:=+/-]*")
_TYPE_FLAGS = ("--dtype", "--kv-cache-dtype")
_DIGEST: Final = "secret_env"


def hidden_names(spec: ReleaseSpec) -> list[str]:
    """The names of the values that belong in the release's secrets.json."""
    return sorted([*(name for name, value in spec["env"].items() if value == HIDDEN), *spec.get("secret_args", ())])


def without(text: str | None, secrets: Iterable[str]) -> str | None:
    for secret in sorted(secrets, key=len, reverse=True):
        text = text and text.replace(secret, HIDDEN)
    return text


def cache_types(spec: Common) -> list[str]:
    """The values of the flags on which two pools must agree to exchange a KV cache."""
    return [word for flag, word in _with_flags(spec["serve"] or ()) if flag in _TYPE_FLAGS and not _is_flag(word)]


def outline(spec: ReleaseSpec, secrets: Mapping[str, str]) -> Outline:
    """The spec, with digests of the real variables and flags. They are the same whichever values are secret."""
    of_flags = spec.get("secret_args", ())
    env = {**spec["env"], **{name: value for name, value in secrets.items() if name not in of_flags}}
    serve = filled(spec["serve"] or (), secrets)
    words = [word if flag in _TYPE_FLAGS or _is_flag(word) else NOT_SHOWN for flag, word in _with_flags(serve[3:])]
    kept = cast("Common", {key: value for key, value in spec.items() if key not in (_DIGEST, "secret_args")})
    return {
        **kept,
        "env": digest(env),
        "serve": [*serve[:3], *words] or None,
        "serve_digest": digest(serve),
        "ray": {**spec["ray"], "argv": digest(filled(spec["ray"]["argv"], secrets))} if spec["ray"] else None,
    }


def settings_of(spec: ReleaseSpec) -> dict[str, str]:
    """Its flags, with their dashes, and its variables."""
    flags: dict[str, list[str]] = {}
    for flag, word in _with_flags(spec["serve"] or ()):
        if flag:
            flags.setdefault(flag, []).extend([] if word == flag else [word.removeprefix(f"{flag}=")])
    return {**{flag: " ".join(words) for flag, words in flags.items()}, **spec["env"]}


def reported_settings(spec: ReleaseSpec, public: Collection[str]) -> dict[str, str]:
    """Every name, with a value only if it is `public` now. One that could hold a password is given as a digest."""

    def reported(name: str, value: str) -> str:
        if value and name not in public:
            return NOT_SHOWN
        return value if _SIMPLE.fullmatch(value) else f"{NOT_SHOWN} {digest(value)}"

    return {name: reported(name, value) for name, value in settings_of(spec).items()}


def release_diff(before: StoredRelease | None, after: StoredRelease) -> dict[str, str]:
    """Compare two release.json. The secrets' digest is left out, as a weak password could be guessed from it."""
    new: ReleaseSpec = {**after["spec"], _DIGEST: HIDDEN}
    if not before:
        return {"before": "", "after": record_text({**after, "spec": new})}
    old: ReleaseSpec = {**before["spec"], _DIGEST: HIDDEN}
    if before["spec"].get(_DIGEST) != after["spec"].get(_DIGEST):
        new[_DIGEST] = "(other secrets)"
    old["env"] = beside(old["env"], new["env"])
    old["serve"] = old["serve"] and _argv_beside(old["serve"], new["serve"] or ())
    if old["ray"]:
        old["ray"] = {**old["ray"], "argv": _argv_beside(old["ray"]["argv"], new["ray"]["argv"] if new["ray"] else ())}
    return {"before": record_text({**before, "spec": old}), "after": record_text({**after, "spec": new})}


def beside(old: Any, new: Any) -> Any:
    """An old value, as far as it may be shown beside the new one, which the plan has screened."""
    if isinstance(old, Mapping):
        return {key: beside(item, new.get(key) if isinstance(new, Mapping) else None) for key, item in old.items()}
    if isinstance(old, list):
        items = new if isinstance(new, list) else []
        return [beside(item, items[at] if at < len(items) else None) for at, item in enumerate(old)]
    if old in (new, None, HIDDEN) or isinstance(old, bool):
        return old
    if new == HIDDEN or PLACEHOLDER.search(str(new)):
        return new
    return old if new is not None and _SIMPLE.fullmatch(str(old)) else NOT_SHOWN


def _argv_beside(old: Sequence[str], new: Sequence[str]) -> list[str]:
    values: dict[str, list[str]] = {}
    for flag, word in _with_flags(new):
        if not _is_flag(word):
            values.setdefault(flag, []).append(word)
    left = {flag: iter(words) for flag, words in values.items()}
    return [
        word if _is_flag(word) else beside(word, next(left.get(flag, iter(())), None))
        for flag, word in _with_flags(old)
    ]


def _with_flags(argv: Sequence[str]) -> list[tuple[str, str]]:
    """Each word, after the flag to which it belongs."""
    pairs, flag = [], ""
    for word in argv:
        if _is_flag(word.partition("=")[0]):
            flag = word.partition("=")[0]
        pairs.append((flag, word))
    return pairs


def _is_flag(word: str) -> bool:
    return bool(re.fullmatch(r"--[A-Za-z][\w.+-]*", word))
