"""What the front door's relay lets through to an engine."""

import gzip
import json

import pytest

from ansible_collections.rackrail.vllm.plugins.module_utils.contracts.door import default_limits
from ansible_collections.rackrail.vllm.plugins.module_utils.relay.admission import admit
from ansible_collections.rackrail.vllm.plugins.module_utils.relay.refusals import Refusal

TEXT, CHAT, AUDIO = "/v1/completions", "/v1/chat/completions", "/v1/audio/transcriptions"
URL = "http://inside.example.com/a.png"
IMAGE = {"type": "image_url", "image_url": {"url": URL}}
RESPONSES_IMAGE = {"type": "input_image", "image_url": URL}
ANTHROPIC_IMAGE = {"type": "image", "source": {"type": "url", "url": URL}}
FORM = [("content-type", "multipart/form-data; boundary=edge")]


def refusal(path, body, headers=(), **limits):
    """Why the request is refused, or nothing if it passes."""
    raw = body if isinstance(body, bytes) else json.dumps(body).encode()
    try:
        admit(path, headers, raw, {**default_limits(), **limits})
    except Refusal as refused:
        return refused.message
    return ""


def chat(*parts):
    return {"messages": [{"role": "user", "content": list(parts)}]}


def form(*fields):
    parts = [('name="file"; filename="n"', "RIFF\x00\r\n\r\n9999"), *fields]
    text = "".join(f"--edge\r\nContent-Disposition: form-data; {name}\r\n\r\n{value}\r\n" for name, value in parts)
    return f"{text}--edge--\r\n".encode()


@pytest.mark.parametrize(
    "body",
    [
        *({"n": n} for n in (257, 5000.0, "5000", " 5_000 ", "0__5000", "5000.0", 10**400)),
        {"best_of": 257},
        {"n": 257, "use_beam_search": True},
        {"n": 129, "prompt": ["a", "b"]},
        {"n": 0, "prompt": [[1]] * 257},
        {"n": 129, "prompt": "a", "prompt_embeds": ["AA=="]},
        b'{"n": 1, "n": 5000}',
        b'{"\\u006e": 5e3}',
        *('{"n": 5000}'.encode(encoding) for encoding in ("utf-8-sig", "utf-16", "utf-16-be", "utf-32")),
    ],
)
def test_too_many_answers_however_they_are_spelt(body):
    assert "sequence_limit" in refusal(TEXT, body)


@pytest.mark.parametrize(
    ("path", "body"),
    [
        (TEXT, {"prompt_logprobs": 0, "prompt": [1] * 2049}),
        (TEXT, {"prompt_logprobs": 1, "prompt": [[1], [1] * 2049]}),
        (TEXT, {"echo": True, "logprobs": 0, "prompt": ["a", "é" * 1025]}),
        (TEXT, {"echo": "true", "logprobs": 1, "prompt": "a" * 2049}),
        (CHAT, {"echo": True, **chat("a" * 2049)}),
        (CHAT, {"prompt_logprobs": 1, "tools": ["a" * 2049], **chat("a")}),
    ],
)
def test_a_long_prompt_is_not_scored_unless_the_service_has_room(path, body):
    assert "prompt_logprobs_limit" in refusal(path, body)
    assert not refusal(path, body, scored_tokens=4096)


def wide(count, **each):
    return {"type": "object", "properties": {f"p{number}": {"type": "string", **each} for number in range(count)}}


def tool(schema, **keys):
    return {"type": "function", "function": {"name": "f", "parameters": schema, **keys}}


def added_tool(schema):
    return {"type": "tool_addition", "tool": {"type": "tool_definition", "definition": {"input_schema": schema}}}


