"""Which replica the relay names for a request."""

from collections import Counter

import pytest

from ansible_collections.rackrail.vllm.plugins.module_utils.relay.affinity import choices, key_of

ENGINES = [f"192.168.50.{number}:20000" for number in range(2, 6)]
SYSTEM = {"role": "system", "content": "Be brief. " * 100}


def key(path="/v1/chat/completions", balance="cache_aware", headers=(), **fields):
    return key_of(balance, path, headers, fields)


def user(content):
    return {"role": "user", "content": content}


def test_a_conversation_keeps_its_key_and_one_system_prompt_has_many():
    first = key(messages=[SYSTEM, user("Hello")])
    later = [SYSTEM, user([{"type": "text", "text": "Hello"}]), {"role": "assistant", "content": "Hi"}, user("And?")]
    assert key(messages=later) == first
    assert key("/v1/messages", system=SYSTEM["content"], messages=later[1:]) == first
    assert key("/v1/responses", instructions=SYSTEM["content"], input="Hello") == first
    assert len({first, key(messages=[SYSTEM, user("Goodbye")]), key(messages=[user("Hello")])}) == 3


@pytest.mark.parametrize(("start", "ends"), [("a" * 256, ["b", "c"]), (list(range(64)), [[1], [2]])])
def test_a_completion_goes_by_its_start(start, ends):
    one, other = (key("/v1/completions", prompt=start + end) for end in ends)
    assert one == other == key("/v1/completions", prompt=[start])
    assert one != key("/v1/completions", prompt=start[1:])


def test_prompt_cache_key_decides():
    assert len({key(messages=[user(text)], prompt_cache_key="mine") for text in "ab"}) == 1


def test_a_session_decides_only_with_consistent_hash():
    def keys(balance, **given):
        return len({key(balance=balance, messages=[user(text)], **given) for text in "ab"})

    for given in ({"headers": [("x-session-id", "s")]}, {"user": "u"}, {"session_params": {"session_id": "s"}}):
        assert (keys("consistent_hash", **given), keys("cache_aware", **given)) == (1, 2)


def test_some_requests_have_no_key():
    assert key("/v1/embeddings", input="a") is key(messages=7) is key("/v1/completions", prompt=[]) is None
    assert key(balance="round_robin", messages=[user("a")]) is None


def test_keys_spread_evenly_and_stay_when_another_replica_goes():
    before = {name: choices(name, ENGINES) for name in map(str, range(4000))}
    assert min(Counter(first for first, _ in before.values()).values()) > 900
    for name, (first, second) in before.items():
        assert choices(name, ENGINES[:0:-1])[0] == (second if first == ENGINES[0] else first)
