"""Inventories that do not say what their author meant, read with Ansible's own loader."""

from types import SimpleNamespace

import pytest
from ansible.parsing.dataloader import DataLoader
from ansible.parsing.vault import VaultLib, VaultSecret

from ansible_collections.rackrail.vllm.plugins.plugin_utils.base.problems import Refusal
from ansible_collections.rackrail.vllm.plugins.plugin_utils.inventory_lint.checking import refuse_slips

NODES = ["gpu01", "gpu02", "big.example.com"]
GROUPS = {"all": [*NODES, "web"], "ungrouped": ["web"], "gpu_nodes": NODES, "rack_a": ["gpu01"]}
HOSTS = "gpu_nodes:\n  hosts:\n    gpu01:\n"
SET = "rackrail_rail_mtu: 9000\n"
VARS = "group_vars/gpu_nodes.yml"
SECRETS = [("default", VaultSecret(b"sesame"))]


@pytest.fixture
def slips(tmp_path):
    def check(files, source="hosts.yml", secrets=None, **variables):
        for name, content in {"hosts.yml": HOSTS, **files}.items():
            (tmp_path / name).parent.mkdir(parents=True, exist_ok=True)
            (tmp_path / name).write_bytes(content if isinstance(content, bytes) else content.encode())
        loader = DataLoader()
        loader.set_vault_secrets(secrets)
        run = {"groups": GROUPS, "ansible_inventory_sources": [str(tmp_path / source)], "playbook_dir": "/nowhere"}
        run["hostvars"] = SimpleNamespace(raw_get=lambda _: {})
        try:
            refuse_slips(run | variables, loader)
        except Refusal as refused:
            return str(refused).replace(f"{tmp_path}/", "")
        return None

    return check


@pytest.mark.parametrize("source", ["hosts.yml", "."])
@pytest.mark.parametrize(
    ("name", "beside", "loads"),
    [
        ("group_vars/gpu-nodes.yml", None, VARS),
        ("group_vars/GPU_Nodes.yaml", None, VARS),
        ("group_vars/gpu_node.yml", None, VARS),
        ("group_vars/gpu_ndoes.yml", None, VARS),
        ("group_vars/gpu_nodes.YML", None, VARS),
        ("group_vars/gpu_nodes.yml.txt", None, VARS),
        ("group_vars/gpu_nodes.yml ", None, VARS),
        ("group_vars/gpu_nodes.vault.yml", VARS, VARS),
        ("group_vars/rack-a", None, "group_vars/rack_a.yml"),
        ("group_vars/All.yml", None, "group_vars/all.yml"),
        ("groupvars/gpu_nodes.yml", None, VARS),
        ("group-vars/gpu_nodes.yml", None, VARS),
        ("group_vars", None, VARS),
        ("gpu_nodes.yml", None, VARS),
        ("host_vars/gpu_nodes.yml", None, VARS),
        ("group_vars/gpu01.yml", None, "host_vars/gpu01.yml"),
        ("hostvars/gpu01.yml", None, "host_vars/gpu01.yml"),
        ("host_vars/gpu1.yml", None, "host_vars/gpu01.yml"),
        ("host_vars/gpu01.example.com.yml", None, "host_vars/gpu01.yml"),
        ("host_vars/big.yml", None, "host_vars/big.example.com.yml"),
        ("group_vars/gpu-nodes/main.yml", None, "group_vars/gpu_nodes/main.yml"),
        ("group_vars/gpu_nodes/main.YML", None, "group_vars/gpu_nodes/main.yml"),
        (VARS, "group_vars/gpu_nodes/vault.yml", "group_vars/gpu_nodes/gpu_nodes.yml"),
        ("group_vars/gpu_nodes.yaml", VARS, VARS),
    ],
)
def test_settings_that_did_not_load_are_refused_with_the_name_that_would(slips, source, name, beside, loads):
    what, fix = slips({name: SET} | ({beside: "a: 1"} if beside else {}), source).splitlines()[:2]
    assert what.startswith(f"{name}:")
    assert f" {loads}" in fix


@pytest.mark.parametrize(
    "name",
    [
        *(f"{VARS}{ending}" for ending in ("~", ".bak", ".orig", ".swp", ".example", ".2026-01-01")),
        *(f"group_vars/{name}" for name in (".gpu_nodes.yml.swp", "#gpu_nodes.yml#", "gpu_nodes_old.yml", "README")),
        *(f"group_vars/{name}.yml" for name in ("cpu_nodes", "rack_b", "staging", "gpu_nodes.old", "gpu_nodes2")),
        *(f"host_vars/{name}" for name in ("gpu03.yml", "gpu10.yml", "gpu01.old.yml", "gpu01.yml.bak", "gpu01/a.md")),
        "group_vars.bak/gpu_nodes.yml",
        "host_vars/gpu01.yml.2026.bak",
    ],
)
def test_backups_and_the_files_of_others_are_let_be(slips, name):
    assert slips({VARS: SET, name: SET}) is None


def test_a_near_name_is_let_be_if_it_has_no_settings_or_is_loaded_or_is_another_inventorys(slips, tmp_path):
    assert slips({"group_vars/gpu-nodes.yml": "ntp: a\n# rackrail_rail_mtu: 1\n"}) is None
    assert slips({"gpu_nodes.yml": SET}, rackrail_rail_mtu=9000) is None
    (tmp_path / VARS).symlink_to("../gpu_nodes.yml")
    assert slips({}) is None
    files = {"host_vars/gpu2.yml": SET, "group_vars/rack-a.yml": SET}
    assert slips(files).count("does not load") == 2
    assert slips({"staging.ini": "[rack-a]\ngpu[1:4]\n[gpu_nodes:children]\nrack-a\n"}) is None


