"""The names of the tool and reasoning parsers that a release brings."""

import ast
import re

from .source import Source, UnreadableError, assignments, string


def _registered(source: Source, packages: tuple[str, ...], table: str, manager: str) -> set[str]:
    """Later releases list them in a table. Before that, each class registers itself with a decorator."""
    for package in packages:
        if isinstance(listed := dict(assignments(source.tree(package).body)).get(table), ast.Dict):
            return set(map(string, listed.keys))
    text = source.text(*(f"{package.replace('.', '/')}/*.py" for package in packages))
    calls = re.findall(rf"^@{manager}\.register_module\(([^)]*)\)", text, re.MULTILINE)
    if not calls:
        raise UnreadableError(f"nothing registers with {manager}")
    return {name for call in calls for name in re.findall(r"""["']([\w-]+)["']""", call)}


def tool_parsers(source: Source) -> set[str]:
    packages = ("vllm.tool_parsers", "vllm.entrypoints.openai.tool_parsers")
    return _registered(source, packages, "_TOOL_PARSERS_TO_REGISTER", "ToolParserManager")


def reasoning_parsers(source: Source) -> set[str]:
    return _registered(source, ("vllm.reasoning",), "_REASONING_PARSERS_TO_REGISTER", "ReasoningParserManager")
