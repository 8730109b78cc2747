"""The demo's service from fresh nodes on, and then an operator's second day with it."""

import functools
import http.client
import json
import re
import shlex
import shutil
import threading
from concurrent.futures import ThreadPoolExecutor

import ansible_runner
import openai
import pytest
from clusters import offline
from nodes import NODES, Deployment, changes_in, molecule
from running import BIN, ROOT, eventually, rackrail_json, run
from standin import door
from streams import check_logs, check_tunnel

import rackrail
from ansible_collections.rackrail.vllm.plugins.module_utils.engine.client import Endpoint
from ansible_collections.rackrail.vllm.plugins.plugin_utils.engines.vllm.capabilities import capabilities_of
from ansible_collections.rackrail.vllm.plugins.plugin_utils.settings.recipes import recipe_names
from rackrail.lab.wheels import RAY_VERSION, VLLM_VERSION

MODEL = "/mnt/shared/models/HuggingFaceTB/SmolLM2-135M-Instruct"
AWKWARD = 'it\'s "$HOME" 100%n; `id` \\\nsecond line'


@pytest.fixture(scope="module")
def lab(fresh_lab):
    return fresh_lab


@pytest.fixture(scope="module")
def default_scenario(lab):
    molecule("test", "default")
    deployment = Deployment(lab, {}, keep=["smol"])
    deployment.record()
    return deployment


@pytest.fixture
def smol_serving(default_scenario):
    """As the inventory describes it, and with no other service."""
    default_scenario.ensure()


@pytest.fixture
def smol_in_any_state(lab, default_scenario):
    """The only service, with whatever flags, and running or not."""
    if lab.services() != {"smol"}:
        default_scenario.ensure()


@pytest.fixture
def smol_and_solo(lab, default_scenario):
    """`solo` has two replicas, in its first release, and neither has restarted."""
    Deployment(lab, {"rackrail_services": {"smol": lab.smol, "solo": solo(lab, replicas=2)}}, keep=["smol"]).ensure()


@pytest.fixture
def undisturbed(lab, smol_serving):
    """`smol` serves, and the test must not restart it."""
    before = lab.engine_pids("smol")
    yield
    assert lab.engine_pids("smol") == before
    assert 0 not in before


def door_status(lab, port, method, path, **headers):
    connection = http.client.HTTPConnection(lab.addresses["node1"], port, timeout=10)
    connection.request(method, path, "{}" if method == "POST" else None, headers)
    return connection.getresponse().status


def with_args(service, **args):
    return {**service, "args": {**service["args"], **args}}


def solo(lab, **keys):
    """A second service: one node alone, a base model, and awkward text."""
    args = {
        **lab.variables["lab_args"],
        "compilation-config": None,
        "enforce-eager": True,
        "chat-template": AWKWARD + "{",
    }
    return {
        "model": "distilbert/distilgpt2",
        "served_name": "my org/gpt 2",
        "engine": lab.variables["lab_engine_image"],
        "hosts": "node2",
        "api_key": "given-hunter2",
        "args": args,
        "proof": {"skip": ["chat"]},
        "env": {"NOTE": AWKWARD, "MY_TOKEN": "env-hunter2", "TORCH_COMPILE_DISABLE": 1},
        **keys,
    }


@pytest.mark.usefixtures("undisturbed")
def test_a_second_run_changes_nothing_and_prints_one_screen(lab):
    output = lab.site()
    assert changes_in(output) == [0, 0]
    ran = re.findall(r"^TASK \[rackrail\.vllm\.(\w+) : .*\n(?:skipping.*\n)?ok:", output, re.MULTILINE)
    assert set(ran) == {"plan", "check", "fabric"}
    assert f"smol answers at http://{lab.addresses['node1']}:8000/v1" in output
    assert len(output.splitlines()) <= 80


