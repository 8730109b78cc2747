from pathlib import Path

import pytest

from ansible_collections.rackrail.vllm.plugins.plugin_utils.components.registry import COMPONENTS

ROLES = Path(__file__).parents[4] / "roles"


@pytest.mark.parametrize("component", COMPONENTS, ids=lambda component: component.name)
def test_each_component_has_its_role(component):
    assert (ROLES / (component.role or component.name) / "tasks/main.yml").is_file()
