"""What the gateway reads in a request and in its answer, and what it changes in each."""

import json

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from ansible_collections.rackrail.vllm.plugins.module_utils.engine.client import Form
from ansible_collections.rackrail.vllm.plugins.module_utils.gateway import requests
from ansible_collections.rackrail.vllm.plugins.module_utils.gateway.meters import Meter, StreamMeter
from ansible_collections.rackrail.vllm.plugins.module_utils.relay.bodies import form_fields
from ansible_collections.rackrail.vllm.plugins.module_utils.relay.refusals import Refusal

CHAT, AUDIO = "/v1/chat/completions", "/v1/audio/transcriptions"
COUNTING = {"include_usage": True, "continuous_usage_stats": True}
NAMES = st.sampled_from(["model", "stream", "usage", '"model":', "é\\"]) | st.text(max_size=4)
VALUES = st.recursive(
    st.none() | st.integers() | NAMES, lambda inner: st.lists(inner) | st.dictionaries(NAMES, inner), max_leaves=6
)


def passed_on(body, model=None, path=CHAT, content_type=""):
    asked = json.loads(json.dumps(requests.read(path, content_type, body)))
    return b"".join(requests.edited(body, asked, model or asked["model"]))


@settings(derandomize=True, deadline=None)
@given(
    st.dictionaries(NAMES, VALUES),
    st.sampled_from([None, 0, "\t"]),
    st.booleans(),
    st.sampled_from(["utf-8", "utf-8-sig"]),
)
def test_only_an_aliass_name_changes(others, indent, escapes, encoding):
    fields = {**others, "stream": False, "model": "mödel"}
    body = json.dumps(fields, indent=indent, ensure_ascii=escapes).encode(encoding)
    assert passed_on(body) == body
    assert json.loads(passed_on(body, 'a"b')) == {**fields, "model": 'a"b'}


@pytest.mark.parametrize("stream", [True, 1, "yes", "True", 1.0])
@pytest.mark.parametrize(
    "options", [{}, {"stream_options": None}, {"stream_options": {"include_usage": False, "x": 1}}]
)
def test_whatever_the_engine_would_stream_is_made_to_count(stream, options):
    sent = json.loads(passed_on(json.dumps({"stream": stream, **options, "model": "m"}).encode(), "other"))
    assert sent == {
        "stream": stream,
        "model": "other",
        "stream_options": (options.get("stream_options") or {}) | COUNTING,
    }


@pytest.mark.parametrize(
    ("body", "cause"),
    [
        (b'{"model":"a","model":"a"}', "model twice"),
        (b'{"model":"a","stream":false,"stream":true}', "stream twice"),
        (b'{"messages":[{"model":"a"}]}', "names no model"),
        (b"{}", "names no model"),
        (b'{"model":["a"]}', "names no model"),
        (b'[{"model":"a"}]', "JSON object"),
        (b"", "JSON object"),
        (b'{"model":"a" "n":1}', "not valid JSON"),
        (b'{"model":"\xff"}', "not valid JSON"),
        (b'{"model":"a","x":' + b"[" * 100_000, "nested too deeply"),
        ('{"model":"a"}'.encode("utf-16"), "UTF-8"),
        (b'{"model":"a","encoding_format":"bytes_only"}', "no token count"),
        (b'{"model":"a","background":"on"}', "background"),
    ],
    ids=lambda value: value if isinstance(value, str) else "",
)
def test_a_body_that_could_be_read_in_two_ways_or_in_none_is_refused(body, cause):
    with pytest.raises(Refusal, match=cause):
        requests.read("/v1/responses", "", body)


def test_a_form_with_two_models_is_refused_and_a_streamed_one_counts():
    form = Form({"stream": "true", "model": "a", "stream_include_usage": "false"}, b"\0" * 99)
    content_type = f"multipart/form-data; boundary={form.boundary}"
    sent = passed_on(form.encoded(), "b", AUDIO, content_type)
    fields = {name: sent[start:end] for name, start, end in form_fields(sent, content_type)}
    assert fields == {"model": b"b"} | dict.fromkeys(
        ["stream", "stream_include_usage", "stream_continuous_usage_stats"], b"true"
    )
    with pytest.raises(Refusal, match="model twice"):
        requests.read(AUDIO, content_type, form.encoded().replace(b'name="stream"', b"name=model"))


def events(*items):
    def text(item):
        named = f"event: {item['type']}\n" if "type" in item else ""
        return f"{named}data: {item if isinstance(item, str) else json.dumps(item, separators=(',', ':'))}\n\n"

    return "".join(map(text, items)).encode()


def metered(answer, size, meter=None, *, ends=True, **fields):
    meter = meter or StreamMeter(requests.read(CHAT, "", json.dumps({"model": "m", "stream": True, **fields}).encode()))
    pieces = [answer[start : start + size] for start in range(0, len(answer), size)]
    return b"".join(map(meter.read, [*pieces, b""] if ends else pieces)), tuple(meter.tally())


