"""Two real replicas behind the released door, and behind today's. Each fault shows only before the upgrade."""

import random
import re
from concurrent.futures import ThreadPoolExecutor

import pytest
from load import none_lost
from nodes import NODES
from running import eventually
from standin import door

HELLO = {"model": "llm", "messages": [{"role": "user", "content": "hi"}], "max_tokens": 2, "temperature": 0}
DRAWS_A_500 = HELLO | {"structured_outputs": {"choice": ["A"]}, "bad_words": ["A"]}
# A replica takes each of these.
VALID = [
    HELLO | {"tools": [{"type": "function", "function": {"name": "now"}}], "tool_choice": "none"},
    HELLO | {"stream": None},
    HELLO | {"logprobs": None},
]
WORDS = ["red", "green", "blue", "cat", "dog", "tree", "house", "river", "stone", "light", "night", "road"]


def pair(lab, **keys):
    args = {**lab.variables["lab_args"], "compilation-config": None, "enforce-eager": True}
    llm = {**lab.smol, "layout": None, "replicas": 2, "args": args, "env": {"TORCH_COMPILE_DISABLE": 1}, **keys}
    return {"rackrail_services": {"llm": llm}}


def status(lab, body):
    return door(lab).request("/v1/chat/completions", body)[0]


def cache_hits(lab, seed):
    """The share of prompt tokens that came from the cache: 12 conversations of three turns, three at a time."""

    def counters():
        metrics = "".join(lab.sh(node, f"curl -s 192.168.50.{at}:20000/metrics") for at, node in enumerate(NODES, 2))
        found = (
            re.findall(rf"^vllm:prefix_cache_{kind}_total\S* (\S+)", metrics, re.M) for kind in ("hits", "queries")
        )
        return [sum(map(float, values)) for values in found]

    def converse(number):
        messages = [{"role": "user", "content": " ".join(random.Random(seed + number).choices(WORDS, k=240))}]
        for _ in range(3):
            reply = door(lab, timeout=300).json("/v1/chat/completions", HELLO | {"messages": messages})
            messages += [{"role": "assistant", "content": reply["choices"][0]["message"]["content"]}]
            messages += [{"role": "user", "content": "Go on."}]

    before = counters()
    with ThreadPoolExecutor(3) as pool:
        list(pool.map(converse, range(12)))
    hits, queries = (now - then for then, now in zip(before, counters(), strict=True))
    return hits / queries


@pytest.fixture(scope="module")
def before_upgrade(lab, released):
    """What the released door did. By the time that a test runs, today's has taken its place."""
    released("deploy", *lab.options(pair(lab)))
    found = {"hits": cache_hits(lab, 100), "valid": [status(lab, body) for body in VALID]}
    found["after_500s"] = [status(lab, body) for body in (*[DRAWS_A_500] * 4, HELLO)][-1]
    eventually(lambda: status(lab, HELLO) == 200, 120, 2)
    with none_lost(lambda _: status(lab, HELLO) == 200, 1):
        lab.site(**pair(lab))
    return found


def test_four_bad_requests_no_longer_shut_the_others_out(lab, before_upgrade):
    assert before_upgrade["after_500s"] == 503
    with none_lost(lambda _: status(lab, HELLO) == 200, 1):
        assert [status(lab, DRAWS_A_500) for _ in range(8)] == [500] * 8


def test_a_second_replica_no_longer_changes_the_api(lab, before_upgrade):
    assert (before_upgrade["valid"], [status(lab, body) for body in VALID]) == ([422] * 3, [200] * 3)


@pytest.mark.usefixtures("before_upgrade")
def test_the_engine_fetches_no_url(lab):
    image = {"type": "image_url", "image_url": {"url": "http://127.0.0.1:20001/"}}
    refused = door(lab).request("/v1/chat/completions", HELLO | {"messages": [{"role": "user", "content": [image]}]})
    assert (refused[0], "media_domains" in refused[1]) == (400, True)


@pytest.mark.usefixtures("before_upgrade")
def test_only_a_short_prompt_is_scored(lab):
    body = {"model": "llm", "prompt": [5, 6, 7], "max_tokens": 1, "echo": True, "logprobs": 0}
    assert len(door(lab).json("/v1/completions", body)["choices"][0]["logprobs"]["token_logprobs"]) == 4
    assert "prompt_logprobs_limit" in door(lab).request("/v1/completions", body | {"prompt": [5] * 2049})[1]


@pytest.mark.usefixtures("before_upgrade")
def test_a_huge_schema_holds_up_no_other_client(lab):
    def asking_for(count):
        schema = {"type": "object", "properties": {f"p{number}": {"type": "string"} for number in range(count)}}
        return HELLO | {"response_format": {"type": "json_schema", "json_schema": {"name": "form", "schema": schema}}}

    refused = door(lab).request("/v1/chat/completions", asking_for(3000))
    assert (refused[0], "schema_limit" in refused[1]) == (400, True)
    assert status(lab, asking_for(100)) == 200


def test_conversations_stay_with_their_cache(lab, before_upgrade, note):
    now = cache_hits(lab, 200)
    lab.site(**pair(lab, balance="round_robin"))
    blind = cache_hits(lab, 300)
    lab.site(**pair(lab))
    then = before_upgrade["hits"]
    note(f"Cache hits: {then:.0%} with the released router, {now:.0%} now, {blind:.0%} by round_robin.")
    assert now >= then - 0.02
    assert now > blind
