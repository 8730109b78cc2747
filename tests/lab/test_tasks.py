"""Real models that embed, rerank and transcribe, beside a chat model with an adapter, through the official clients."""

import functools
import itertools
import json
import operator
import shutil
import struct
from concurrent.futures import ThreadPoolExecutor

import adapter
import anthropic
import gateways
import openai
import pytest
from nodes import Deployment, changes_in
from running import ROOT, eventually, rackrail_json

from rackrail import Cluster

SPEECH = ROOT / "plugins/plugin_utils/data/speech.ogg"
MODELS = {
    "embed": "sentence-transformers/all-MiniLM-L6-v2",
    "rerank": "cross-encoder/ms-marco-MiniLM-L6-v2",
    "transcribe": "openai/whisper-tiny",
}
PORTS = {"chat": 8000, "embed": 8001, "rerank": 8002, "transcribe": 8003}
GATEWAY = {"keys": {"all": {}, "search": {"models": ["embed", "chat"]}, "billed": {}}, "aliases": {"default": "chat"}}
# The supervisor then sends no requests, so all that an engine counts are the tests'.
UNPROBED = {"hang_timeout": 0}
HELLO = [{"role": "user", "content": "What is the capital of France?"}]
TEMPLATE = (
    "{% for message in messages %}<|im_start|>{{ message.role }}\n{{ message.content }}<|im_end|>\n{% endfor %}"
    "<|im_start|>assistant\n"
)


def small(lab, name, **keys):
    """Nothing says what its task is."""
    args = {"dtype": "float32", "kv-cache-memory-bytes": "256M", "max-num-seqs": 8, "enforce-eager": True}
    engine = lab.variables["lab_engine_image"]
    return {
        "model": MODELS[name],
        "engine": engine,
        "hosts": "node2",
        "port": PORTS[name],
        "args": args,
        **UNPROBED,
        **keys,
    }


def chat(lab):
    args = {**lab.smol["args"], "lora-modules": ["secret=/mnt/shared/adapter"], "chat-template": "plain.jinja"}
    keys = {"args": args, "env": {"VLLM_ENABLE_RESPONSES_API_STORE": 1}, "verify": adapter.VERIFY, "proof": False}
    return {**lab.smol, "hosts": "node1", "layout": "auto", **UNPROBED, **keys}


def fleet(lab, **changed):
    services = {"chat": chat(lab), **{name: small(lab, name) for name in MODELS}, **changed}
    return {"rackrail_services": services, "rackrail_gateway": GATEWAY}


@pytest.fixture(scope="module")
def deployment(lab):
    adapter.train(lab)
    (lab.inventory.parent / "plain.jinja").write_text(TEMPLATE)
    return Deployment(lab, fleet(lab), keep=list(PORTS))


@pytest.fixture
def serving(deployment):
    deployment.ensure()


def client(lab, name):
    """Of one service's own port."""
    node = "node1" if name == "chat" else "node2"
    url, direct = f"http://{lab.addresses[node]}:{PORTS[name]}/v1", openai.DefaultHttpxClient(trust_env=False)
    return openai.OpenAI(base_url=url, api_key=lab.key(name), http_client=direct, max_retries=0)


def embeds(lab, api=None):
    texts = ["A kitten sleeps on the sofa.", "A young cat is napping on the couch.", "Bond yields rose on Friday."]
    first, *others = (
        entry.embedding for entry in (api or client(lab, "embed")).embeddings.create(model="embed", input=texts).data
    )
    alike, unlike = (sum(a * b for a, b in zip(first, other, strict=True)) for other in others)
    return len(first) == 384 and alike > 0.5 > 0.2 > unlike


def reranks(lab, api=None):
    documents = ["Berlin is in Germany.", "Canberra is the capital of Australia."]
    body = {"model": "rerank", "query": "What is Australia's capital?", "documents": documents}
    return (api or client(lab, "rerank")).post("/rerank", body=body, cast_to=object)["results"][0]["index"] == 1