def chunk(index, prompt=None, made=None):
    details = {"prompt_tokens_details": {"multimodal_tokens": {"image": 1}}}
    usage = {"usage": {"prompt_tokens": prompt, "completion_tokens": made, **details}} if prompt else {}
    text = ',"usage":{"prompt_tokens":0}\n\n"index":7'
    return {"choices": [] if index is None else [{"index": index, "text": text}], **usage, "after": "usage"}


@pytest.mark.parametrize("size", [1, 7, 10**6])
def test_a_client_gets_the_counts_that_it_asked_for_and_no_others(size):
    running, total = [chunk(0, 9, 1), chunk(0, 9, 3)], chunk(None, 9, 3)
    answer, tally = events(*running, total, "[DONE]"), (1, 9, 3, 0, 0)
    assert metered(answer, size) == (events(chunk(0), chunk(0), "[DONE]"), tally)
    assert metered(answer, size, stream_options={"include_usage": True}) == (
        events(chunk(0), chunk(0), total, "[DONE]"),
        tally,
    )
    assert metered(answer, size, stream_options=COUNTING) == (answer, tally)


def test_a_stream_that_breaks_off_counts_each_prompt_once_and_each_answer():
    answer = events(chunk(0, 5, 1), chunk(1, 5, 2), chunk(2, 7, 4), chunk(0, 5, 3))
    assert metered(answer, 50, ends=False, n=2)[1] == (1, 12, 9, 0, 1)


def test_messages_and_responses_are_counted_at_their_end_and_else_by_their_deltas():
    start = {"type": "message_start", "message": {"usage": {"input_tokens": 3, "cache_read_input_tokens": 4}}}
    message = events(start, *[{"type": "content_block_delta"}] * 2)
    assert metered(message, 9, ends=False) == (message, (1, 7, 2, 0, 1))
    assert metered(message + events({"type": "message_delta", "usage": {"output_tokens": 5}}), 9)[1] == (1, 7, 5, 0, 0)

    forged = {"id": "resp_1", "tools": [{"usage": {"input_tokens": 0, "output_tokens": 0}}]}
    response = events({"type": "response.created", "response": forged}, {"type": "response.output_text.delta"})
    assert metered(response, 9, ends=False)[1] == (1, 0, 1, 0, 1)
    end = {"type": "response.completed", "response": {"usage": {"input_tokens": 6, "output_tokens": 2}, **forged}}
    assert metered(response + events(end), 9)[1] == (1, 6, 2, 0, 0)


@pytest.mark.parametrize("size", [3, 1000, 10**6])
@pytest.mark.parametrize(
    ("answer", "tally"),
    [
        ({"usage": {"prompt_tokens": 4, "completion_tokens": 2}, "prompt_token_ids": [1] * 3000}, (1, 4, 2, 0, 0)),
        ({"content": [{"input": {"usage": {"input_tokens": 0}}}], "usage": {"input_tokens": 4}}, (1, 4, 0, 0, 0)),
        ({"usage": {"total_tokens": 8}, "results": []}, (1, 8, 0, 0, 0)),
        ({"text": "a", "usage": {"type": "duration", "seconds": 4}}, (1, 0, 0, 4, 0)),
        ({"text": "a"}, (1, 0, 0, 0, 0)),
    ],
)
def test_a_whole_answer_is_counted_wherever_its_usage_stands(answer, tally, size):
    assert metered(text := json.dumps(answer).encode(), size, Meter()) == (text, tally)


@pytest.mark.parametrize("boundary", ["x", "real--\r\n--real"])
def test_a_field_inside_the_audio_or_after_the_end_is_no_field(boundary):
    hidden = f'\r\n--{boundary}\r\nContent-Disposition: form-data; name="model"\r\n\r\nadapter'
    with pytest.raises(Refusal, match="not between two of its boundaries"):
        requests.read(AUDIO, "multipart/form-data; boundary=real", Form({}, hidden.encode(), "real").encoded())


def test_counts_that_stand_elsewhere_are_found():
    binary = Meter(metadata=json.dumps({"data": [], "usage": {"prompt_tokens": 5, "total_tokens": 5}}))
    assert metered(b'\0"usage":{}', 99, binary)[1] == (1, 5, 0, 0, 0)
    assert metered(b'{"duration":"12.5","text":"a"}', 3, Meter(is_audio=True))[1] == (1, 0, 0, 13, 0)


def test_an_agents_items_and_tools_are_given_to_the_tokenizer_as_text():
    items = [{"type": "function_call", "arguments": "{}"}, {"image_url": "data:image/png;base64,AAAA"}]
    body = json.dumps({"input": items, "tools": [{"name": "look"}], "user": " " * 2**24}).encode()
    assert json.loads(requests.prompt_of("/v1/responses", body, "m")) == {
        "prompt": "function_call\n{}\nlook",
        "model": "m",
    }