@pytest.mark.parametrize("schema", [wide(1001), {"$defs": {"a": {"anyOf": [wide(1001)]}}}, {"anyOf": [wide(999)] * 20}])
@pytest.mark.parametrize(
    ("path", "body_with"),
    [
        (CHAT, lambda schema: {"response_format": {"type": "json_schema", "json_schema": {"schema": schema}}}),
        (CHAT, lambda schema: {"tools": [tool(schema)], "tool_choice": "required"}),
        (TEXT, lambda schema: {"structured_outputs": {"json": schema}}),
        (TEXT, lambda schema: {"structured_outputs": {"json": json.dumps(schema)}}),
        (TEXT, lambda schema: {"structured_outputs": {"structural_tag": json.dumps({"format": schema})}}),
        (TEXT, lambda schema: {"guided_json": json.dumps(schema)}),
        ("/v1/responses", lambda schema: {"text": {"format": {"type": "json_schema", "schema": schema}}}),
        ("/v1/messages", lambda schema: {"output_config": {"format": {"type": "json_schema", "schema": schema}}}),
        (CHAT, lambda schema: {"tools": [tool(schema), tool({}, strict=True)]}),
        (
            CHAT,
            lambda schema: {"tools": [tool(schema)], "tool_choice": {"type": "function", "function": {"name": "f"}}},
        ),
        ("/v1/responses", lambda schema: {"tools": [{"type": "function", "parameters": schema, "strict": True}]}),
        ("/v1/messages", lambda schema: {"tools": [{"input_schema": schema}], "tool_choice": {"type": "any"}}),
        ("/v1/messages", lambda schema: {**chat(added_tool(schema)), "tool_choice": {"type": "any"}}),
    ],
)
def test_a_schema_that_would_hold_up_other_clients_is_refused_wherever_it_stands(path, body_with, schema):
    assert "schema_limit" in refusal(path, body_with(schema))
    assert not refusal(path, body_with(schema), schema_properties=5000)


@pytest.mark.parametrize(
    "body",
    [
        {"structured_outputs": {"choice": [f"label-{number}" for number in range(30_000)]}},
        {"structured_outputs": {"grammar": "a" * 200_001}},
        {"guided_regex": "a" * 200_001},
        {"guided_choice": [""] * 200_001},
        {"guided_json": {"enum": list(range(10**11, 10**11 + 20_000))}},
    ],
)
def test_a_huge_grammar_is_refused(body):
    assert "over 200000 characters" in refusal(TEXT, body)


@pytest.mark.parametrize(
    "body",
    [
        {"response_format": {"json_schema": {"schema": wide(1000)}}},
        {"tools": [tool(wide(20, description="A long explanation. " * 100), strict=True)] * 128},
        {"tools": [tool(wide(20))] * 2000},
        {"tools": [tool(wide(1001))], "tool_choice": {"type": "auto"}},
        {
            "tools": [tool(wide(1001)), tool({}, name="g")],
            "tool_choice": {"type": "function", "function": {"name": "g"}},
        },
        {"tools": [tool(wide(1001), strict=True)], "tool_choice": "none"},
        {"structured_outputs": {"json": json.dumps(wide(100, description="A long explanation. " * 200))}},
        {"structured_outputs": {"choice": [f"label-{number}" for number in range(10_000)]}},
        {"structured_outputs": {"json": "{not JSON"}, "guided_json": "[" * 100_000, "tools": None},
        chat({"type": "text", "text": json.dumps(wide(20_000))}),
    ],
)
def test_large_real_schemas_and_those_that_are_not_compiled_pass(body):
    assert not refusal(CHAT, body)


def test_the_tokens_of_any_tools_can_be_counted():
    assert not refusal("/v1/messages/count_tokens", {"tools": [{"input_schema": wide(1001), "strict": True}]})


@pytest.mark.parametrize(
    ("path", "body"),
    [
        (TEXT, {"echo": True, "logprobs": 1, "max_tokens": 0, "prompt": [[100_000] * 2048] * 8}),
        (TEXT, {"echo": True, "prompt": "a" * 9999}),
        (TEXT, {"echo": False, "logprobs": 5, "prompt_logprobs": None, "prompt": "a" * 9999}),
        (TEXT, {"prompt_logprobs": 1, "prompt": []}),
        (CHAT, {"logprobs": True, "top_logprobs": 5, **chat("a" * 9999)}),
    ],
)
def test_short_prompts_and_any_answer_are_scored(path, body):
    assert not refusal(path, body)


def test_the_limit_is_the_services():
    assert [bool(refusal(CHAT, {"n": n}, sequences=1000)) for n in (1000, 1001)] == [False, True]


