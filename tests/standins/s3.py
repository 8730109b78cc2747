"""Stands in for S3, with the one folder s3://bucket/qwen. It checks no signature."""

import hashlib
from http.server import BaseHTTPRequestHandler
from urllib.parse import parse_qsl, unquote, urlsplit

from standins.background_server import BackgroundServer

MIB, SHARD = 2**20, "model.safetensors"


class Handler(BaseHTTPRequestHandler):
    def log_message(self, *_):
        pass

    def do_HEAD(self):
        self.do_GET()

    def do_GET(self):
        bucket, url = self.server, urlsplit(self.path)
        query, name = dict(parse_qsl(url.query)), unquote(url.path).removeprefix("/bucket/qwen/")
        bucket.requests.append((self.command, self.path, dict(self.headers)))
        if bucket.errors:
            status, code = bucket.errors.pop(0)
            return self.answer(status, f"<Error><Code>{code}</Code><Message>hunter2</Message></Error>".encode())
        if "list-type" in query:
            return self.list_one(query.get("prefix", ""), int(query.get("continuation-token", 0)))
        etag = bucket.etag(name)
        if bucket.heeds_if_match and self.headers.get("If-Match", etag) != etag:
            return self.answer(412, b"")
        if "partNumber" in query and bucket.tells_parts:
            return self.answer(206, bucket.parts(name)[int(query["partNumber"]) - 1], ETag=etag)
        start = int(self.headers.get("Range", "bytes=0-")[6:-1])
        body = bucket.damaged.get(name, bucket.objects[name])[start:]
        return self.answer(206 if start else 200, body, ETag=etag)

    def list_one(self, prefix, at):
        """A page for each object."""
        bucket = self.server
        names = [name for name in bucket.objects if f"qwen/{name}".startswith(prefix)][at:]
        page = "".join(
            f"<Contents><Key>qwen/{name}</Key><Size>{bucket.sizes.get(name, len(bucket.objects[name]))}</Size>"
            f"<ETag>{bucket.etag(name)}</ETag></Contents>"
            for name in names[:1]
        )
        if names[1:]:
            page += f"<IsTruncated>true</IsTruncated><NextContinuationToken>{at + 1}</NextContinuationToken>"
        self.answer(200, f"<ListBucketResult>{page}</ListBucketResult>".encode())

    def answer(self, status, body, **headers):
        self.send_response(status)
        for name, value in {"Content-Length": len(body), **headers}.items():
            self.send_header(name, value)
        self.end_headers()
        if self.command == "GET":
            is_cut = len(body) > MIB and self.server.at_a_cut
            if is_cut:
                self.server.at_a_cut()
            self.wfile.write(body[:MIB] if is_cut else body)


class Bucket(BackgroundServer):
    """`at_a_cut` has every long answer cut off after 1 MiB, and is called then. `cuts` divide the shard's upload."""

    def __init__(self, objects, address="127.0.0.1"):
        super().__init__((address, 0), Handler)
        self.url = f"http://{address}:{self.server_port}"
        self.objects, self.damaged, self.sizes, self.errors, self.requests, self.cuts = objects, {}, {}, [], [], []
        self.at_a_cut, self.heeds_if_match, self.tells_parts = None, True, True

    def parts(self, name):
        cuts = self.cuts if name == SHARD else []
        return [self.objects[name][start:end] for start, end in zip([0, *cuts], [*cuts, None], strict=True)]

    def etag(self, name):
        sums = [hashlib.md5(part).digest() for part in self.parts(name)]
        return f'"{hashlib.md5(b"".join(sums)).hexdigest()}-{len(sums)}"' if sums[1:] else f'"{sums[0].hex()}"'
