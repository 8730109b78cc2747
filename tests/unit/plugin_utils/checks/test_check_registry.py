from ansible_collections.rackrail.vllm.plugins.plugin_utils.checks.registry import CHECKS
from ansible_collections.rackrail.vllm.plugins.plugin_utils.settings.checks import CHECK_NAMES


def test_the_checks_that_can_be_waived_are_those_that_exist():
    assert sorted(CHECK_NAMES) == sorted(CHECKS)