@pytest.mark.parametrize(
    ("path", "field"),
    [
        ("/v1/embeddings", "input"),
        ("/v1/rerank", "documents"),
        *(("/v1/score", field) for field in ("text_2", "data_1", "items")),
        *((CHAT, field) for field in ("stop", "bad_words")),
        ("/v1/messages", "stop_sequences"),
    ],
)
def test_lists_are_bounded(path, field):
    assert not refusal(path, {field: ["a"] * 2048})
    assert f"{field} has 2049 items" in refusal(path, {field: ["a"] * 2049})


@pytest.mark.parametrize("path", [TEXT, CHAT, "/v1/responses", "/v1/messages"])
@pytest.mark.parametrize("name", ["kv_transfer_params", "ec_transfer_params"])
def test_no_client_steers_a_transfer(path, name):
    assert name in refusal(path, {name: {"remote_host": "a"}})
    assert name in refusal(path, {"vllm_xargs": {name: "a"}})
    assert not refusal(path, {name: None, "vllm_xargs": {"mine": 1}})


def test_nor_by_a_requests_id():
    named = "___prefill_addr_host:a,handshake:1___decode_addr_b"
    assert "peer" in refusal(CHAT, {"request_id": named})
    assert "peer" in refusal(CHAT, {}, [("x-request-id", named)])
    assert not refusal(CHAT, {"request_id": "mine"}, [("x-request-id", "mine")])


@pytest.mark.parametrize(
    ("path", "body"),
    [
        (CHAT, chat(IMAGE)),
        (CHAT, chat({"image_url": URL})),
        (CHAT, chat({"type": "text", "uuid": "a", "video_url": {"url": URL}})),
        (CHAT, chat({"type": "audio_url", "audio_url": {"url": URL}})),
        ("/v1/responses", {"input": chat(RESPONSES_IMAGE)["messages"]}),
        ("/v1/responses", {"input": [{"type": "function_call_output", "output": [RESPONSES_IMAGE]}]}),
        ("/v1/messages", chat(ANTHROPIC_IMAGE)),
        ("/v1/messages/count_tokens", chat({"type": "tool_result", "content": [ANTHROPIC_IMAGE]})),
        ("/v1/embeddings", chat(IMAGE)),
        ("/v1/embeddings", {"input": [chat(IMAGE)["messages"]]}),
        ("/v1/score", {"text_1": "a", "text_2": {"content": [IMAGE]}}),
        ("/v1/rerank", {"query": "a", "documents": [{"content": [IMAGE]}]}),
    ],
)
def test_media_comes_only_from_the_services_domains(path, body):
    assert "from inside.example.com" in refusal(path, body)
    assert "media_domains" in refusal(path, body, media_domains=["example.com"])
    assert not refusal(path, body, media_domains=["inside.example.com"])
    assert not refusal(path, body, media_domains=["*"])


@pytest.mark.parametrize(
    ("url", "passes"),
    [
        ("data:image/png;base64,AA==", True),
        ("HTTPS://Good.example.com:8443?a=b", True),
        ("http://good.example.com@bad.example.com/", False),
        ("http://bad.example.com\\@good.example.com/", False),
        ("http://good.example.com\\@bad.example.com/", False),
        ("http://good.example.com\n.bad.example.com/", False),
        ("http://good.example.com.bad.example.com/", False),
        (" http://bad.example.com/", False),
        ("file:///etc/passwd", False),
    ],
)
def test_a_url_has_one_reading(url, passes):
    assert (not refusal(CHAT, chat({"image_url": url}), media_domains=["good.example.com"])) == passes


@pytest.mark.parametrize(
    ("body", "flag"),
    [
        (chat({"image_url": "file:///media/a.png"}), "allowed-local-media-path"),
        ({"chat_template": "{% for a in b %}"}, "trust-request-chat-template"),
        ({"chat_template_kwargs": {"chat_template": "{% for a in b %}"}}, "trust-request-chat-template"),
        (chat({"type": "image_embeds", "image_embeds": "AA=="}), "enable-mm-embeds"),
        ({"prompt_embeds": "AA=="}, "enable-prompt-embeds"),
        ({"mm_processor_kwargs": {"min_pixels": 2**34}}, "trust-request-mm-kwargs"),
        ({"media_io_kwargs": {"video": {"num_frames": -1}}}, "trust-request-mm-kwargs"),
    ],
)
def test_what_needs_a_flag_needs_it_on_every_version(body, flag):
    assert flag in refusal(CHAT, body)
    assert not refusal(CHAT, body, engine_flags=[flag])


