"""What counts as a secret, and that it reaches the engine and nothing else."""

import json
import os
import subprocess
import sys
from types import SimpleNamespace

import pytest
from clusters import Site, cluster_of, final_door, nodes_of, offline, option, refused, service, steps_of

from ansible_collections.rackrail.vllm.plugins.filter.services import service_secrets
from ansible_collections.rackrail.vllm.plugins.module_utils.base import paths, systemd
from ansible_collections.rackrail.vllm.plugins.module_utils.base.changes import Changes
from ansible_collections.rackrail.vllm.plugins.module_utils.base.system import digest
from ansible_collections.rackrail.vllm.plugins.module_utils.engine import screening
from ansible_collections.rackrail.vllm.plugins.module_utils.engine.launcher import filled
from ansible_collections.rackrail.vllm.plugins.module_utils.relay.media import check_url
from ansible_collections.rackrail.vllm.plugins.module_utils.service import releases
from ansible_collections.rackrail.vllm.plugins.plugin_utils.base.secrecy import is_secret
from ansible_collections.rackrail.vllm.plugins.plugin_utils.base.vaulted import marked
from ansible_collections.rackrail.vllm.plugins.plugin_utils.diagnosis.redaction import redacted, secrets_in
from ansible_collections.rackrail.vllm.plugins.plugin_utils.exports.formats import Request, export
from ansible_collections.rackrail.vllm.plugins.plugin_utils.rollout import steps
from ansible_collections.rackrail.vllm.plugins.plugin_utils.settings.recipes import recipe_names
from rackrail.cli import render_changes, render_plan

AWKWARD = 'hunter2 it\'s "$HOME" \\1 \\\né'
URL = "https://bob:hunter2@otel.example.com"
ARGS = {
    "otlp-traces-endpoint": URL,
    "chat-template": marked(f"-{AWKWARD}"),
    "lora-modules": ["a=/a", f"b={URL}"],
    "enable-lora": True,
    "model-loader-extra-config": {"region": "eu", "Odd Key": [marked(AWKWARD)], "n": marked(8675309)},
    "hf-overrides": '{"password":   "hunter2"}',
}
WORDS = [
    *("--otlp-traces-endpoint", URL, f"--chat-template=-{AWKWARD}", "--lora-modules", "a=/a", f"b={URL}"),
    "--enable-lora",
    *("--model-loader-extra-config", json.dumps({"region": "eu", "Odd Key": [AWKWARD], "n": 8675309})),
    *("--hf-overrides", '{"password":   "hunter2"}'),
]
ENV = {"PGPASSWORD": 8675309, "NOTE": AWKWARD}
SHOW = """
import json, os, sys
print(json.dumps([sys.argv[1:], dict(os.environ), open("/proc/self/cmdline").read()]))
"""


def leaks(*things):
    return [secret for secret in ("hunter2", "8675309") if secret in json.dumps(things)]


def stand_in(venv, name="vllm", text=f"#!{sys.executable}\n{SHOW}"):
    (venv / "bin").mkdir(parents=True, exist_ok=True)
    (venv / "bin" / name).write_text(text)
    (venv / "bin" / name).chmod(0o755)


@pytest.fixture
def stage(tmp_path, monkeypatch):
    """Writes a release as the module does, but in a scratch folder, and returns the diff."""
    monkeypatch.setattr(paths, "SERVICES", tmp_path / "services")
    monkeypatch.setattr(systemd, "install", lambda *_: None)
    monkeypatch.setattr(systemd, "state", lambda _: {"active": True, "enabled": True})

    def write(number, spec, secrets):
        changes = Changes(SimpleNamespace(check_mode=False))
        releases.stage(changes, "llm", number, spec, secrets)
        changes.link(paths.SERVICES / "llm/current", f"releases/{number}")
        return changes.diffs[0]

    return write


def release_of(site, services, replica="llm", **settings):
    """The spec, and the secrets that the role takes from the settings."""
    spec = steps_of(site.plan(services=services, **settings), steps.Stage, replica)[0].specs["gpu01"]
    given = service_secrets(services, replica, spec=spec, ray_args=settings.get("ray_args"))
    return spec, json.loads(given["env"])


