"""Taking secrets out of text that is to be shown or sent."""

from __future__ import annotations

import re
from collections.abc import Iterable

_HIDDEN = "[redacted]"
# A shorter one would blot out words, and be told by the gaps.
_SHORTEST = 6
_SECRET = re.compile(
    r"""(\bhf_(?=[A-Za-z0-9]{20})|\bsk-(?=[\w-]{16})|\bBearer\ )[\w.~+/=-]+
    | (://[^/\s:@]{0,200}:)[^/\s@]{1,200}(?=@)
    | ((?:api[_-]?keys?|[_-]key|[_-]token|secret|password|credentials?)['"]?(?:=|:\ ?)\[?['"]?|--api-key\ )
      (?!None\b|null\b|\[redacted)[^\s'",\]]+""",
    re.IGNORECASE | re.VERBOSE,
)


def redacted(text: str, known: Iterable[str] = ()) -> str:
    for secret in sorted(set(known), key=len, reverse=True):
        if len(secret) >= _SHORTEST:
            text = text.replace(secret, _HIDDEN)
    return _SECRET.sub(lambda found: f"{found[1] or found[2] or found[3]}{_HIDDEN}", text)