@pytest.mark.usefixtures("undisturbed")
@pytest.mark.slow
def test_ansible_runner_in_another_clone_changes_nothing_and_gets_the_same_key(lab, tmp_path):
    clone = shutil.copytree(ROOT, tmp_path / "clone", symlinks=True, ignore=shutil.ignore_patterns(".*", "__pycache__"))
    result = ansible_runner.run(
        private_data_dir=str(clone),
        playbook="site.yml",
        inventory=shutil.copy(lab.inventory, tmp_path),
        envvars={"PATH": f"{BIN}:/usr/bin:/bin"},
        quiet=True,
    )
    assert (result.status, result.stats["changed"]) == ("successful", {}), result.stdout.read()
    tasks = [event["event_data"] for event in result.events if event["event"] == "runner_on_ok"]
    assert {task["task_path"].startswith(str(clone)) for task in tasks} == {True}
    assert (tmp_path / "credentials/smol.key").read_text().strip() == lab.key("smol")


@pytest.mark.usefixtures("undisturbed")
@pytest.mark.slow
def test_beside_an_engine_the_all_reduce_runs_only_when_asked(lab):
    unasked = rackrail.Cluster(lab.inventory).check_fabric()["fabric"]
    assert [unasked["tests"][test]["status"] for test in ("packets", "all_reduce")] == ["pass", "skipped"]
    asked = rackrail_json("check", "-i", lab.inventory, "--beside-engines")["fabric"]
    assert (asked["tests"]["all_reduce"]["status"], asked["findings"]) == ("pass", [])
    assert asked["replicas"]["smol"] == {
        "ranks": 2,
        "transports": ["Gloo"],
        "addresses": ["192.168.50.2", "192.168.50.3"],
    }


@pytest.mark.usefixtures("undisturbed")
@pytest.mark.slow
def test_moris_test_runs_through_torchrun_and_a_rank_that_dies_is_named(lab):
    for node in NODES:
        lab.sh(
            node, "mkdir /srv/mori; cat >/srv/mori/test.py", stdin=(ROOT / "tests/standins/mori_test.py").read_text()
        )
    smol = {**lab.smol, "engine": {**lab.smol["engine"], "mounts": ["/srv/mori"]}}
    settings = {"rackrail_services": {"smol": smol}, "rackrail_mori_test": "/srv/mori/test.py"}
    options = (*lab.options(settings | {"rackrail_waive": ["all_reduce"]}), "--beside-engines")
    figures = rackrail_json("check", *options)["fabric"]["replicas"]["smol"]["mori"]
    assert figures["combine"] == {"rdma": 3, "xgmi": 1, "latency_us": 1500}

    lab.sh("node2", "touch /srv/mori/no-devices")
    (finding,) = rackrail_json("check", *options, status=1)["fabric"]["findings"]
    assert finding["message"].startswith("node2: mori fails in the engine of smol: RuntimeError: no RDMA device")
    assert [lab.sh(node, "docker ps --all --format '{{.Names}}'") for node in NODES] == ["rackrail-smol\n"] * 2


@pytest.mark.usefixtures("smol_serving")
def test_the_openai_client_streams_with_the_key_and_gets_nothing_without(lab):
    smol = lab.status()["smol"]
    assert (smol["healthy"], smol["hosts"]) == (True, list(NODES))

    def ask(key):
        client = openai.OpenAI(
            base_url=smol["url"], api_key=key, http_client=openai.DefaultHttpxClient(trust_env=False)
        )
        messages = [{"role": "user", "content": "What is the capital of France?"}]
        return client.chat.completions.create(
            model=smol["model"], messages=messages, stream=True, temperature=0, max_tokens=12
        )

    pieces = [chunk.choices[0].delta.content for chunk in ask(lab.key("smol")) if chunk.choices[0].delta.content]
    assert "Paris" in "".join(pieces)
    assert len(pieces) > 3
    with pytest.raises(openai.AuthenticationError):
        ask("wrong")


@pytest.mark.usefixtures("smol_serving")
def test_the_demo_gives_log_probabilities_and_samples(lab):
    body = {"model": "smol", "prompt": "a", "max_tokens": 2, "ignore_eos": True, "logprobs": 1, "n": 2}
    choices = door(lab, name="smol").json("/v1/completions", body)["choices"]
    assert [len(choice["logprobs"]["token_logprobs"]) for choice in choices] == [2, 2]


@pytest.mark.usefixtures("smol_serving")
def test_chat_and_the_printed_curl_line(lab):
    assert json.loads(lab.rackrail("chat", "--json", "--max-tokens=5", stdin="Hello").stdout)["answer"]
    line = re.search(r"Try it: +(.*)", lab.rackrail("status").stdout)[1]
    # The line samples, and so small a model sometimes strays.
    answers = (json.loads(run("sh", "-c", line).stdout)["choices"][0]["message"]["content"] for _ in range(5))
    assert any("Paris" in answer for answer in answers)


