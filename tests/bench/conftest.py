"""Rackrail's own speed, each figure as a ratio within one run. A missed target is shown, and fails nothing."""

import pytest

ROWS = []


def pytest_addoption(pluginmanager):
    pluginmanager.import_plugin("labs")


@pytest.fixture(scope="module")
def lab(labs):
    """A new one for each file, so that nothing left running takes from a measurement."""
    return labs.replace()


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
