"""What `ansible-doc` shows. The roles' examples meet real nodes in tests/examples."""

import json
import re

import pytest
import yaml
from ansible.module_utils.common.arg_spec import ArgumentSpecValidator
from running import documentation, run


@pytest.fixture(scope="module")
def roles():
    return {name: own["entry_points"]["main"] for name, own in documentation("role", "roles/*").items()}


def complaints(documented, given):
    """A template's value is not known here, so only its name is."""
    spec = {
        name: {"type": own.get("type"), "required": own.get("required"), "choices": [*own.get("choices", ())] or None}
        for name, own in documented.items()
    }
    spec |= {name: {"type": "raw"} for name in spec if "{{" in str(given.get(name))}
    return ArgumentSpecValidator(spec).validate(given).error_messages


def test_each_role_has_an_example_that_suits_its_options(roles):
    for name, own in roles.items():
        (play,) = yaml.safe_load(own["examples"])
        uses = {use.pop("role"): use for use in play["roles"]}
        assert name in uses
        for used, given in uses.items():
            assert complaints(roles[used]["options"], given) == [], name


def test_each_module_has_an_example_that_suits_its_options():
    for name, own in documentation("module", "plugins/modules/*.py").items():
        given = yaml.safe_load(own["examples"])[-1][name]
        assert complaints(own["doc"].get("options", {}), given or {}) == [], name


def test_the_filters_examples_give_the_results_that_they_show(tmp_path):
    examples = [own["examples"] for own in documentation("filter", "plugins/filter/*.yml").values()]
    # The others take a run's own results.
    shown = {text: json.loads(found[1]) for text in examples if (found := re.search(r"  # (.+)", text))}
    assert len(shown) == 3
    tasks = []
    for text, result in shown.items():
        (task,) = yaml.safe_load(text)
        holds = {"assert": {"that": "said.msg == result"}, "vars": {"result": result}}
        tasks += [{**task, "register": "said"}, holds]
    (tmp_path / "play.yml").write_text(yaml.safe_dump([{"hosts": "localhost", "gather_facts": False, "tasks": tasks}]))
    run("ansible-playbook", tmp_path / "play.yml")