@pytest.mark.usefixtures("smol_serving")
@pytest.mark.slow
@pytest.mark.parametrize("check", [check_logs, check_tunnel])
def test_logs_and_tunnel(lab, check):
    check(lab)


@pytest.mark.usefixtures("smol_serving")
def test_only_the_inference_api_passes_the_door(lab):
    status_of = functools.partial(door_status, lab, 8000)
    keyed = {"Authorization": f"Bearer {lab.key('smol')}"}
    assert (
        status_of("GET", "/v1/models", **keyed)
        == status_of("GET", "/v1/models", **{"x-api-key": lab.key("smol")})
        == 200
    )
    for path in (
        "/invocations",
        "/v1/../invocations",
        "/v1/completions/../../invocations",
        "/scale_elastic_ep",
        "/metrics",
    ):
        assert [status_of(method, path, **keyed) for method in ("GET", "POST")] == [404, 404]
    for method, path in (
        ("GET", "/v1/models"),
        ("POST", "/v1/completions"),
        ("OPTIONS", "/v1/completions"),
        ("POST", "/invocations"),
    ):
        assert status_of(method, path) == 401


@pytest.mark.usefixtures("smol_serving")
def test_a_stranger_reaches_only_ssh_and_the_door(lab):
    assert [lab.open_to_a_stranger(node) for node in NODES] == [{22, 8000}, {22}]
    lab.sh("node1", "systemctl stop rackrail-firewall; nft delete table inet rackrail")
    assert 20000 in lab.open_to_a_stranger("node1")
    lab.sh("node1", "systemctl start rackrail-firewall")


@pytest.mark.usefixtures("undisturbed")
def test_drift_is_mended_with_no_restart(lab, default_scenario):
    lab.sh("node1", "systemctl stop rackrail-firewall; nft flush ruleset; systemctl stop rackrail-door@smol")
    lab.sh("node2", "ip link set eth2 mtu 1500; echo '127.0.1.1 node2' >/etc/hosts")
    events = []
    outcome = rackrail.Cluster(lab.inventory, on_event=events.append).deploy()
    assert outcome["changed"] == {"node1": 2, "node2": 2}
    assert outcome["services"]["smol"]["url"] == f"http://{lab.addresses['node1']}:8000/v1"
    assert rackrail.Event("node2", "changed", "Configure the backend NICs") in events
    assert lab.open_to_a_stranger("node1") == {22, 8000}
    assert "mtu 4200" in lab.sh("node2", "ip link show eth2")
    default_scenario.record()


@pytest.mark.usefixtures("undisturbed")
@pytest.mark.slow
def test_limit_changes_no_rank_and_restarts_no_half(lab):
    assert changes_in(lab.site("--limit", "node2")) == [0]
    changed = {"smol": with_args(lab.smol, seed=1)}
    assert "this run leaves out node1" in lab.site("--limit", "node2", rackrail_services=changed, status=2)


@pytest.mark.usefixtures("undisturbed")
@pytest.mark.slow
def test_a_new_key_and_port_need_no_restart(lab):
    old_key = lab.key("smol")
    lab.site(rackrail_services={"smol": {**lab.smol, "port": 8080, "api_key": "rotated-0123456789"}})
    keys = (old_key, lab.key("smol"))
    assert [door_status(lab, 8080, "GET", "/v1/models", Authorization=f"Bearer {key}") for key in keys] == [401, 200]
    assert 8000 not in lab.listening("node1")


@pytest.mark.usefixtures("undisturbed")
def test_what_the_engine_or_the_model_cannot_do_is_refused_before_anything_stops(lab):
    smol = {**with_args(lab.smol, max_num_seq=4, dtype="flaot32"), "layout": {"tensor": 2}, "env": {"VLLM_USE_V1": 0}}
    assert lab.refusal(2, rackrail_services={"smol": smol}).splitlines() == [
        "services.smol.args.dtype: vLLM 0.32.0+cpu does not take 'flaot32'.",
        "  Did you mean float32?",
        "services.smol.args.max-num-seq: vLLM 0.32.0+cpu has no flag --max-num-seq.",
        "  Did you mean --max-num-seqs?",
        "services.smol.env.VLLM_USE_V1: vLLM 0.32.0+cpu would ignore VLLM_USE_V1.",
        "  It was removed in 0.11.1. Leave it out. If a recipe sets it, give it a null value.",
        "services.smol.layout: tensor 2 does not divide the 9 attention heads (rule: attention heads).",
        "  These work on your 2 GPUs: {pipeline: 2}, {data: 2}.",
    ]