@pytest.mark.parametrize(
    ("name", "value"),
    [
        *((name, "text") for name in ("REDIS_PASS", "SENTRY_DSN", "NOTE", "VLLM_MINE", "RAY_REDIS_PASSWORD")),
        *((name, "1234") for name in ("PGPASSWORD", "WANDB_APIKEY", "DB_PASSWORD_PROD", "MY_KEY", "PIN")),
        ("NCCL_DEBUG", marked("INFO")),
        ("HOME", marked("/root")),
        ("ACCOUNT", marked("1234")),
        *(("RAY_ADDRESS", f"https://{user}@host/") for user in ("a:b", ":b", "token", "a:b/c")),
        ("RAY_ADDRESS", "https://host/file?X-Amz-Signature=abc"),
    ],
)
def test_what_is_secret(name, value):
    assert nodes_of(offline(services={"llm": service(env={name: value})}))[0]["env"][name] == "(secret)"


@pytest.mark.parametrize(
    "given", ["N=5", "N=-0.5", "ON=True", "MAX_TOKENS=9", "NCCL_DEBUG=INFO", "VLLM_LOGGING_LEVEL=INFO", "UCX_TLS=rc"]
)
def test_what_is_harmless(given):
    assert not is_secret(*given.split("="))


@pytest.mark.parametrize("recipe", recipe_names())
def test_a_recipe_shows_all_of_its_variables_and_flags(recipe):
    count = {"deepseek-r1-pd": 4, "deepseek-r1-mori": 2, "deepseek-r1-ray": 2, "qwen3-235b-ray": 2}.get(recipe, 1)
    plan = offline(hosts=[f"gpu{number}" for number in range(count)], services={"llm": {"recipe": recipe}})
    assert "(secret" not in json.dumps(plan)


def test_the_engine_gets_secrets_as_typed_through_no_plan_file_or_command_line(stage, tmp_path):
    services = {"llm": service(args=ARGS, env=ENV)}
    spec, secrets = release_of(Site(), services)
    stand_in(tmp_path / "venv")
    diff, folder = stage(1, {**spec, "venv": str(tmp_path / "venv")}, secrets), paths.SERVICES / "llm/current"
    said = subprocess.run([sys.executable, folder / "launch.py"], capture_output=True, text=True, check=False)
    argv, env, command_line = json.loads(said.stdout.splitlines()[0])
    assert (argv[-len(WORDS) :], env["PGPASSWORD"], env["NOTE"]) == (WORDS, "8675309", AWKWARD)
    shown = Site().plan(services=services), diff, (folder / "release.json").read_text(), releases.read_service("llm")
    assert leaks(*shown, command_line) == []
    assert '"region": "eu"' in option(nodes_of(shown[0])[0], "--model-loader-extra-config")


def test_an_exported_script_takes_a_flags_secret_from_the_variable_that_it_names(tmp_path):
    stand_in(tmp_path)
    stand_in(tmp_path, "python3", f'#!/bin/sh\nexec {sys.executable} "$@"\n')
    services = {"llm": service(args=ARGS, env=ENV, engine={"venv": str(tmp_path), "version": "0.32.0"})}
    files, notices = export(cluster_of(services=services), {}, Request())
    script = files["gpu01/3-engine-llm.sh"].replace(str(paths.CACHES), str(tmp_path))
    _, secrets = release_of(Site(), {"llm": service(args=ARGS, env=ENV)})
    assert (leaks(files), [name for name in secrets if name not in notices[-1]]) == ([], [])
    said = subprocess.run(["sh", "-c", script], env=os.environ | secrets, capture_output=True, check=True)
    argv, _, command_line = json.loads(said.stdout)
    assert (argv[-len(WORDS) :], leaks(command_line)) == (WORDS, [])


@pytest.mark.parametrize("given", [{"password": "hunter2"}, {"url": URL}])
@pytest.mark.parametrize("written", [dict, json.dumps, lambda fields: marked(json.dumps(fields))])
def test_a_secret_survives_being_merged_with_the_plans_own_fields(given, written):
    args = {"kv-transfer-config": written({"kv_connector_extra_config": given})}
    spec, secrets = release_of(Site(), {"llm": service(prefill={"args": args}, decode={})}, "llm.prefill")
    config = json.loads(option({"argv": filled(spec["serve"], secrets)}, "--kv-transfer-config"))
    assert (leaks(spec), config["kv_role"]) == ([], "kv_producer")
    assert given.items() <= config["kv_connector_extra_config"].items()