@pytest.mark.parametrize(
    "body",
    [
        {"logit_bias": {"1000": 1}},
        {"logit_bias": {"-2000": 1}},
        {"min_tokens": "1", "stop_token_ids": [1000]},
        {"prompt": [1, -1]},
        {"prompt": [[1], [2, "-1"]]},
    ],
)
def test_a_token_id_that_would_end_an_old_engine(body):
    assert "token id" in refusal(TEXT, body, vocabulary=1000)


@pytest.mark.parametrize(
    ("path", "body"),
    [
        (TEXT, {"prompt": list(range(900)), "n": 256, "stream": None, "logprobs": None, "max_tokens": 100.0}),
        (TEXT, {"prompt": ["a - b"] * 256, "n": None, "logit_bias": {"999": -100}, "stop_token_ids": [5000]}),
        (TEXT, {"prompt": '[{",\\' * 1_100_000}),
        (TEXT, b'{"n": 5000, "n": 1}'),
        (CHAT, {"messages": [{"role": "user", "content": URL}] * 3000, "chat_template_kwargs": {"thinking": True}}),
        (CHAT, {"tools": [{"function": {"name": "a"}}, {"function": {"strict": True, "parameters": IMAGE}}]}),
        (CHAT, {"messages": [{"tool_calls": [{"function": {"arguments": IMAGE}}], "reasoning_content": URL}]}),
        (CHAT, {"documents": [{"image_url": URL}], "response_format": {"type": "structural_tag"}}),
        (CHAT, chat({"type": "image_url", "image_url": None, "uuid": "a"})),
        ("/v1/messages", chat({"type": "tool_use", "input": {"n": 5000, "content": [IMAGE], **IMAGE}})),
        ("/v1/messages", chat({"type": "text", "text": URL, "citations": [{"url": URL}]})),
        ("/v1/responses", {"input": [{"content": [{"annotations": [{"type": "url_citation", "url": URL}]}]}]}),
        ("/v1/embeddings", {"input": [1] * 8192}),
        ("/v1/rerank", {"query": URL, "documents": [URL]}),
        (CHAT, {"messages": 7, "stop": 7, "vllm_xargs": 7, "n": [], "logit_bias": 7, "input": [None]}),
    ],
)
def test_what_is_harmless_is_left_to_the_engine(path, body):
    assert not refusal(path, body, [("content-encoding", "utf-8")], vocabulary=1000)


@pytest.mark.parametrize(
    ("body", "words"),
    [
        (b"", "not valid JSON"),
        (b"n=5000", "not valid JSON"),
        (b'{"a": "\xff"}', "not valid JSON"),
        (b"[]", "JSON object"),
        (b"[" * 100_000, "nested too deeply"),
        (b'{"a": [' + b"[]," * 1_100_000 + b"[]]}", "millions"),
        (b'{"a": [' + b"1," * 4_200_000 + b"1]}", "millions"),
    ],
    ids=range(7),
)
def test_what_cannot_be_read_is_refused(body, words):
    assert words in refusal(TEXT, body)


def test_a_compressed_body():
    assert "Content-Encoding" in refusal(TEXT, gzip.compress(b"{}"), [("content-encoding", "gzip")])


def test_a_form_has_the_same_rules():
    assert not refusal(AUDIO, form(('name="n"', "2"), ("name=best_of", ""), ("name=prompt", URL)), FORM)
    for name in ('name="n"', "NAME=n", "name*=utf-8''%6e", 'name="a"; name="n"'):
        assert "sequence_limit" in refusal(AUDIO, form((name, "5000"), ('name="n"', "1")), FORM)
    assert "kv_transfer" in refusal(AUDIO, form(("name=vllm_xargs", '{"kv_transfer_params": 1}')), FORM)
    assert "1000 fields" in refusal(AUDIO, form(*[("name=a", "b")] * 1000), FORM)
    assert "last boundary" in refusal(AUDIO, form()[:-12], FORM)
    for kind in ("application/x-www-form-urlencoded", f"{FORM[0][1]}; charset=utf-16"):
        assert "multipart/form-data" in refusal(AUDIO, form(), [("content-type", kind)])
