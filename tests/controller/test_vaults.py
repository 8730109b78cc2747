"""Real vaults through real Ansible. Nothing here connects to a host."""

import json

import pytest
import yaml
from ansible.parsing.vault import VaultLib, VaultSecret
from running import ROOT, rackrail, rackrail_json, run

HOSTS = "gpu_nodes:\n  hosts:\n    gpu01.example.com:\n"
HARDWARE = "rackrail_rail_interfaces: [eth2]\nrackrail_gpu_model: MI300X\nrackrail_gpu_count: 8\n"
MONITORING = "rackrail_monitoring: {scrapers: [192.0.2.9]}\n"
# Each is a name that would be shown, so only its value's origin can hide it.
TRACED = {
    "NCCL_INLINE": "{{ inline }}",
    "NCCL_FILE": "{{ vault_token }}",
    "NCCL_EXTRA": "{{ extra }}",
    "NCCL_BUILT": "Bearer {{ vault_token }}",
    "NCCL_BUILT_INLINE": "Bearer {{ inline }}",
    "NCCL_INDIRECT": "{{ header | upper }}",
    "NCCL_NUMBER": "{{ vault_number + 0 }}",
    "NCCL_FIELD": "{{ vault_login.name }}",
    "NCCL_JSON": "{{ vault_login | to_json }}",
    "NCCL_VARS": "x{{ lookup('vars', 'vault_' ~ 'token') }}",
    "NCCL_LOOKUP": "{{ lookup('file', inventory_dir ~ '/../token') }}",
}
BY_NAME = ("PGPASSWORD", "REDIS_PASS", "WANDB_APIKEY", "SENTRY_DSN", "AZURE_STORAGE_CONNECTION_STRING")
SERVICE = {
    "model": "Qwen/Qwen3-32B",
    "engine": {"image": "vllm/vllm-openai-rocm:v0.32.0"},
    "layout": {"tensor": 8},
    "env": {
        **TRACED,
        **dict.fromkeys(BY_NAME, "hunter2"),
        "NCCL_DEBUG": "{{ level }}",
        "NCCL_PLAIN": "a{{ level }}",
        "NCCL_OMITTED": "{{ omit }}",
        "OMP_NUM_THREADS": 4,
    },
    "args": {
        "max-model-len": 8192,
        "kv-cache-dtype": "fp8",
        "otlp-traces-endpoint": "https://bob:hunter2@otel.example.com",
        "model-loader-extra-config": {"region": "eu", "login": "{{ header }}"},
    },
}
PLAY = """
- hosts: gpu_nodes
  gather_facts: false
  vars_files: [ROOT/roles/service/vars/main.yml]
  tasks:
    - rackrail.vllm.plan: {offline: true}
      register: planned
    - delegate_to: localhost
      no_log: true
      ansible.builtin.copy:
        dest: "{{ inventory_dir }}/../given.json"
        content: "{{ service_secrets.env }}"
      vars: {service_step: {subject: llm}, service_spec: "{{ planned.services.llm.replicas[0].nodes[0] }}"}
"""


def encrypted(text):
    return VaultLib([("default", VaultSecret(b"open sesame"))]).encrypt(text).decode()


def inline(text):
    return "!vault |\n" + "".join(f"    {line}\n" for line in encrypted(text).splitlines())


def inventory(folder, settings, *, is_encrypted=False):
    """Returns the options that name it."""
    plain = f'{HARDWARE}level: INFO\nheader: "Basic {{{{ vault_token }}}}"\n'
    plain += f"inline: {inline('hunter2-inline')}{settings}"
    plain += f"rackrail_engine_env:\n  ACCOUNT: {inline('8675309')}"
    files = {
        "password": "open sesame",
        "token": encrypted("hunter2-lookup"),
        "extra.yml": encrypted("extra: hunter2-extra"),
        "site/hosts.yml": HOSTS,
        "site/group_vars/gpu_nodes.yml": encrypted(plain) if is_encrypted else plain,
        "site/group_vars/all/vault.yml": encrypted(
            "vault_token: hunter2-file\nvault_number: 8675309\nvault_login: {name: hunter2-field}"
        ),
    }
    for name, text in files.items():
        (folder / name).parent.mkdir(parents=True, exist_ok=True)
        (folder / name).write_text(text)
    return "-i", folder / "site", "--vault-password-file", folder / "password", "-e", f"@{folder}/extra.yml"


def services(**keys):
    return yaml.safe_dump({"rackrail_services": {"llm": {**SERVICE, **keys}}})


def leaks(text):
    return [secret for secret in ("hunter2", "8675309") if secret in text.lower()]