@pytest.mark.usefixtures("smol_serving")
def test_the_table_of_releases_agrees_with_the_real_engine(lab):
    report = json.loads(lab.sh("node1", "cat /var/lib/rackrail/engines/*.json"))["report"]
    listed = capabilities_of(version=report["vllm"])
    assert set(report["flags"]) == {f"--{name}" for name in listed.flags}
    assert set(report["variables"]) <= listed.variables
    assert set(report["choices"]["--all2all-backend"]) >= listed.all2all_backends


@pytest.mark.usefixtures("default_scenario")
@pytest.mark.slow
def test_every_recipes_commands_pass_vllms_own_parser(lab):
    commands = []
    for recipe in recipe_names():
        llm = {"recipe": recipe, "engine": {"image": "any", "version": VLLM_VERSION, "ray_version": RAY_VERSION}}
        count = 1 if recipe == "r1-distill-qwen-14b-ray" else 2
        hosts = [f"gpu0{number + 1}" for number in range(count)]
        plan = offline(hosts=hosts, gpu_model="MI300X", services={"llm": llm})
        for nodes in (replica["nodes"] for replica in plan["services"]["llm"]["replicas"]):
            gpus = sum(len(node["gpus"]) for node in nodes)
            commands += [(node["argv"], gpus) for node in nodes if node["argv"][0] == "vllm"]
    commands.append((["vllm", "serve", "model", "--cuda-graph-sizes", "1"], "rejected"))
    in_image = ["docker", "run", "--rm", "-i", "--network=none", "--entrypoint=python3", lab.smol["engine"]["image"]]
    program = shlex.join([*in_image, "-", json.dumps([argv for argv, _ in commands])])
    printed = lab.sh("node1", program, stdin=(ROOT / "tests/lab/parse_commands.py").read_text())
    assert json.loads(printed.splitlines()[-1]) == [verdict for _, verdict in commands]


@pytest.mark.usefixtures("undisturbed")
def test_a_truncated_shard_on_one_node_is_refused_before_anything_stops(lab):
    for node in NODES:
        lab.sh(node, f"mkdir /srv/copy; ln -s {MODEL}/* /srv/copy/")
    lab.sh(
        "node2",
        f"rm /srv/copy/model.safetensors; head -c 1000000 {MODEL}/model.safetensors >/srv/copy/model.safetensors",
    )
    assert lab.refusal(1, rackrail_services={"smol": {**lab.smol, "model": "/srv/copy"}}) == (
        "node2: services.smol: /srv/copy/model.safetensors is truncated: 1000000 bytes, "
        "but its header says 269060552.\n  Copy the file again."
    )


@pytest.mark.usefixtures("undisturbed")
@pytest.mark.slow
def test_one_node_alone_gets_its_text_as_typed_and_shows_no_secret(lab):
    output = lab.site("-vvv", "--diff", rackrail_services={"smol": lab.smol, "solo": solo(lab, replicas=2)})
    assert lab.status()["solo"]["model"] == "my org/gpt 2"

    pid = lab.sh("node2", "pgrep -of '^[^ ]*python[^ ]* [^ ]*vllm serve .*distilgpt2'").strip()
    assert AWKWARD + "{" in lab.sh("node2", f"cat /proc/{pid}/cmdline").split("\0")
    assert {f"NOTE={AWKWARD}", "MY_TOKEN=env-hunter2"} <= set(lab.sh("node2", f"cat /proc/{pid}/environ").split("\0"))

    token = lab.sh("node2", "cat /var/lib/rackrail/services/solo/group.token").strip()
    visible = "ps axww; journalctl --all; docker inspect $(docker ps -q); cd /etc; grep -r '' rackrail systemd"
    for text in (output, *(lab.sh(node, visible) for node in NODES)):
        assert "hunter2" not in text
        assert lab.key("smol") not in text
        assert token not in text


