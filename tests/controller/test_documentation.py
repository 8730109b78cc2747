"""What `ansible-doc` shows. The roles' examples meet real nodes in tests/examples."""

import functools
import importlib
import json
import re

import pytest
import yaml
from ansible.module_utils.common.arg_spec import ArgumentSpecValidator
from running import ROOT, documentation, run

from ansible_collections.rackrail.vllm.plugins.module_utils.contracts import options, release

PLUGINS = "ansible_collections.rackrail.vllm.plugins"
PATTERNS = {"module": "plugins/modules/*.py", "filter": "plugins/filter/*.yml", "role": "roles/*"}
PUBLIC_MODULES = {
    *("discover", "plan", "check", "export", "status", "maintenance", "model", "venv", "proxy", "holds"),
    *(
        "rails",
        "roce",
        "firewall",
        "hosts_file",
        "nfs_mount",
        "nfs_export",
        "kernel_module",
        "nic_firmware",
        "perftest",
    ),
}


@functools.cache
def documented(kind):
    found = documentation(kind, PATTERNS[kind])
    return {name.removeprefix("rackrail.vllm."): page for name, page in found.items()}


@pytest.fixture
def roles():
    return {f"rackrail.vllm.{name}": page["entry_points"]["main"] for name, page in documented("role").items()}


def is_internal(doc):
    is_marked = doc["short_description"].startswith("Internal: ")
    assert is_marked == ("for the collection's own" in str([doc.get("description"), doc.get("notes")]))
    return is_marked


@pytest.mark.parametrize(
    ("kind", "public"), [("module", PUBLIC_MODULES), ("filter", {"rail_subnets", "rail_addresses", "ranks"})]
)
def test_all_but_the_public_plugins_say_that_they_are_internal(kind, public):
    docs = {name: page["doc"] for name, page in documented(kind).items()}
    assert {name for name, doc in docs.items() if not is_internal(doc)} == public
    assert {name for name, doc in docs.items() if doc.get("version_added")} == public


def test_the_roles_and_variables_that_take_the_plans_private_data_say_so(roles):
    internal = {name.removeprefix("rackrail.vllm.") for name, role in roles.items() if is_internal(role)}
    assert internal == {"steps", "membership", "monitoring", "depot", "gateway", "watchdog"}
    planned = [
        option for role in roles.values() for name, option in role["options"].items() if name.endswith("_planned")
    ]
    assert planned
    assert all("Internal: " in str(option["description"]) for option in planned)


def test_specs_and_probes_pass_their_argument_specs_unchanged():
    def passed(spec, value, nullable=()):
        result = ArgumentSpecValidator(spec).validate(value)
        assert result.error_messages == []
        return json.dumps(options.as_given(result.validated_parameters, nullable))

    assert options.SPEC.keys() == release.ReleaseSpec.__annotations__.keys()
    assert options.PROBE.keys() == release.Probe.__annotations__.keys()
    for path in ROOT.glob("tests/golden/*.json"):
        for golden in json.loads(path.read_text())["releases"].values():
            assert passed(options.PROBE, golden["probe"]) == json.dumps(golden["probe"])
            for spec in golden["specs"].values():
                assert passed(options.SPEC, spec, options.NULLABLE_IN_SPEC) == json.dumps(spec)


def shape(declared):
    return {
        name: {
            **{key: option.get(key) for key in ("type", "elements", "default")},
            "required": bool(option.get("required")),
            "choices": set(option.get("choices", ())),
            "options": shape(option.get("suboptions") or option.get("options") or {}),
        }
        for name, option in declared.items()
    }


def test_each_module_documents_the_options_that_it_takes(monkeypatch):
    taken = []
    for name, page in documented("module").items():
        module = importlib.import_module(f"{PLUGINS}.modules.{name}")
        if hasattr(module, "main"):
            monkeypatch.setattr(module, "run_module", lambda spec, act, **rules: taken.append(spec))
            module.main()
        else:
            taken.append(importlib.import_module(f"{PLUGINS}.action.{name}").ActionModule.options)
        assert shape(taken.pop()) == shape(page["doc"]["options"]), name


def complaints(declared, given):
    """A template's value is not known here, so only its name is."""
    spec = {
        name: {"type": doc.get("type"), "required": doc.get("required"), "choices": [*doc.get("choices", ())] or None}
        for name, doc in declared.items()
    }
    spec |= {name: {"type": "raw"} for name in spec if "{{" in str(given.get(name))}
    return ArgumentSpecValidator(spec).validate(given).error_messages


def test_each_role_has_an_example_that_suits_its_options(roles):
    for name, role in roles.items():
        (play,) = yaml.safe_load(role["examples"])
        uses = {use.pop("role"): use for use in play["roles"]}
        assert name in uses
        for used, given in uses.items():
            assert complaints(roles[used]["options"], given) == [], name


def test_each_module_has_an_example_that_suits_its_options():
    for name, page in documented("module").items():
        # An internal module's example is the file that uses it.
        if name in PUBLIC_MODULES:
            given = yaml.safe_load(page["examples"])[-1][f"rackrail.vllm.{name}"]
            assert complaints(page["doc"]["options"], given or {}) == [], name
        else:
            assert f"rackrail.vllm.{name}:" in (ROOT / page["examples"].split()[-1].rstrip(")")).read_text()


def test_the_filters_examples_give_the_results_that_they_show(tmp_path):
    examples = [page["examples"] for page in documented("filter").values() if page["examples"]]
    shown = {text: json.loads(found[1]) for text in examples if (found := re.search(r"  # (.+)", text))}
    assert len(shown) == 3
    tasks = []
    for text, result in shown.items():
        (task,) = yaml.safe_load(text)
        holds = {"assert": {"that": "said.msg == result"}, "vars": {"result": result}}
        tasks += [{**task, "register": "said"}, holds]
    (tmp_path / "play.yml").write_text(yaml.safe_dump([{"hosts": "localhost", "gather_facts": False, "tasks": tasks}]))
    run("ansible-playbook", tmp_path / "play.yml")
