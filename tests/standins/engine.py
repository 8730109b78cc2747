"""Stands in for vLLM's API where the test is of what lies in front of it: engine.py ADDRESS PORT [FOLDER]

Files in FOLDER set its mood: `crash` ends it, `garbage` spoils its answers, `hang` stops its tokens, and `busy` has it
make tokens for others while a request waits. STANDIN_MOOD gives it one for good. A request with `draw_500` gets that
status, and one with `kill` ends the engine. Only in the mood `chat` does it take chats too.
With STANDIN_RANK it is that data-parallel rank, and counts the requests that it has finished.
"""

import asyncio
import json
import os
import sys
from pathlib import Path

RIGHT = " France. Thursday, Friday, Saturday. June, July, August."
ADDRESS, PORT, FOLDER = sys.argv[1], int(sys.argv[2]), Path(*sys.argv[3:])
counts = {"generation_tokens_total": 0, "num_requests_running": 0}
responses = {}
RANK = os.environ.get("STANDIN_RANK")
if RANK:
    counts["request_success_total"] = 0


def is_in(mood):
    return (FOLDER / mood).exists() or os.environ.get("STANDIN_MOOD") == mood


async def complete(body, writer):
    counts["num_requests_running"] += 1
    while is_in("hang") or is_in("busy"):
        counts["generation_tokens_total"] += is_in("busy")
        await asyncio.sleep(0.02)
    choice = {"text": "!!!!" if is_in("garbage") else RIGHT, "asked": body, "port": PORT, "address": ADDRESS}
    usage = {"prompt_tokens": len(str(body.get("messages") or body.get("prompt"))) // 4}
    options = body.get("stream_options") or {}
    for left in reversed(range(body.get("max_tokens", 1) if body.get("stream") else 0)):
        piece = {"index": 0, "text": "a"} | ({} if left else {"finish_reason": "length"})
        usage["completion_tokens"] = usage.get("completion_tokens", 0) + 1
        event = {"choices": [piece]} | ({"usage": usage} if options.get("continuous_usage_stats") else {})
        writer.write(f"data: {json.dumps(event)}\n\n".encode())
        counts["generation_tokens_total"] += 1
        await asyncio.sleep(body.get("pace", 0))
    counts["generation_tokens_total"] += 1
    counts["num_requests_running"] -= 1
    if RANK:
        counts["request_success_total"] += 1
    if "messages" in body:
        choice |= {"message": {"content": choice["text"]}, "finish_reason": "stop"}
    if body.get("stream") and options.get("include_usage"):
        writer.write(f"data: {json.dumps({'choices': [], 'usage': usage})}\n\n".encode())
    return "data: [DONE]\n\n" if body.get("stream") else json.dumps({"choices": [choice], "usage": usage})


def respond(path, body):
    """As in vLLM, a response is stored only by the engine that made it."""
    if path != "/v1/responses":
        return responses.get(path.split("/")[3])
    if body.get("previous_response_id") not in (None, *responses):
        return None
    name = f"resp_{os.urandom(8).hex()}"
    return responses.setdefault(name, json.dumps({"id": name, "address": ADDRESS}))


async def answer(reader, writer):
    try:
        request, *lines = (await reader.readuntil(b"\r\n\r\n")).decode().split("\r\n")
        headers = dict(line.lower().split(": ", 1) for line in lines if line)
        body = json.loads(await reader.readexactly(int(headers.get("content-length", 0))) or "{}")
        path = request.split()[1]
        completes = path == "/v1/completions" or (path == "/v1/chat/completions" and is_in("chat"))
        status = 200 if completes or path in ("/health", "/metrics", "/v1/models") else 404
        stored = respond(path, body) if path.startswith("/v1/responses") else None
        status = 200 if stored else status
        status = 500 if body.get("draw_500") else status
        if body.get("kill"):
            os._exit(0)
        kind = "text/event-stream" if body.get("stream") else "application/json"
        head = f"HTTP/1.1 {status} -\r\nConnection: close\r\nContent-Type: {kind}\r\n\r\n".encode()
        if body.get("stream"):
            writer.write(head)
        text = "".join(f'vllm:{name}{{engine="{RANK or 0}"}} {count}\n' for name, count in counts.items())
        text = "" if is_in("no-statistics") else text
        text = json.dumps({"data": [{"id": "llm", "max_model_len": 512}]}) if path == "/v1/models" else stored or text
        text = await complete(body, writer) if completes else text
        writer.write(text.encode() if body.get("stream") else head + text.encode())
        await writer.drain()
    except (OSError, asyncio.IncompleteReadError):
        pass
    finally:
        writer.close()


async def main():
    await asyncio.start_server(answer, ADDRESS, PORT, backlog=4096)
    while not is_in("crash"):
        await asyncio.sleep(0.02)


if not is_in("crash"):
    asyncio.run(main())
