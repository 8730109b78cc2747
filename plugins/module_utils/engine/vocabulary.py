"""gpt-oss's vocabulary, which openai-harmony would download at every engine's first start.

It is the model's own tokenizer in another format, so it is written from that. oss-harmony has it built in.
"""

from __future__ import annotations

import base64
import hashlib
import importlib.metadata
import json
from collections.abc import Iterable, Mapping
from pathlib import Path

from ..base.system import replacing

FILE = "o200k_base.tiktoken"
# Harmony refuses any other file.
SHA256 = "446a9538cb6c348e3516120d7c08b09f57c36495e2acfffe59a5bf8b0cfb1a2d"
# The special tokens come after these.
RANKS = 199_998
_FOLDER_VARIABLE = "TIKTOKEN_ENCODINGS_BASE"


class NoVocabulary(Exception):
    pass


def tiktoken_text(vocabulary: Mapping[str, int]) -> bytes:
    """Byte-level BPE spells a visible byte as itself, and the other bytes, in order, from U+0100 on."""
    unseen = [byte for byte in range(256) if chr(byte) == " " or not chr(byte).isprintable()]
    to_bytes = dict(enumerate(unseen, 256))
    ranked = sorted((rank, token) for token, rank in vocabulary.items() if rank < RANKS)
    return b"".join(
        b"%s %d\n" % (base64.b64encode(token.translate(to_bytes).encode("latin-1")), rank) for rank, token in ranked
    )


def vocabulary_variables(folders: Iterable[str], home: Path, env: Mapping[str, str]) -> dict[str, str]:
    """Write the file if one of the folders holds a gpt-oss model, and tell Harmony where it is."""
    if env.get(_FOLDER_VARIABLE) or env.get("TIKTOKEN_RS_CACHE_DIR"):
        return {}
    model = next(filter(_is_gpt_oss, map(Path, folders)), None)
    if not (model and any(importlib.metadata.distributions(name="openai-harmony"))):
        return {}
    path, tokenizer = home / ".cache/harmony" / FILE, model / "tokenizer.json"
    try:
        if not (path.exists() and _is_right(path.read_bytes())):
            text = tiktoken_text(json.loads(tokenizer.read_bytes())["model"]["vocab"])
            if not _is_right(text):
                raise ValueError("it has other tokens")
            path.parent.mkdir(parents=True, exist_ok=True)
            with replacing(path) as draft:
                draft.write_bytes(text)
    except (OSError, ValueError, LookupError, TypeError, AttributeError) as error:
        raise NoVocabulary(
            f"{FILE} cannot be made from {tokenizer} ({error}), so the engine will download it. "
            f"If the node has no internet access, set {_FOLDER_VARIABLE} in `env` to a folder that has the file."
        ) from error
    return {_FOLDER_VARIABLE: str(path.parent)}


def _is_gpt_oss(folder: Path) -> bool:
    try:
        return bool(json.loads((folder / "config.json").read_bytes())["model_type"] == "gpt_oss")
    except (OSError, ValueError, LookupError, TypeError):
        return False


def _is_right(text: bytes) -> bool:
    return hashlib.sha256(text).hexdigest() == SHA256
