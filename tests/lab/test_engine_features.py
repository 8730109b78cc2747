"""Images, a draft model, hybrid balancing and data-parallel ranks that span nodes, on the real engine."""

import json
import re

import pytest
import standin
from load import none_lost
from nodes import NODES
from running import eventually, rackrail_json, run
from standin import door

pytestmark = pytest.mark.slow
QUICK = {"rackrail_waive": ["all_reduce"]}


def gpt2(lab, args=(), **keys):
    args = {**lab.variables["lab_args"], **dict(args)}
    return {"model": "distilbert/distilgpt2", "engine": lab.variables["lab_engine_image"], "args": args, **keys}


def metric(lab, node, name):
    """The engine's port is closed to all but the cluster's members."""
    address = f"192.168.50.{NODES.index(node) + 2}"
    text = lab.sh(
        node,
        f"python3 -c \"import urllib.request as u; print(u.build_opener(u.ProxyHandler({{}})).open('http://{address}:20000/metrics').read().decode())\"",
    )
    return sum(map(float, re.findall(rf"^vllm:{name}\{{.*\}} (\S+)$", text, re.MULTILINE)))


def next_day(endpoint):
    body = {"model": "llm", "prompt": "Monday, Tuesday, Wednesday,", "max_tokens": 2, "temperature": 0}
    return endpoint.json("/v1/completions", body)["choices"][0]["text"]


def test_a_model_that_takes_images_names_their_colours(lab):
    lab.remove_services()
    args = {"limit-mm-per-prompt": {"image": 1}, "mm-processor-kwargs": {"do_image_splitting": False}}
    args |= {"max-num-batched-tokens": 512, "enforce-eager": True, "compilation-config": None}
    keys = {
        "model": "HuggingFaceTB/SmolVLM-256M-Instruct",
        "hosts": "node1",
        "proof": {"skip": ["load", "long_answer"]},
    }
    variables = {"rackrail_services": {"llm": gpt2(lab, args, **keys)}}
    lab.site(**variables)
    (replica,) = rackrail_json("status", *lab.options(variables))["services"]["llm"]["replicas"]
    assert replica["proof"]["proved"]["images"] == "3 colours named"


def test_a_draft_model_is_fetched_by_its_hub_id_and_serves_only_greedy_requests_on_the_cpu(lab, note):
    """vLLM's CPU engine checks a draft against temperatures that it has never set."""
    lab.remove_services()
    draft = {"model": "distilbert/distilgpt2", "method": "draft_model", "num_speculative_tokens": 2}
    llm = gpt2(lab, {"speculative-config": draft}, model="openai-community/gpt2", hosts="node1")
    note(said := lab.refusal(1, rackrail_services={"llm": llm}))
    assert "the new release fails the check `sampling`" in said

    lab.site(rackrail_services={"llm": {**llm, "proof": {"skip": ["sampling"]}}})
    assert next_day(door(lab)) == " Thursday,"
    assert metric(lab, "node1", "spec_decode_num_accepted_tokens_total") > 0


def tiny_experts(lab, args=(), **keys):
    """The variables for a tiny mixture of experts, which must say what transformers makes it say."""
    run("ansible-playbook", "molecule/expert/prepare.yml", "-i", lab.inventory)
    reference = json.loads((lab.shared / "moe/reference.json").read_text())
    args = {"compilation-config": None, "enforce-eager": True, "api-server-count": 1, **dict(args)}
    check = {"prompt": reference["prompt"], "expect": reference["expect"]}
    llm = gpt2(lab, args, model="/mnt/shared/moe", env={"TORCH_COMPILE_DISABLE": 1}, verify=[check], **keys)
    return {**QUICK, "rackrail_services": {"llm": llm}}


def test_under_hybrid_balancing_each_node_takes_requests_and_a_dead_one_is_healed(lab):
    lab.remove_services()
    hybrid = {"data-parallel-hybrid-lb": True}
    variables = tiny_experts(lab, hybrid, layout={"data": 2, "expert": True}, balance="round_robin")
    lab.site(**variables)
    before = [metric(lab, node, "request_success_total") for node in NODES]
    assert len({next_day(door(lab)) for _ in range(10)}) == 1
    after = [metric(lab, node, "request_success_total") for node in NODES]
    assert min(count - earlier for count, earlier in zip(after, before, strict=True)) >= 5
    lab.sh("node2", "docker kill rackrail-llm")
    eventually(lambda: [lab.supervisor("node2", "llm")[key] for key in ("phase", "starts")] == ["serving", 2], 300)
    assert rackrail_json("status", *lab.options(variables))["services"]["llm"]["healthy"]


def test_two_hybrid_replicas_are_updated_with_no_stream_lost_on_either_node(lab):
    """The engine is the paced stand-in, as the lab has no room for four real ranks under load."""
    lab.remove_services()
    standin.install(lab)
    standin.write_model(lab.shared / "standin-experts", num_local_experts=2, num_experts_per_tok=1)

    def hybrid(seed):
        keys = {"model": "/mnt/shared/standin-experts", "layout": {"data": 2, "expert": True}, "gpus_per_node": 1}
        variables = standin.llm(lab, seed, balance="round_robin", **keys)
        variables["rackrail_services"]["llm"]["args"]["data-parallel-hybrid-lb"] = True
        return {**variables, "rackrail_gpu_count": 2}

    lab.site(**hybrid(1))
    answers = (door(lab).json("/v1/completions", {"model": "llm", "prompt": "a"})["choices"][0] for _ in range(16))
    assert len({(answer["address"], answer["port"]) for answer in answers}) == 4
    release = lab.next_release("llm")
    with none_lost(standin.streams(door(lab)), 8):
        lab.site(**hybrid(2))
    assert standin.releases(lab) == [release, release]


def test_each_of_two_data_parallel_ranks_spans_two_nodes(labs):
    lab = labs.replace("--nodes=4")
    variables = tiny_experts(lab, layout={"tensor": 2, "data": 2, "expert": True}, proof=False, start_timeout=240)
    lab.site(**variables)
    status = rackrail_json("status", *lab.options(variables))["services"]["llm"]
    assert (status["healthy"], status["hosts"]) == (True, list(lab.addresses))