def transcribes(lab, api=None):
    heard = (api or client(lab, "transcribe")).audio.transcriptions.create(
        model="transcribe", file=SPEECH, language="en"
    )
    return "walked to the river" in heard.text


WORKS = {"embed": embeds, "rerank": reranks, "transcribe": transcribes}


def status_of(lab, status=0, **changed):
    return rackrail_json("status", *lab.options(fleet(lab, **changed)), status=status)["services"]


@pytest.mark.usefixtures("serving")
def test_each_does_its_task_and_a_second_run_changes_nothing(lab):
    assert [works(lab) for works in WORKS.values()] == [True] * 3
    status = status_of(lab)
    assert [status[name]["task"] for name in PORTS] == ["generate", "embed", "rerank", "transcribe"]
    proved = {name: sorted(status[name]["replicas"][0]["proof"]["proved"]) for name in MODELS}
    assert proved == {"embed": ["load", "long_input"], "rerank": ["load", "long_input"], "transcribe": ["load"]}
    assert status["chat"]["replicas"][0]["memory"]["engine"]["kv_tokens"] > 512
    assert changes_in(lab.site(**fleet(lab))) == [0, 0]


@pytest.mark.usefixtures("serving")
def test_an_adapter_is_served_by_name_and_the_template_comes_from_beside_the_inventory(lab):
    api = client(lab, "chat")
    answers = [
        api.completions.create(model=name, prompt=adapter.PROMPT, max_tokens=4, temperature=0)
        for name in ("secret", "chat")
    ]
    assert ["pineapple" in answer.choices[0].text for answer in answers] == [True, False]
    # The model's own template would add a system prompt of some twenty tokens.
    reply = api.chat.completions.create(model="chat", messages=[{"role": "user", "content": "Hi"}], max_tokens=1)
    assert reply.usage.prompt_tokens < 12


@pytest.mark.usefixtures("serving")
def test_the_official_clients_reach_every_model_through_the_gateways_one_url(lab):
    api, claude = gateways.openai_client(lab, "all"), gateways.anthropic_client(lab, "all")
    assert [works(lab, api) for works in WORKS.values()] == [True] * 3
    asked = {"model": "default", "messages": HELLO, "max_tokens": 16}
    chunks = list(api.chat.completions.create(**asked, temperature=0, stream=True))
    assert "Paris" in "".join(chunk.choices[0].delta.content or "" for chunk in chunks)
    assert {chunk.usage for chunk in chunks} == {None}
    assert "Paris" in claude.messages.create(**asked, extra_body={"temperature": 0}).content[0].text
    names = ["chat", "default", "embed", "rerank", "secret", "transcribe"]
    assert [model.id for model in api.models.list()] == [model.id for model in claude.models.list()] == names

    stored = api.responses.create(model="default", input="Hello", max_output_tokens=2)
    assert (
        api.responses.retrieve(stored.id).usage
        == client(lab, "chat").responses.retrieve(stored.id).usage
        == stored.usage
    )
    assert client(lab, "chat").models.retrieve("secret").id == api.models.retrieve("secret").id == "secret"

    search = gateways.endpoint(lab, "search")
    assert search.json("/tokenize", {"model": "default", "prompt": "Hello"})["count"] == 1
    assert (
        search.json("/v1/embeddings", {"input": "Hello", "user": "a" * 5 * 2**20, "model": "embed"})["model"] == "embed"
    )
    for first, second in (("chat", "secret"), ("secret", "chat")):
        assert gateways.post(search, f'{{"model": "{first}", "prompt": "a", "model": "{second}"}}') == 400
    with pytest.raises(anthropic.NotFoundError):
        gateways.anthropic_client(lab, "search").messages.create(**asked | {"model": "secret"})