@pytest.mark.usefixtures("smol_and_solo")
@pytest.mark.slow
def test_the_door_sends_a_prompt_to_the_replica_that_has_it_and_a_dead_one_comes_back(lab):
    client = openai.OpenAI(
        base_url=f"http://{lab.addresses['node2']}:8000/v1",
        api_key="given-hunter2",
        max_retries=0,
        http_client=openai.DefaultHttpxClient(trust_env=False),
    )

    def ask(letter, **options):
        return client.completions.create(model="my org/gpt 2", prompt=f"{letter} " * 60, **{"max_tokens": 1} | options)

    def answered():
        count = "journalctl -u rackrail-engine@{} | grep -c 'POST /v1/completions HTTP'"
        return [int(lab.sh("node2", "journalctl --sync; " + count.format(name))) for name in ("solo", "solo.r2")]

    def spread(letter):
        before = answered()
        assert all(ask(letter).choices for _ in range(3))
        return tuple(now - then for then, now in zip(before, answered(), strict=True))

    assert {spread(letter).index(3) for letter in "abcdefghijkl"} == {0, 1}

    lab.sh("node2", "docker kill rackrail-solo.r2")
    assert all(ask(letter).choices for letter in "abcdefghijkl")
    eventually(lambda: lab.supervisor("node2", "solo.r2")["starts"] == 2, 60, 1)
    eventually(lambda: lab.supervisor("node2", "solo.r2")["phase"] == "serving", 300, 1)
    first, second = lab.status()["solo"]["replicas"]
    assert (first["restarts"], second["restarts"], second["last_failure"]["text"]) == (0, 1, "the engine was killed")


@pytest.mark.usefixtures("smol_and_solo")
@pytest.mark.slow
def test_a_changed_flag_restarts_every_node_of_that_service_and_a_replica_goes_without_a_restart(lab):
    smol, other = lab.engine_pids("smol"), lab.engine_pids("solo")
    release = lab.next_release("smol")
    lab.site(rackrail_services={"smol": with_args(lab.smol, seed=1), "solo": solo(lab)})
    assert all(new not in (0, old) for old, new in zip(smol, lab.engine_pids("smol"), strict=True))
    assert lab.engine_pids("solo") == other != [0, 0]
    found = [(service["release"], len(service["replicas"])) for service in lab.status().values()]
    assert found == [(release, 1), (1, 1)]


@pytest.mark.usefixtures("smol_serving")
@pytest.mark.slow
def test_a_death_on_the_second_node_is_named_and_the_previous_release_comes_back(lab):
    release = lab.status()["smol"]["release"]
    usual = "{'OMP_NUM_THREADS': 1, 'VLLM_CPU_OMP_THREADS_BIND': 'nobind'}"
    broken = "{{ " + usual + " | combine(env_by_host.get(inventory_hostname, {})) }}"
    message = lab.refusal(1, rackrail_engine_env=broken, env_by_host={"node2": {"GLOO_SOCKET_IFNAME": "nope0"}})
    assert re.match(r"node2: services.smol: .*nope0", message), message
    assert message.endswith(f"Release {release} is serving again.")
    assert lab.status()["smol"]["release"] == release


@pytest.mark.usefixtures("smol_serving")
def test_a_release_that_is_wrong_only_at_length_is_put_back(lab):
    before = lab.status()["smol"]["replicas"][0]
    assert before["proof"]["proved"].keys() >= {"recall", "long_answer", "chat", "schema", "load"}
    window = {"sliding_window": 128, "layer_types": ["sliding_attention"] * 30}
    message = lab.refusal(1, rackrail_services={"smol": with_args(lab.smol, hf_overrides=window)})
    assert re.match(r"services.smol: the new release fails the check `recall`: recall fails from about 1\d\d", message)
    assert "Changed since the last good release: hf-overrides." in message
    assert message.endswith(f"Release {before['release']} is serving again.")
    assert lab.status()["smol"]["replicas"][0]["proof"] == before["proof"]


