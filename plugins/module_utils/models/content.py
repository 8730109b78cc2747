"""Which files of a model's folder an engine reads, and how two sets of them differ."""

from __future__ import annotations

import os
import re
from collections.abc import Iterator, Mapping, Sequence
from pathlib import Path, PurePosixPath
from typing import Optional

# Each file's SHA-256 by its absolute path, or None while it has not been read.
Files = Mapping[str, Optional[str]]

EXPORT_FOLDERS = ("original", "onnx", "openvino", "coreml", "metal", "runs")
OTHER_RUNTIMES = (".h5", ".msgpack", ".ot", ".onnx", ".onnx_data", ".tflite")
_DEPTH = 2
_WEIGHTS = r".*\.(safetensors|bin|pt|pth|gguf|tensors)"
_FROM_A_TRAINER = r"(optimizer|scheduler|scaler|rng_state|random_states|trainer_state|training_args)([._-].*)?"
# A list of what to leave out, since remote code may read a file of any name.
_NEVER_READ = re.compile(
    rf"\..*|(readme|license|licence|notice|use_policy)([._-].*)?|{_FROM_A_TRAINER}|latest|events\.out\..*|.*~"
    r"|(.*[_-])?(results?|metrics|logs?)([_-].*)?\.(json|txt)|zero_to_fp32\.py"
    r"|.*\.(md|pdf|html|ipynb|png|jpe?g|gif|svg|mp4|wav|log|out|err|csv|jsonl|parquet|arrow|sh|pyc)"
    r"|.*\.(bak|old|orig|new|tmp|part|swp|lock|incomplete|tar|gz|tgz|zip)",
    re.IGNORECASE,
)
_NEVER_ENTERED = re.compile(
    r"\..*|__pycache__|wandb|mlruns|tensorboard|logs?|data(sets?)?|evals?|old|backups?"
    r"|(tmp-)?(checkpoints?|ckpt|global_step|step|epoch|iter)([\d_-].*)?",
    re.IGNORECASE,
)
# Not .gz alone, since CLIP's vocabulary is such a file.
_LEFT_BEHIND = re.compile(rf"\..*|.*\.(tar(\.\w+)?|tgz|zip|bak)|{_FROM_A_TRAINER}\.(pt|pth|bin)", re.IGNORECASE)
_READ_IN_A_SUBFOLDER = re.compile(rf"{_WEIGHTS}|.*\.(json|py|jinja|txt|model|tiktoken|yaml)")
# What loaders look for by name. Any other new file is read only once a file that names it has changed too.
_LOOKED_FOR = re.compile(
    rf"{_WEIGHTS}|.*(config|\.index)\.json|(params|modules|tekken|added_tokens|special_tokens_map)\.json"
    r"|(tokenizer|vocab|merges|chat_template).*|.*\.(jinja|model|tiktoken)"
    r"|(modeling|configuration|tokenization|.*processing)_.*\.py"
)


def engine_files(root: Path) -> list[Path]:
    """`root` is a model's folder, or one file."""
    return [root] if root.is_file() else sorted(_files_in(root, 0))


def _files_in(folder: Path, depth: int) -> Iterator[Path]:
    try:
        entries = list(os.scandir(folder))
    except (FileNotFoundError, NotADirectoryError, PermissionError):
        return
    if depth and any(re.fullmatch(_FROM_A_TRAINER, entry.name) and entry.name[-3:] != ".py" for entry in entries):
        return
    for entry in entries:
        if entry.is_dir():
            if depth < _DEPTH and entry.name not in EXPORT_FOLDERS and not _NEVER_ENTERED.fullmatch(entry.name):
                yield from _files_in(Path(entry.path), depth + 1)
        elif entry.is_file() and _is_read(entry.name, depth):
            yield Path(entry.path)


def _is_read(name: str, depth: int) -> bool:
    if _NEVER_READ.fullmatch(name) or name.endswith(OTHER_RUNTIMES):
        return False
    return not depth or bool(_READ_IN_A_SUBFOLDER.fullmatch(name))


def is_beside_the_model(name: str) -> bool:
    """A hidden file, an archive, a trainer's state, or a file in a folder such as a trainer's checkpoint."""
    *folders, file = name.split("/")
    return bool(_LEFT_BEHIND.fullmatch(file)) or any(map(_NEVER_ENTERED.fullmatch, folders))


def is_weights(path: str) -> bool:
    return bool(re.fullmatch(_WEIGHTS, path))


def is_looked_for(path: str) -> bool:
    return bool(_LOOKED_FOR.fullmatch(PurePosixPath(path).name))


def differences(recorded: Files, found: Files) -> list[str]:
    """The known differences, such as "/srv/ft/model.safetensors has changed". An unread file may differ too."""
    changed = [path for path in recorded if found.get(path) not in (None, recorded[path])]
    gone = [path for path in recorded if path not in found]
    new = [path for path in found if path not in recorded and is_looked_for(path)]
    kinds = ((changed, "has changed"), (gone, "is gone"), (new, "is new"))
    return [f"{path} {how}" for paths, how in kinds for path in sorted(paths)]


def in_doubt(recorded: Files, found: Files) -> list[str]:
    """The files that must be read before they can be called the same."""
    return [path for path in recorded if path in found and found[path] is None]


def summary(differing: Sequence[str]) -> str | None:
    if not differing:
        return None
    more = len(differing) - 1
    return differing[0] + (f" (and {more} more {'files differ' if more > 1 else 'file differs'})" if more else "")
