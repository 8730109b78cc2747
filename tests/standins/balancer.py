"""Stands in for all that lies behind the gateway's relay: its HAProxy, the doors, and engines with vLLM's answers.

It counts a prompt token for each word of `prompt`. A request's `hold` stops a stream after that many tokens, until
`go_on` is set.
"""

import json
import select
import threading
from collections import Counter
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from types import SimpleNamespace


class Balancer(ThreadingHTTPServer):
    request_queue_size = 256

    def __init__(self):
        super().__init__(("127.0.0.1", 0), _Handler)
        self.seen, self.not_ready, self.door_keys = [], set(), {}
        self.go_on, self.hung_up, self.counts = threading.Event(), threading.Event(), Counter()
        threading.Thread(target=self.serve_forever, args=(0.02,), daemon=True).start()


class _Handler(BaseHTTPRequestHandler):
    protocol_version = "HTTP/1.1"

    def log_message(self, *_):
        pass

    def handle_expect_100(self):
        return not self._is_refused() and super().handle_expect_100()

    def _is_refused(self):
        service, server = self.headers["x-rackrail-service"], self.server
        if service in server.not_ready:
            self._answer(503, {}, **{"x-rackrail-unsent": "1"})
        elif self.headers["x-api-key"] != server.door_keys.get(service, f"{service}-key"):
            self._answer(401, {})
        else:
            return False
        return True

    def do_GET(self):
        body = self.rfile.read(int(self.headers["content-length"] or 0))
        if self._is_refused():
            return
        seen = SimpleNamespace(
            service=self.headers["x-rackrail-service"], path=self.path, headers=self.headers, body=body
        )
        self.server.seen.append(seen)
        fields = json.loads(body) if body and "audio" not in self.path else {}
        usage = {
            "prompt_tokens": len(fields.get("prompt", "").split()),
            "completion_tokens": fields.get("max_tokens", 0),
        }
        try:
            self._serve(fields, usage)
        except OSError:
            self.server.hung_up.set()
        self.close_connection = True

    do_POST = do_GET

    def _serve(self, fields, usage):
        if self.path == "/tokenize":
            self._answer(200, {"count": usage["prompt_tokens"]})
        elif "audio" in self.path:
            self._answer(200, {"text": "Hello", "usage": {"type": "duration", "seconds": 3}})
        elif fields.get("status"):
            self._answer(fields["status"], {"error": {}})
        elif fields.get("stream"):
            self._stream(fields, usage)
        elif "hold" in fields:
            self.rfile.read(1)
            self.server.hung_up.set()
        elif not fields.get("die"):
            self._answer(200, {"id": "resp_1", "usage": usage})

    def _answer(self, status, body, **headers):
        text = json.dumps(body).encode()
        self.send_response(status)
        for name, value in {"content-type": "application/json", "content-length": len(text), **headers}.items():
            self.send_header(name, value)
        self.end_headers()
        self.wfile.write(text)

    def _stream(self, fields, usage):
        def send(data):
            event = f"data: {data if isinstance(data, str) else json.dumps(data)}\n\n".encode()
            self.wfile.write(b"%x\r\n%s\r\n" % (len(event), event))

        self.wfile.write(b"HTTP/1.1 200 OK\r\ncontent-type: text/event-stream\r\ntransfer-encoding: chunked\r\n\r\n")
        options = fields.get("stream_options", {})
        for made in range(1, usage["completion_tokens"] + 1):
            running = {"usage": {**usage, "completion_tokens": made}} if options.get("continuous_usage_stats") else {}
            send({"choices": [{"index": 0, "text": "a" * fields.get("width", 1)}], **running})
            self.server.counts["events"] += 1
            if made == fields.get("die"):
                return
            if made == fields.get("hold"):
                self._hold()
        if options.get("include_usage"):
            send({"choices": [], "usage": usage})
        send("[DONE]")
        self.wfile.write(b"0\r\n\r\n")

    def _hold(self):
        while not self.server.go_on.is_set():
            if select.select([self.connection], [], [], 0.02)[0]:
                raise ConnectionResetError