@pytest.mark.usefixtures("undisturbed")
@pytest.mark.slow
def test_evaluate_proves_the_live_service_and_scores_a_file(lab, tmp_path):
    rows = ["Question,Answer", "What is the capital of France?,Paris", "What is the capital of <b>Italy</b>?,Oslo"]
    (tmp_path / "own.csv").write_text("\r\n".join(rows), "utf-8-sig")
    options = ("-q", tmp_path / "own.csv", "--max-tokens=16", "--floor=0.9", "--report", tmp_path / "page.html")
    result = rackrail_json("evaluate", "-i", lab.inventory, *options, "--save", tmp_path / "saved.json", status=1)
    (proof,) = result["proofs"]
    assert (proof["fault"], "comparison" in proof["proved"]) == (None, True)
    assert [mark["right"] for mark in result["questions"]["marks"]] == [True, False]
    assert [
        failure.endswith("the floor is 90 %.") or "the floor is 90 %;" in failure for failure in result["failures"]
    ] == [True]
    assert json.loads((tmp_path / "saved.json").read_text()) == result
    assert "capital of &lt;b&gt;Italy" in (tmp_path / "page.html").read_text()

    options = ("-q", tmp_path / "own.csv", "--compare", tmp_path / "saved.json", "--no-proof", "--max-tokens=1")
    said = " ".join(lab.rackrail("evaluate", *options).stdout.split())
    assert "the saved result had 1 right. 1 went from right to wrong, and 0 the other way." in said
    (tmp_path / "own.csv").write_text("\n".join([*rows, *(f"What is {n} + 1?,{n + 1}" for n in range(999))]))
    refusal = rackrail_json("evaluate", "-i", lab.inventory, *options, "--sample=2", "--seed=1", status=2)["error"]
    assert "has none of the 2 questions that were drawn" in refusal
    (tmp_path / "own.csv").write_text("Question,Answer\nWhat is the capital of France?,Lyon")
    assert "has none of the questions" in rackrail_json("evaluate", "-i", lab.inventory, *options, status=2)["error"]


@pytest.mark.usefixtures("smol_serving")
@pytest.mark.slow
def test_an_update_lets_the_real_engine_finish_its_stream_and_restarts_every_node(lab):
    pids, release = lab.engine_pids("smol"), lab.status()["smol"]["release"]
    door, over = Endpoint(lab.addresses["node1"], 8000, lab.key("smol")), threading.Event()
    body = {"model": "smol", "prompt": "a", "max_tokens": 60, "ignore_eos": True, "stream": True}

    def stream_until_refused():
        while not over.is_set() and (reply := door.request("/v1/completions", body))[0] == 200:
            yield reply[1].endswith("[DONE]\n\n")

    with ThreadPoolExecutor() as pool:
        streams = pool.submit(list, stream_until_refused())
        try:
            lab.site(rackrail_services={"smol": with_args(lab.smol, seed=2)})
        finally:
            over.set()
    assert set(streams.result()) == {True}
    assert all(new not in (0, old) for old, new in zip(pids, lab.engine_pids("smol"), strict=True))
    assert lab.status()["smol"]["release"] > release


@pytest.mark.usefixtures("smol_and_solo")
@pytest.mark.slow
def test_stop_lasts_through_a_power_cut_and_so_do_rails_and_rules(lab):
    assert "There is no service smal" in lab.rackrail("stop", "smal", status=2).stderr
    lab.rackrail("stop", "smol", "solo")
    run("rackrail", "lab", "crash", "node2")
    assert lab.status(status=1)["smol"]["detail"] == "not running on node1, node2"
    lab.sh("node2", "ping -c1 -w10 -Mdo -s4172 192.168.50.2; nft list table inet rackrail")
    lab.rackrail("remove", "solo")


@pytest.mark.usefixtures("smol_in_any_state")
def test_remove_undoes_the_service_and_leaves_the_model(lab):
    lab.rackrail("remove")
    left = "find /etc /var/lib/rackrail /var/cache -regextype egrep -regex '.*rackrail.*(smol|solo|service$).*'"
    for node in NODES:
        assert lab.sh(node, f"{left}; docker ps -aq; nft list tables | grep rackrail || true") == ""
        assert not lab.listening(node) & {8000, 20000, 20001}
    assert lab.sh("node1", f"stat -c %s {MODEL}/model.safetensors") == "269060552\n"
    assert rackrail_json("remove", "-i", lab.inventory)["changed"] == {"node1": 0, "node2": 0}
