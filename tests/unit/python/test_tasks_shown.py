"""What the operator is shown of a service's task, and which service a verb takes."""

import json
import re
import shlex
from pathlib import Path
from types import SimpleNamespace

import pytest
from clusters import offline, service
from models import BERT, LLAMA_8B

from rackrail import InputError, run_evaluation
from rackrail.choosing import chosen_service
from rackrail.cli import render_plan
from rackrail.cli.try_it import curl_line
from rackrail.report.page import html_page


def chosen(name=None, to_chat=True, **tasks):
    services = {
        each: {"kind": "vllm", "parked": task == "parked", "task": None if task == "parked" else task}
        for each, task in tasks.items()
    }
    return chosen_service({"services": services}, name, to_chat=to_chat)[0]


def test_chat_takes_the_one_service_that_generates_and_other_verbs_the_one_that_is_not_parked():
    assert chosen(a="embed", b="parked", c="generate", d=None) == "c"
    assert chosen(a="embed", b=None) == "b"
    assert chosen(to_chat=False, a="parked", b="embed") == "b"


@pytest.mark.parametrize(
    ("asked", "said"),
    [
        ({"name": "a", "a": "rerank", "b": "generate"}, "is rerank, so it cannot chat.*To chat, name b"),
        ({"a": "embed"}, "The task of a is embed"),
        ({"a": "embed", "b": "rerank"}, "No service generates"),
        ({"a": "generate", "b": "embed", "c": "generate"}, "Name one of the services: a, c."),
        ({"a": "parked", "to_chat": False}, "a is parked"),
    ],
)
def test_a_service_that_cannot_do_it_is_refused(asked, said):
    with pytest.raises(InputError, match=said):
        chosen(**asked)


def tried(task):
    endpoint = {"url": "http://a/v1", "model": "m", "task": task, "api_key_file": None, "certificate_file": None}
    return shlex.split(curl_line(endpoint))


def test_each_task_is_tried_on_its_own_route():
    assert [(tried(task)[2], *json.loads(tried(task)[-1])) for task in ("generate", "embed", "rerank")] == [
        ("http://a/v1/chat/completions", "model", "messages"),
        ("http://a/v1/embeddings", "model", "input"),
        ("http://a/v1/rerank", "model", "query", "documents"),
    ]
    curl = tried("transcribe")
    assert (curl[2], Path(curl[-1].split('"')[1]).is_file()) == ("http://a/v1/audio/transcriptions", True)


def test_the_plan_shows_the_task_and_adapters_and_shortens_a_template(capsys):
    plan = offline(services={"llm": service()})
    llm = plan["services"]["llm"]
    plan["services"]["old"] = {**llm, "replicas": [], "doors": [], "url": ""}
    llm["task"], template = "rerank", "{% for message in messages %}\n{{ message }}\n" * 50
    adapters = ["--lora-modules", "sql=/a", '{"name": "law", "path": "/b=c"}']
    llm["replicas"][0]["nodes"][0]["argv"] += [*adapters, "--chat-template", template, "--seed", "x=1"]
    render_plan.plan(plan)
    text = capsys.readouterr().out
    assert {"  Task: rerank", "  Adapters: sql, law", "old: parked, with `replicas: 0`"} <= set(text.splitlines())
    assert (text.count("{% for"), "all 2,200 characters" in text) == (1, True)
    assert "<b>old</b>: parked." in html_page(plan, {"ok": True, "hosts": {}})


@pytest.mark.parametrize(
    ("kind", "gpus", "shared_with"), [("H100", 1, ["embed", "llm"]), ("H100", 2, []), ("cpu", 1, [])]
)
def test_the_plan_says_which_services_share_a_gpu(capsys, kind, gpus, shared_with):
    llm = service(model_config=LLAMA_8B, layout={"tensor": 1})
    services = {"llm": llm, "embed": service(model="org/bert", model_config=BERT, task="embed", port=8001)}
    render_plan.plan(offline(hosts=["gpu01"], gpu_model=kind, gpu_count=gpus, services=services))
    assert sorted(re.findall(r"It shares a GPU with (\w+)", capsys.readouterr().out)) == shared_with


def test_only_a_service_that_generates_is_asked_questions():
    cluster = SimpleNamespace(answering=lambda *_, whole: ("m", {"task": "embed"}))
    with pytest.raises(InputError, match="answers no questions"):
        run_evaluation(cluster, floor=0.9)
