"""Rackrail's own speed, each figure as a ratio within one run. A missed target is shown, and fails nothing."""

import pytest
from nodes import fresh_lab

ROWS = []


@pytest.fixture(scope="module")
def lab(tmp_path_factory):
    yield from fresh_lab(tmp_path_factory.mktemp("variables"))


@pytest.fixture
def record():
    def add(what, figure, detail, *, most=None, least=None):
        holds = figure >= least if most is None else figure <= most
        target = f"at least {least}" if most is None else f"at most {most}"
        ROWS.append(f"{'holds ' if holds else 'MISSED'} {what}: {figure:.3g}, {target} ({detail})")

    return add


def pytest_terminal_summary(terminalreporter):
    for row in ROWS:
        terminalreporter.write_line(row)
