"""The files beside the inventory that a service names. Their content goes into its release, and so to its nodes."""

import dataclasses
from pathlib import Path

from ..base import parsers
from ..base.problems import Problems, refusal
from ..engines.vllm.flags import CHAT_TEMPLATE, relative_template
from .service import Service
from .verify import with_recordings


def with_local_files(service: Service, folder: Path) -> Service:
    """A chat template that is not in `folder` is left for the engine to find in its image."""
    problems = Problems()
    with problems.collect("verify"):
        if any(answer.audio for answer in service.verify):
            service = dataclasses.replace(service, verify=with_recordings(service.verify, folder.joinpath))
    with problems.collect(f"args.{CHAT_TEMPLATE}"):
        if (name := relative_template(service.args)) and (folder / name).is_file():
            service = dataclasses.replace(service, args={**service.args, CHAT_TEMPLATE: _template(folder / name)})
    problems.raise_any()
    return service


def _template(path: Path) -> str:
    """vLLM takes the template itself in place of a path."""
    try:
        with path.open(encoding="utf-8-sig") as stream:
            text = stream.read(parsers.LONGEST_WORD + 1)
    except (OSError, UnicodeError) as error:
        raise refusal(
            f"cannot read {path} as UTF-8 text ({error})", "Save it as UTF-8, and let this user read it."
        ) from None
    if "{" not in text:
        raise refusal(f"{path} is not a Jinja template", "Give the template's own file.")
    return parsers.word(text)
