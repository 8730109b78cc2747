"""An engine's own parser, and a report of its versions, flags and variables. Runs under the engine's Python."""

# A program, not a module: it prints and exits.
# pylint: disable=ansible-bad-function

from __future__ import annotations

import argparse
import importlib
import importlib.metadata
import importlib.util
import json
import os
import platform
import re
import runpy
import sys
from collections.abc import Sequence
from pathlib import Path
from typing import Any

MARK = "rackrail-engine-report "
LOADER_PACKAGES = {
    "runai_streamer": "runai_model_streamer",
    "fastsafetensors": "fastsafetensors",
    "instanttensor": "instanttensor",
}
_ARITY: dict[object, str] = {0: "none", "?": "optional", "*": "optional"}
_TOOL_PARSERS, _REASONING = ("vllm.tool_parsers", "vllm.entrypoints.openai.tool_parsers"), ("vllm.reasoning",)
_AUDIO_DECODERS = ("soundfile", "av", "torchcodec")
_READ_DIRECTLY = re.compile(r"""(?:getenv\(|environ\.get\(|environ\[)\s*["'](VLLM_\w+)["'](?!\]\s*=[^=])""")


def _version(package: str) -> str | None:
    try:
        return importlib.metadata.version(package)
    except importlib.metadata.PackageNotFoundError:
        return None


def _runtime() -> str | None:
    built = sys.modules.get("torch.version")
    rocm, cuda = getattr(built, "rocm", None) or getattr(built, "hip", None), getattr(built, "cuda", None)
    return f"ROCm {rocm}" if rocm else f"CUDA {cuda}" if cuda else None


def _variables() -> list[str]:
    """Those that vLLM declares, and those that it reads without."""
    names = set(getattr(sys.modules.get("vllm.envs"), "environment_variables", ()))
    for folder in getattr(sys.modules.get("vllm"), "__path__", ()):
        for path in Path(folder).rglob("*.py"):
            names.update(_READ_DIRECTLY.findall(path.read_text(errors="replace")))
    return sorted(name for name in names if name.startswith("VLLM_"))


def _registered(manager: str, modules: Sequence[str], field: str) -> list[str]:
    """With those that plugins have added. Empty if this release keeps them somewhere else."""
    for name in modules:
        try:
            registry = getattr(importlib.import_module(name), manager)
        except Exception:
            continue
        return sorted({*getattr(registry, field, ()), *getattr(registry, "lazy_parsers", ())})
    return []


def _report(parser: argparse.ArgumentParser | None) -> None:
    options = (
        {flag: action for flag, action in parser._option_string_actions.items() if flag[:2] == "--"} if parser else {}
    )
    words = {
        flag: list(action.choices) for flag, action in options.items() if isinstance(action.choices, (list, tuple))
    }
    report = {
        "vllm": _version("vllm"),
        "ray": _version("ray"),
        "python": platform.python_version(),
        "runtime": _runtime(),
        "flags": sorted(options) if parser else None,
        "choices": {flag: [str(word) for word in choices] for flag, choices in words.items()},
        "arity": {flag: _ARITY.get(action.nargs, "value") for flag, action in options.items()},
        "variables": _variables(),
        "tool_parsers": _registered("ToolParserManager", _TOOL_PARSERS, "tool_parsers") if parser else [],
        "reasoning_parsers": _registered("ReasoningParserManager", _REASONING, "reasoning_parsers") if parser else [],
        "decodes_audio": any(map(importlib.util.find_spec, _AUDIO_DECODERS)),
        "lacks_loaders": [name for name, package in LOADER_PACKAGES.items() if not importlib.util.find_spec(package)],
    }
    print("\n" + MARK + json.dumps(report), flush=True)
    os._exit(0)


class _Caught(BaseException):
    """Passes through whatever vLLM's start-up catches."""


def serve_parser() -> argparse.ArgumentParser:
    """The parser's module and its help text differ between releases, so catch it as it is about to be used."""
    parse, argv = argparse.ArgumentParser.parse_known_args, sys.argv

    def intercept(parser: argparse.ArgumentParser, *args: Any, **kwargs: Any) -> Any:
        for action in parser._actions:
            if isinstance(action.choices, dict) and "serve" in action.choices:
                raise _Caught(action.choices["serve"])
        return parse(parser, *args, **kwargs)

    argparse.ArgumentParser.parse_known_args = intercept  # type: ignore[assignment, method-assign]
    sys.argv = ["vllm", "serve", "model"]
    try:
        runpy.run_module("vllm.entrypoints.cli.main", run_name="rackrail")["main"]()
    except _Caught as caught:
        found: argparse.ArgumentParser = caught.args[0]
        return found
    finally:
        argparse.ArgumentParser.parse_known_args, sys.argv = parse, argv  # type: ignore[method-assign]
    raise RuntimeError("vLLM ended before it parsed a command line")


def given_options(arguments: Sequence[str]) -> dict[str, Any]:
    """What `vllm serve MODEL FLAGS` sets, as keywords. Ray takes those, and only vLLM can read its own flags."""
    parser = serve_parser()
    defaults, parsed = (vars(parser.parse_args(list(words))) for words in (arguments[:1], arguments))
    return {name: value for name, value in parsed.items() if value != defaults.get(name)}


def main() -> None:
    # `python3 -` puts the working folder first, where AMD's images have a `vllm` folder that is not the package.
    sys.path[:] = filter(None, sys.path)
    try:
        parser = serve_parser()
    except BaseException as error:
        print(f"{type(error).__name__}: {error}", file=sys.stderr, flush=True)
        parser = None
    _report(parser)


if __name__ == "__main__":
    main()