def head_of(options):
    plan = rackrail_json("plan", "--offline", *options)
    assert leaks(json.dumps(plan)) == []
    node = plan["services"]["llm"]["replicas"][0]["nodes"][0]
    assert {node["env"][name] for name in (*TRACED, *BY_NAME, "ACCOUNT")} == {"(secret)"}
    assert (node["env"]["OMP_NUM_THREADS"], "NCCL_OMITTED" in node["env"]) == ("4", False)
    assert "--kv-cache-dtype fp8 --max-model-len 8192" in " ".join(node["argv"])
    return node


def test_the_plan_hides_what_came_from_a_vault_and_no_more(tmp_path):
    options = inventory(tmp_path, services())
    node = head_of(options)
    assert (node["env"]["NCCL_DEBUG"], node["env"]["NCCL_PLAIN"]) == ("INFO", "aINFO")
    said = rackrail("plan", "--offline", "--details", *options).stdout
    assert (leaks(said), '"region": "eu"' in said) == ([], True)


def test_settings_that_one_template_gives_are_judged_part_by_part(tmp_path):
    settings = yaml.safe_dump({"base": SERVICE, "rackrail_services": "{{ {'llm': base | combine({'port': 8001})} }}"})
    assert head_of(inventory(tmp_path, settings))["env"]["NCCL_DEBUG"] == "INFO"


def test_settings_in_an_encrypted_file_show_their_numbers_and_hide_their_text(tmp_path):
    node = head_of(inventory(tmp_path, services(env={**SERVICE["env"], "N": 8675309}), is_encrypted=True))
    assert (node["env"]["NCCL_DEBUG"], '"eu"' in str(node["argv"])) == ("(secret)", False)


@pytest.mark.parametrize("kind", ["scripts", "kubernetes", "skypilot", "monitoring"])
def test_no_export_holds_a_secret(tmp_path, kind):
    options = inventory(tmp_path, services() + MONITORING, is_encrypted=kind == "kubernetes")
    said = rackrail("export", "--offline", "--format", kind, "-o", tmp_path / "out", *options)
    whole = "".join(path.read_text() for path in (tmp_path / "out").rglob("*") if path.is_file())
    assert whole
    assert leaks(whole + said.stdout + said.stderr) == []
    for name in () if kind == "monitoring" else ("NCCL_BUILT", "ARG_MODEL_LOADER_EXTRA_CONFIG__LOGIN"):
        assert (f"${{{name}:?" in whole, name in said.stdout + said.stderr) == (True, True)


def test_a_verbose_run_shows_nothing_and_the_role_finds_every_hidden_value(tmp_path):
    (tmp_path / "play.yml").write_text(PLAY.replace("ROOT", str(ROOT)))
    said = run("ansible-playbook", "-vvv", tmp_path / "play.yml", *inventory(tmp_path, services()))
    given = json.loads((tmp_path / "given.json").read_text())
    assert (leaks(said.stdout + said.stderr), given.keys()) == ([], {*TRACED, *BY_NAME, "ACCOUNT"})
    assert (given["NCCL_BUILT"], given["ACCOUNT"]) == ("Bearer hunter2-file", "8675309")


def test_a_bad_value_from_a_vault_is_named_by_its_setting_alone(tmp_path):
    bad = dict.fromkeys(("port", "executor", "all2all"), "{{ vault_token }}") | {"model": "a b {{ inline }}"}
    more = 'rackrail_rail_subnet: "{{ header }}"\nrackrail_storage_path: "{{ extra }}"\n'
    more += "rackrail_nfs_server: https://bob:hunter2@host\n"
    options = inventory(tmp_path, services(**bad) + more + 'rackrail_rail_mtu: "{{ vault_number }}"\n')
    said = rackrail("plan", "--offline", *options, status=2).stderr
    assert (leaks(said), "services.llm.port: (a value from a vault) is not allowed" in said) == ([], True)


def test_a_short_adapter_name_from_a_vault_is_kept_out_of_an_error(tmp_path):
    settings = services(verify=[{"prompt": "a", "expect": "b", "adapter": "{{ short }}"}]) + f"short: {inline('acme')}"
    said = rackrail("plan", "--offline", *inventory(tmp_path, settings), status=2).stderr
    assert "there is no adapter (a value from a vault)" in said


@pytest.mark.parametrize("example", sorted(path.parent.name for path in ROOT.glob("inventories/*/hosts.yml")))
def test_an_example_hides_nothing_and_init_says_what_it_trusts(tmp_path, example):
    said = rackrail("init", "-i", tmp_path / "new", "--from", example).stdout
    plan = rackrail_json("plan", "--offline", "-i", tmp_path / "new")
    assert "(secret" not in json.dumps(plan)
    for key, words in (("privileged", "is privileged"), ("trust_remote_code", "with trust-remote-code")):
        assert (words in said) == any(service[key] for service in plan["services"].values())
