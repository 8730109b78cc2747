"""Slips inside an inventory or a vars file, which Ansible passes over or only warns of.

The messages have keys and line numbers but never a value, since that may be a secret.
"""

import contextlib
import json
import re
import shlex
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass
from pathlib import Path

import yaml
from yaml import MappingNode, Node, ScalarNode, SequenceNode
from yaml.constructor import SafeConstructor

from ..base.problems import Problem, Refusal, closest, did_you_mean
from ..settings.cluster import GROUP

SETTING = re.compile(r"rackrail[_-]", re.IGNORECASE)
_OURS = re.compile(r"rackrail[_-]|ansible_", re.IGNORECASE)
_SECTIONS = ("hosts", "vars", "children")
_TAGS = ("tag:yaml.org,2002:", "!vault", "!unsafe")
_MERGE = "tag:yaml.org,2002:merge"
_TIMESTAMP = "tag:yaml.org,2002:timestamp"
_LOADER = getattr(yaml, "CSafeLoader", yaml.SafeLoader)


@dataclass(frozen=True)
class Variables:
    """A mapping of variables: a vars file, or in an inventory a group's `vars` or a host."""

    file: Path
    node: MappingNode


def parse(file: Path, text: str) -> Node | None:
    """The nodes still have every key and its line, and nothing is decrypted or run. Bad YAML raises Refusal."""
    try:
        root: Node | None = yaml.compose(text.encode(errors="replace"), _LOADER)
    except yaml.YAMLError as error:
        # Ansible tries JSON first, which may be indented with tabs.
        with contextlib.suppress(ValueError):
            json.loads(text)
            return None
        raise _not_yaml(file, error, text) from None
    for node in _walk(root):
        if not node.tag.startswith(_TAGS):
            raise Refusal(_at(file, node, "a value that begins with ! is read as a tag", "Put it in quotes."))
        if isinstance(node, MappingNode) and not all(isinstance(key, ScalarNode) for key, __ in node.value):
            raise Refusal(_at(file, node, "a value that begins with {{ is read as a mapping", "Put it in quotes."))
        if isinstance(node, ScalarNode) and node.tag == _TIMESTAMP:
            try:
                SafeConstructor().construct_yaml_timestamp(node)
            except ValueError:
                raise Refusal(
                    _at(file, node, "there is no such day or time", "Correct it. Write a date as YEAR-MONTH-DAY.")
                ) from None
    return root


def _not_yaml(file: Path, error: yaml.YAMLError, text: str) -> Refusal:
    fix = "Indent with spaces, and put quotes around a value that has `: ` or begins with a special character."
    if isinstance(error, yaml.MarkedYAMLError) and error.problem_mark:
        line, what = error.problem_mark.line + 1, re.sub(r" '\w{2,}'", "", str(error.problem))
        # An open quote or bracket shows only further on.
        if error.context_mark and error.context_mark.line + 1 < line:
            what += f", {error.context} from line {error.context_mark.line + 1}"
    else:
        line = text.encode(errors="replace")[: getattr(error, "position", 0)].count(b"\n") + 1
        what, fix = "it has a control character", "Save the file as UTF-8 text."
    return Refusal(Problem(f"this is not valid YAML ({what})", fix, f"{file}:{line}"))


def repeated_variables(mappings: Sequence[Variables]) -> Iterator[Problem]:
    """Keys given twice in Rackrail's settings, in `ansible_` variables, and in variables that their templates use."""
    values: dict[str, list[Node]] = {}
    for mapping in mappings:
        for key, value in _entries(mapping.node):
            values.setdefault(key.value, []).append(value)
    ours, waiting = set(), [name for name in values if _OURS.match(name)]
    while waiting:
        if (name := waiting.pop()) not in ours:
            ours.add(name)
            waiting += _names_in_templates(values[name]) & values.keys()
    for mapping in mappings:
        for source in _merged(mapping.node):
            yield from _repeats(mapping.file, (key for key, __ in source.value if key.value in ours))
        for key, value in _entries(mapping.node):
            if key.value in ours:
                for node in _walk(value):
                    if isinstance(node, MappingNode):
                        yield from _repeats(mapping.file, (inner for inner, __ in node.value))


def wrapped_settings(variables: Variables, owner: str) -> Iterator[Problem]:
    """A vars file that is written like an inventory sets one variable, `vars`, and no setting."""
    for key, value in _entries(variables.node):
        if key.value in ("vars", "all", GROUP, owner) and _holds_settings(value):
            fix = f"Take out `{key.value}:`, and begin each setting at the start of its line."
            yield _at(variables.file, key, f"Ansible does not see the settings under {key.value}", fix)