def test_rays_options_and_a_trials_flags_are_screened_too():
    services, ray_args = {"llm": service(executor="ray", args=ARGS)}, {"redis-password": "hunter2"}
    assert leaks(Site().plan(services=services, ray_args=ray_args, trial={"service": "llm"})) == []
    spec, secrets = release_of(Site(), services, ray_args=ray_args)
    assert filled(spec["ray"]["argv"], secrets)[-2:] == ["--redis-password", "hunter2"]


def test_an_application_gets_what_the_plan_and_the_diff_hide():
    app = {
        "import_path": "m:a",
        "env": {"NOTE": "hunter2", "N": 1},
        "args": {"db": URL, "size": 3},
        "requirements": [f"x @ {URL}/x.whl"],
        "health": {"path": marked("/?k=hunter2")},
    }
    clusters = {"work": {"engine": {"image": "rocm/ray"}, "env": ENV, "apps": {"auth": app}}}
    plan = Site().plan(services={}, ray_clusters=clusters)
    (shown,) = steps_of(plan, steps.ApplyApps)[0].apps["applications"]
    real = json.loads(service_secrets({}, "work", ray_clusters=clusters)["apps"])
    assert (shown["args"], shown["runtime_env"]["env_vars"]["N"]) == ({"db": "(secret)", "size": 3}, "1")
    assert (real["applications"][0]["args"]["db"], real["health"]["auth"]["path"]) == (URL, "/?k=hunter2")
    assert leaks(plan, [screening.beside(real["applications"], new) for new in ([shown], [])]) == []


def as_released(spec, secrets):
    """The first release of Rackrail hid MY_TOKEN alone."""
    hidden = {"MY_TOKEN": secrets["MY_TOKEN"]}
    env = {name: value if name in hidden else secrets.get(name, value) for name, value in spec["env"].items()}
    rest = {key: value for key, value in spec.items() if key != "secret_args"}
    return {**rest, "env": env, "serve": filled(spec["serve"], secrets), "secret_env": digest(hidden)}, hidden


def test_a_release_with_secrets_in_clear_is_rewritten_in_place_and_shown_nowhere(stage):
    site, services = Site(["gpu01"]), {"llm": service(args=ARGS, env={**ENV, "MY_TOKEN": "sesame"})}
    spec, secrets = release_of(site, services)
    site.deploy(services=services)

    def work(wanted=services):
        found = releases.read_service("llm")
        assert leaks(found) == []
        site.facts["gpu01"]["services"]["llm"] |= {key: found[key] for key in ("spec", "hidden")}
        plan = site.plan(services=wanted)
        return bool(steps_of(plan, steps.Halt)), bool(steps_of(plan, steps.Stage)), plan["services"]["llm"]["release"]

    stage(1, *as_released(spec, secrets))
    assert work() == (False, True, 1)
    assert work({"llm": {**services["llm"], "args": {**ARGS, "otlp-traces-endpoint": f"{URL}/2"}}}) == (True, True, 2)
    assert leaks(stage(1, spec, secrets), (paths.SERVICES / "llm/current/release.json").read_text()) == []
    assert work() == (False, False, 1)


def test_a_diff_shows_old_settings_but_no_dropped_secret_and_no_digest(stage):
    old = {"llm": service(args={**ARGS, "seed": 41}, env={**ENV, "MY_TOKEN": "sesame"})}
    new = {"llm": service(args={"otlp-traces-endpoint": "https://otel.example.com", "seed": 42})}
    before, hidden = as_released(*release_of(Site(), old))
    stage(1, before, hidden)
    diff = stage(2, *release_of(Site(), new))
    assert (leaks(diff), '"41"' in diff["before"], '"42"' in diff["after"]) == ([], True, True)
    assert before["secret_env"] not in str(diff)


def test_a_service_with_nothing_newly_hidden_keeps_its_digests():
    services = {"llm": service(args={"seed": 1}, env={"MY_TOKEN": "sesame", "NCCL_DEBUG": "INFO", "N": 1})}
    services["llm"]["engine"] = {"image": "vllm/vllm-openai:v0.32.0"}
    plan = Site().plan(services=services)
    spec, probe = steps_of(plan, steps.Stage)[0].specs["gpu01"], steps_of(plan, steps.Accept)[0].probe
    assert (spec["secret_env"], probe["edition"]) == ("7bdb5f78618a7045", "4d03069a08e9c9e9")
    assert "secret_args" not in spec


