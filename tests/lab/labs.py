"""A pytest plugin for every suite that needs a lab: its fixtures, and the order of the tests.

A machine has room for one lab. A fixture says in which conditions it can use the running one, and in which its tests
leave it. Any other lab is replaced. So tests pass in any order, and the order decides only how long they take.

PYTEST_DONT_REWRITE, since a conftest may import this before it is a plugin.
"""

import pytest
from nodes import Lab
from running import rackrail, rackrail_json

FRESH = "two nodes that nothing has changed"
USED = "two nodes with software, models and services, and the inventory's rails"
REWIRED = "the same, with other rails"
RUINED = "of no use to another test"

# Files run in the order of the first of these fixtures that they use, which takes the fewest new labs.
CHEAPEST_ORDER = (
    "no_lab",
    "untouched_lab",
    "fresh_lab",
    "fresh_nodes",
    "shared_lab",
    "lab_to_rewire",
    "lab_to_ruin",
)


def pytest_addoption(parser):
    parser.addoption("--reverse", action="store_true", help="run the tests backwards, to show that none needs another")


@pytest.hookimpl(trylast=True)
def pytest_collection_modifyitems(config, items):
    fixtures = {item.path: set() for item in items}
    for item in items:
        fixtures[item.path].update(item.fixturenames)

    def rank(item):
        ranks = (place for place, name in enumerate(CHEAPEST_ORDER) if name in fixtures[item.path])
        return next(ranks, len(CHEAPEST_ORDER))

    items.sort(key=rank)
    if config.getoption("reverse"):
        items.reverse()


class Labs:
    """Starts and replaces the lab. `lab` stays the same object, and describes whichever lab is running."""

    def __init__(self, session, scratch):
        self.lab, self.condition = Lab(scratch), RUINED
        self._session, self._failures_at_start = session, 0

    def down(self):
        self.condition = RUINED
        rackrail("lab", "down")

    def up(self, *options):
        """Start a lab, or take over the one that is running."""
        self._failures_at_start = self._session.testsfailed
        self.lab.read(rackrail_json("lab", "up", *options)["inventory"])
        return self.lab

    def replace(self, *options):
        """A new lab, which no later test gets unless `condition` is set."""
        self.down()
        return self.up(*options)

    def lend(self, *accepted, leaves, build=None):
        """The running lab if its condition is accepted. Otherwise `build` makes one, by default of fresh nodes."""
        # A test that failed may have left anything behind.
        if self.condition not in accepted or self._session.testsfailed > self._failures_at_start:
            (build or self.replace)()
        self.condition = leaves
        return self.lab

    def lend_without_services(self, *accepted, leaves):
        self.lend(*accepted, leaves=leaves).remove_services()
        return self.lab


@pytest.fixture(scope="session")
def labs(request, tmp_path_factory):
    labs = Labs(request.session, tmp_path_factory.mktemp("variables"))
    yield labs
    labs.down()


@pytest.fixture
def no_lab(labs):
    labs.down()
    yield
    labs.down()


@pytest.fixture(scope="module")
def untouched_lab(labs):
    """Fresh nodes, for a file that changes nothing on them."""
    return labs.lend(FRESH, leaves=FRESH)


@pytest.fixture(scope="module")
def fresh_lab(labs):
    """Fresh nodes, for a file that deploys to them."""
    return labs.lend(FRESH, leaves=USED)


@pytest.fixture(scope="module")
def shared_lab(labs):
    """Nodes with no service. They may have software and models from other files."""
    return labs.lend_without_services(FRESH, USED, leaves=USED)


@pytest.fixture(scope="module")
def lab_to_rewire(labs):
    """As `shared_lab`, for a file that leaves other rails than the inventory's."""
    return labs.lend_without_services(FRESH, USED, leaves=REWIRED)


@pytest.fixture(scope="module")
def lab_to_ruin(labs):
    """As `shared_lab`, for a file after which the nodes are of no use to another."""
    return labs.lend_without_services(FRESH, USED, leaves=RUINED)


@pytest.fixture(scope="module")
def lab(shared_lab):
    """A file that needs another lab overrides this."""
    return shared_lab