def read_groups(file: Path, groups: MappingNode) -> Iterator[Problem | Variables]:
    """The slips of a YAML inventory's structure, and its mappings of variables."""
    yield from _repeats(file, (key for key, __ in groups.value))
    for name, group in _entries(groups):
        sections = list(_entries(group))
        is_group = isinstance(group, MappingNode) and any(key.value in _SECTIONS for key, __ in sections)
        if SETTING.match(name.value) and not is_group and not _is_null(group):
            fix = f"Put it under a group's `vars`, or in group_vars/{GROUP}.yml."
            yield _at(file, name, f"Ansible takes {name.value} for a group, and not for a setting", fix)
            continue
        if isinstance(group, MappingNode):
            yield from _repeats(file, (key for key, __ in group.value))
        for key, section in sections:
            yield from _read_section(file, name.value, key, section)


def _read_section(file: Path, group: str, key: Node, section: Node) -> Iterator[Problem | Variables]:
    if key.value not in _SECTIONS:
        is_ours = group in ("all", GROUP) or _OURS.match(key.value) or _holds_settings(section)
        if is_ours or closest(key.value.lower(), _SECTIONS, 0.7):
            fix = did_you_mean(key.value.lower(), _SECTIONS, "Indent it under `hosts`, `vars` or `children`.")
            yield _at(file, key, f"Ansible skips {key.value} in the group {group}", fix)
    elif not isinstance(section, MappingNode):
        return
    elif key.value == "children":
        yield from read_groups(file, section)
    elif key.value == "vars":
        yield Variables(file, section)
    else:
        yield from _repeats(file, (host for host, __ in section.value))
        yield from (Variables(file, host) for __, host in _entries(section) if isinstance(host, MappingNode))


def repeats_in_ini(file: Path, text: str) -> Iterator[Problem]:
    section, first_lines = "", dict[tuple[str, str, str], int]()
    for number, line in enumerate(map(str.strip, text.removeprefix("\ufeff").split("\n")), 1):
        if heading := re.fullmatch(r"\[([^\]\s]+)\]\s*(#.*)?", line):
            section = heading[1]
        elif not line.startswith(("#", ";")):
            host, *assignments = ["", line] if section.endswith(":vars") else _words(line) or [""]
            for name in filter(_OURS.match, (assignment.partition("=")[0].strip() for assignment in assignments)):
                if (section, host, name) in first_lines:
                    yield _given_twice(file, name, first_lines[section, host, name], number)
                first_lines.setdefault((section, host, name), number)


def _words(line: str) -> list[str]:
    try:
        return shlex.split(line, comments=True)
    except ValueError:
        return []


def _repeats(file: Path, keys: Iterable[Node]) -> Iterator[Problem]:
    first_lines: dict[str, int] = {}
    for key in (key for key in keys if key.tag != _MERGE):
        if key.value in first_lines:
            yield _given_twice(file, key.value, first_lines[key.value], key.start_mark.line + 1)
        first_lines.setdefault(key.value, key.start_mark.line + 1)


def _given_twice(file: Path, name: str, first: int, second: int) -> Problem:
    what = f"{name} is given twice, and Ansible drops the one on line {first}"
    return Problem(what, "Join the two, or take one out.", f"{file}:{second}")


def _at(file: Path, node: Node, what: str, fix: str) -> Problem:
    return Problem(what, fix, f"{file}:{node.start_mark.line + 1}")


def _walk(root: Node | None) -> Iterator[Node]:
    """Each value once, however many aliases lead to it."""
    seen, waiting = set(), [root] if root else []
    while waiting:
        if (node := waiting.pop()) not in seen:
            seen.add(node)
            yield node
            if isinstance(node, MappingNode):
                waiting += [value for __, value in reversed(node.value)]
            elif isinstance(node, SequenceNode):
                waiting += reversed(node.value)


def _merged(mapping: Node) -> list[MappingNode]:
    """The mapping, and those that `<<` brings into it."""
    found = [mapping] if isinstance(mapping, MappingNode) else []
    for source in found:
        for value in (value for key, value in source.value if key.tag == _MERGE):
            merged = value.value if isinstance(value, SequenceNode) else [value]
            found.extend(node for node in merged if isinstance(node, MappingNode) and node not in found)
    return found


def _entries(mapping: Node) -> Iterator[tuple[Node, Node]]:
    return ((key, value) for source in _merged(mapping) for key, value in source.value if key.tag != _MERGE)


def _holds_settings(root: Node) -> bool:
    return any(SETTING.match(key.value) for node in _walk(root) for key, __ in _entries(node))


def _is_null(node: Node) -> bool:
    return node.tag.endswith(":null")


def _names_in_templates(values: Iterable[Node]) -> set[str]:
    texts = (node.value for value in values for node in _walk(value) if isinstance(node, ScalarNode))
    return {name for text in texts if "{{" in text or "{%" in text for name in re.findall(r"\w+", text)}