@pytest.mark.usefixtures("serving")
def test_usage_equals_the_engines_own_counters(lab):
    api, claude = gateways.openai_client(lab, "billed"), gateways.anthropic_client(lab, "billed")
    asked = {"model": "default", "messages": HELLO, "max_tokens": 4}

    def too_long():
        with pytest.raises(openai.BadRequestError):
            api.chat.completions.create(**asked | {"max_tokens": 9999})

    requests = [
        lambda: api.chat.completions.create(**asked),
        lambda: list(api.chat.completions.create(**asked, stream=True)),
        lambda: list(api.completions.create(model="chat", prompt=["One", "One, two"], max_tokens=3, stream=True)),
        lambda: claude.messages.create(**asked),
        lambda: list(claude.messages.create(**asked, stream=True)),
        lambda: list(api.responses.create(model="chat", input="Hello", max_output_tokens=3, stream=True)),
        too_long,
        *(functools.partial(works, lab, api) for works in (embeds, reranks)),
    ]

    def mixed_load():
        with ThreadPoolExecutor(4) as pool:
            list(pool.map(operator.call, requests))

    def counted():
        return {name: gateways.engine_counts(lab, name) for name in ("chat", "embed", "rerank")}

    def since(before):
        return {name: list(map(operator.sub, now, before[name])) for name, now in counted().items()}

    def billed():
        rows = rackrail_json("usage", *lab.options(fleet(lab)))["usage"]
        return gateways.totals(row for row in rows if row["key"] == "billed")

    before = counted()
    mixed_load()
    gateways.kill_relay(lab, "node1")
    mixed_load()
    usage, made = billed(), since(before)
    # An engine that embeds or reranks counts no output.
    assert usage == made | {name: [made[name][0], 0] for name in ("embed", "rerank")}

    before = counted()
    with api.chat.completions.create(
        **asked | {"max_tokens": 300}, extra_body={"ignore_eos": True}, stream=True
    ) as stream:
        assert len(list(itertools.islice(stream, 10))) == 10
    (prompt, completion), made = map(operator.sub, billed()["chat"], usage["chat"]), since(before)["chat"]
    # The engine may finish the step that it was in.
    assert (prompt, 9 <= completion <= made[1] <= completion + 3) == (made[0], True)


@pytest.mark.slow
@pytest.mark.usefixtures("serving")
def test_chat_bench_and_a_tunnel_go_through_the_gateway(lab):
    options = (*lab.options(fleet(lab)), "--gateway-key", "all")
    assert rackrail_json("chat", *options, "-s", "default", "--max-tokens=3", "Hello")["model"] == "default"
    for name, sizes in (("embed", ()), ("chat", ("--input-tokens=8", "--output-tokens=4"))):
        before = gateways.totals(rackrail_json("usage", *lab.options(fleet(lab)))["usage"]).get(name, [0])[0]
        assert rackrail_json("bench", name, *options, "-c", "2", "--prompts", "4", *sizes)["ok"]
        assert gateways.totals(rackrail_json("usage", *lab.options(fleet(lab)))["usage"])[name][0] > before
    with Cluster(lab.inventory, variables=fleet(lab)).tunnel(gateway=True) as tunnel:
        assert embeds(lab, gateways.openai_client(lab, "search").with_options(base_url=tunnel.url))


@pytest.mark.slow
@pytest.mark.usefixtures("serving")
def test_a_client_that_hangs_up_before_any_count_pays_for_its_prompt(lab):
    api = gateways.openai_client(lab, "search").with_options(timeout=3)
    claude = gateways.anthropic_client(lab, "search").with_options(timeout=3)
    endless = {"model": "chat", "extra_body": {"ignore_eos": True, "temperature": 0}}
    essay = [{"role": "user", "content": "Write a long story about a dragon, in five chapters."}]

    def billed():
        rows = rackrail_json("usage", *lab.options(fleet(lab)))["usage"]
        return gateways.totals(row for row in rows if row["key"] == "search").get("chat", [0])[0]

    before, counted = billed(), gateways.engine_counts(lab, "chat")[0]
    with pytest.raises(openai.APITimeoutError):
        api.chat.completions.create(**endless, messages=essay, max_tokens=400)
    with pytest.raises(anthropic.APITimeoutError):
        claude.messages.create(**endless, messages=essay, max_tokens=400)
    with api.responses.create(**endless, input="Write a long story.", max_output_tokens=400, stream=True) as stream:
        assert any(event.type == "response.output_text.delta" for event in stream)
    assert billed() - before == gateways.engine_counts(lab, "chat")[0] - counted