def test_the_fabrics_tests_get_hidden_variables_but_no_token():
    env = {"NCCL_ALGO": marked("hunter2"), "MY_TOKEN": "sesame"}
    services = {"llm": service(layout={"tensor": 8, "pipeline": 2}, env=env)}
    node = Site().plan(services=services)["work"]["fabric"]["replicas"][0]["nodes"][0]
    assert (leaks(node), json.loads(service_secrets(services, "llm", spec=node)["env"])) == (
        [],
        {"NCCL_ALGO": "hunter2"},
    )


def test_a_bad_flag_from_a_vault_is_not_repeated():
    message = refused(offline, services={"llm": service(args={"max-model-len": marked("hunter2")})})
    assert "args.max-model-len: (a value from a vault) is not a size" in message


@pytest.mark.parametrize(
    ("text", "left"),
    [
        ('{"token": "a b", "n": 1}', '{"token": "[redacted]", "n": 1}'),
        ('{\\"token\\": \\"X\\"}', '{\\"token\\": \\"[redacted]\\"}'),
        ("--hf-token X --seed 1", "--hf-token [redacted] --seed 1"),
        ('"--hf-token",\n  "X",', '"--hf-token",\n  "[redacted]",'),
        ("Authorization: Basic WDpY", "Authorization: Basic [redacted]"),
        ("'api_key': ['X', 'Y'], 'n': 1", "'api_key': ['[redacted]', '[redacted]'], 'n': 1"),
        ("--api-key X Y --seed 1", "--api-key [redacted] --seed 1"),
        ("https://X@host/a", "https://[redacted]@host/a"),
        ('"secret_env": "0123456789abcdef"', '"secret_env": "[redacted]"'),
        *((text, text) for text in ("--x (secret:ARG_X)", '"MY_KEY": "(secret)"', "--max-prompt-adapter-token 5")),
    ],
)
def test_redaction_by_place(text, left):
    assert redacted(text) == left


@pytest.mark.parametrize(
    "record",
    [
        {"env": {"ARG_X": AWKWARD}},
        {"spec": {"env": {"NOTE": AWKWARD, "NCCL_DEBUG": "VERSION", "MY_KEY": "(secret)"}}},
        {"settings": {"env": {"DATABASE": AWKWARD, "GONE": None}, "keys": []}, "session_key": "k"},
        {"applications": [{"runtime_env": {"env_vars": {"NOTE": AWKWARD}}}]},
    ],
)
def test_what_a_node_holds_as_secret_goes_however_a_log_spells_it(record):
    log = f"VERSION (secret) {AWKWARD} {AWKWARD!r} {json.dumps(AWKWARD)} {json.dumps(AWKWARD)!r}"
    left = redacted(log, secrets_in(json.dumps(record)))
    assert (leaks(left), left.startswith("VERSION (secret) ")) == ([], True)


@pytest.mark.parametrize(("revision", "unpinned"), [(None, True), ("main", True), ("a" * 40, False)])
def test_the_plan_says_what_a_service_trusts(capsys, revision, unpinned):
    keys = {"engine": {"image": "x", "privileged": True}, "args": {"trust-remote-code": True}, "revision": revision}
    plan = offline(services={"llm": service(**keys)})
    render_changes.overview(plan)
    said = capsys.readouterr().out
    assert ("is privileged" in said, "with trust-remote-code" in said, "unpinned" in said) == (True, True, unpinned)
    render_plan.plan(plan := offline())
    assert "privileged" not in capsys.readouterr().out
    assert (plan["services"]["llm"]["privileged"], plan["services"]["llm"]["trust_remote_code"]) == (False, False)


@pytest.mark.parametrize(
    "keys",
    [{"args": {"allowed-media-domains": [marked("Hunter2.example")]}}, {"media_domains": [marked("Hunter2.example")]}],
)
def test_a_media_domain_from_a_vault_is_allowed_and_not_written_out(keys):
    limits = final_door(Site().plan(services={"llm": service(**keys)}))["limits"]
    assert "hunter2" not in json.dumps(limits).lower()
    check_url("https://hunter2.example/a.png", "url", limits["media_domains"], local_files=False)