def test_a_misnamed_file_may_be_encrypted_or_utf16(slips):
    name = "group_vars/gpu-nodes.yml"
    for content in (VaultLib(SECRETS).encrypt(SET), SET.encode("utf-16"), SET.encode("utf-8-sig")):
        assert slips({name: content}).startswith(name)
    assert slips({name: VaultLib(SECRETS).encrypt("ntp: a")}, secrets=SECRETS) is None


TWICE = "rackrail_services:\n  llm:\n    args: {a: hunter2}\n    model: m\n    args: {b: hunter2}\n"


@pytest.mark.parametrize(
    ("name", "text", "message"),
    [
        (VARS, TWICE, ":5: args is given twice, and Ansible drops the one on line 3"),
        (VARS, VaultLib(SECRETS).encrypt(TWICE), ":5: args is given twice"),
        ("host_vars/gpu02/a.json", '{"ansible_host": "a",\n"ansible_host": "hunter2"}', ":2: ansible_host is given"),
        ("group_vars/all", f"{SET}a: 1\n'rackrail_rail_mtu': 1", ":3: rackrail_rail_mtu is given twice"),
        (VARS, "base: &b\n  args: 1\n  args: 2\nrackrail_services:\n  llm: {<<: *b}", ":3: args is given twice"),
        (VARS, "mine:\n  a: 1\n  a: 2\nrackrail_services: '{{ mine }}'", ":3: a is given twice"),
        (VARS, f"vars:\n  {SET}", ":1: Ansible does not see the settings under vars"),
        (VARS, "a: 1\nrackrail_hub_token: hunter2: b", ":2: this is not valid YAML"),
        (VARS, "a: 1\nb: {{ hunter2 }}", ":2: a value that begins with {{"),
        (VARS, "a: 1\nb: !hunter2", ":2: a value that begins with !"),
        (VARS, "a: 2027-06-30\nb: {expires: 2027-06-31}", ":2: there is no such day"),
        (VARS, "a: 1\nb: *hunter2", ":2: this is not valid YAML"),
        (VARS, "a: 1\nb: \x01", ":2: this is not valid YAML (it has a control character)"),
        ("hosts.yml", f"{HOSTS}    gpu01: {{a: 1}}", ":4: gpu01 is given twice"),
        ("hosts.yml", f"{HOSTS}  hosts:\n    gpu02:", ":4: hosts is given twice"),
        ("hosts.yml", HOSTS * 2, ":4: gpu_nodes is given twice"),
        ("hosts.yml", f"all:\n children:\n  a:\n   vars:\n    {SET}    {SET}", ":6: rackrail_rail_mtu is given"),
        (
            "hosts.yml",
            f"{HOSTS}  var:\n    {SET}",
            ":4: Ansible skips var in the group gpu_nodes.\n  Did you mean vars?",
        ),
        ("hosts.yml", f"{HOSTS}  gpu02:", ":4: Ansible skips gpu02"),
        ("hosts.yml", f"{HOSTS}{SET}", ":4: Ansible takes rackrail_rail_mtu for a group"),
        ("hosts", "[gpu_nodes:vars]\nrackrail_a=hunter2\n\nrackrail_a = 2", ":4: rackrail_a is given twice"),
        ("hosts", "[gpu_nodes]\na ansible_host=x\na ansible_host=y", ":3: ansible_host is given twice"),
    ],
    ids=lambda value: value[:30] if isinstance(value, str) else "encrypted",
)
def test_a_slip_in_a_file_is_named_by_its_line_and_never_by_its_value(slips, name, text, message):
    said = slips({name: text}, ".", SECRETS)
    assert said.startswith(name + message)
    assert "hunter2" not in said


@pytest.mark.parametrize(
    ("name", "text"),
    [
        (VARS, "a: &a {x: 1}\nb: &b {y: 1}\nrackrail_services:\n  llm:\n    <<: *a\n    <<: [*b]\n    x: 2"),
        (VARS, "rackrail_hub_token: !vault |\n  $ANSIBLE_VAULT;1.1;AES256\n  00\nrackrail_a: !unsafe '{{'"),
        (VARS, "rackrail_a: &loop [*loop]"),
        (VARS, "ntp: a\nntp: b\nsite: {a: 1, a: 2}"),
        (VARS, "# Nothing yet.\n"),
        ("group_vars/gpu_nodes.json", '{\n\t"rackrail_a": "\\ud83d\\ude00"\n}'),
        ("host_vars/web.yml", "not: ours: at all"),
        ("hosts.yml", f"{HOSTS}rackrail_prod:\n  children:\n    gpu_nodes:\nrack_a:\n  hosts:\n    gpu01:\n"),
        ("hosts.yml", "plugin: constructed\ngroups: {gpu_nodes: true}"),
        ("hosts", "[a]\nx ansible_host=1\ny ansible_host=2\n[b]\nx ansible_host=1\n[a:vars]\nrackrail_a='it\n"),
    ],
)
def test_what_is_sound_or_not_ours_is_let_be(slips, name, text):
    assert slips({name: text}, ".") is None


def test_each_file_of_a_large_cluster_is_read_once(slips, monkeypatch):
    nodes, reads, read = [f"gpu{number:04}" for number in range(4096)], [], DataLoader.get_text_file_contents
    monkeypatch.setattr(DataLoader, "get_text_file_contents", lambda self, file: reads.append(file) or read(self, file))
    assert slips({f"host_vars/{node}.yml": SET for node in nodes}, groups={"all": nodes, "gpu_nodes": nodes}) is None
    assert len(reads) == len(nodes) + 1