@pytest.mark.usefixtures("serving")
@pytest.mark.slow
def test_a_mistyped_parser_or_adapter_stops_nothing(lab):
    before, given = lab.fingerprint(), chat(lab)
    mistakes = {
        "Did you mean hermes?": {"enable-auto-tool-choice": True, "tool-call-parser": "hermez"},
        "/mnt/shared/adaptr does not hold the adapter secret": {"lora-modules": ["secret=/mnt/shared/adaptr"]},
    }
    for message, args in mistakes.items():
        wrong = fleet(lab, chat={**given, "args": {**given["args"], **args}})
        assert message in lab.refusal(2 if "hermes" in message else 1, **wrong)
    assert lab.fingerprint() == before


@pytest.mark.slow
@pytest.mark.usefixtures("serving")
@pytest.mark.parametrize("name", MODELS)
def test_bench_measures_it(lab, name):
    result = rackrail_json("bench", name, *lab.options(fleet(lab)), "-c", "2", "--prompts", "4")
    assert (result["task"], result["ok"], result["points"][0]["completed"]) == (name, True, 4)


@pytest.mark.slow
@pytest.mark.usefixtures("serving")
def test_each_heals_after_a_kill(lab):
    lab.sh("node2", f"docker kill {' '.join(f'rackrail-{name}' for name in MODELS)}")

    def has_healed(name):
        state = lab.supervisor("node2", name)
        return (state["phase"], state["starts"]) == ("serving", 2)

    eventually(lambda: all(map(has_healed, MODELS)), 300)
    assert [status["healthy"] for status in status_of(lab).values()] == [True] * 4
    assert [works(lab) for works in WORKS.values()] == [True] * 3


def ruin(weights):
    """Each matrix is turned back to front, so that the file is sound and its numbers are ordinary."""
    content = bytearray(weights.read_bytes())
    start = 8 + struct.unpack("<Q", content[:8])[0]
    for tensor in json.loads(content[8:start]).values():
        if len(tensor.get("shape", ())) == 2 and tensor["dtype"] == "F32":
            first, last = (start + offset for offset in tensor["data_offsets"])
            content[first:last] = memoryview(content[first:last]).cast("f")[::-1].tobytes()
    weights.write_bytes(content)


@pytest.mark.slow
@pytest.mark.usefixtures("serving")
@pytest.mark.parametrize("name", MODELS)
def test_ruined_weights_fail_the_proof_and_the_good_ones_come_back(lab, name):
    copy = lab.shared / f"ruined-{name}"
    shutil.copytree(lab.shared / "models" / MODELS[name], copy, ignore=shutil.ignore_patterns(".*"), dirs_exist_ok=True)
    ruin(copy / "model.safetensors")
    message = lab.refusal(1, rackrail_services={name: small(lab, name, model=f"/mnt/shared/{copy.name}")})
    assert "wrong answer" in message
    assert message.endswith("is serving again.")
    eventually(lambda: lab.supervisor("node2", name)["phase"] == "serving", 30)
    assert status_of(lab)[name]["healthy"]
    assert WORKS[name](lab)


@pytest.mark.slow
@pytest.mark.usefixtures("serving")
def test_a_parked_service_stops_and_comes_back_with_its_key(lab):
    key, parked = lab.key("embed"), small(lab, "embed", replicas=0)
    lab.site(**fleet(lab, embed=parked))
    assert (lab.engine_pids("embed"), status_of(lab, embed=parked)["embed"]["parked"]) == ([0, 0], True)
    assert PORTS["embed"] not in lab.listening("node2")
    assert changes_in(lab.site(**fleet(lab, embed=parked))) == [0, 0]
    lab.site(**fleet(lab))
    assert (lab.key("embed"), embeds(lab)) == (key, True)
