"""Servers for the fleet's tests, all on loopback."""

import gzip
import json
import os
import ssl
import subprocess
import threading
import urllib.request
import uuid
from collections import deque
from contextlib import suppress
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from pathlib import Path
from typing import NamedTuple

import pytest
import tomlkit
from opentelemetry.proto.collector.logs.v1.logs_service_pb2 import ExportLogsServiceRequest

from scripts.opensearch import ADDRESS_VARIABLE
from tests.support.commands import need

_DIRECT = urllib.request.build_opener(urllib.request.ProxyHandler({}))


def set_fleet(home, more=None, **settings):
    Path(home).mkdir(exist_ok=True)
    Path(home, "config.toml").write_text(tomlkit.dumps({"fleet": settings} | (more or {})))


def opensearch_address():
    """This skips even in CI's plain run, since CI has a run of its own for these tests."""
    reason = "it needs OpenSearch: run `scripts/opensearch.py scripts/test -m opensearch`"
    return os.environ.get(ADDRESS_VARIABLE) or pytest.skip(reason)


def new_index():
    return f"test_{uuid.uuid4().hex}"


def http_json(address, path, body=None, method=None):
    data = body if body is None else json.dumps(body).encode()
    request = urllib.request.Request(address + path, data, {"content-type": "application/json"}, method=method)
    with _DIRECT.open(request, timeout=60) as answer:
        return json.load(answer)


class Request(NamedTuple):
    method: str
    path: str
    headers: dict
    body: bytes


class Answer(NamedTuple):
    status: int = 200
    body: bytes = b""
    headers: tuple = ()


class MockServer:
    """It gives the answers in `script` first, and after them those of `usual`. Either may be a function."""

    def __init__(self, usual, tls=None):
        self.script, self.usual, self.requests, self.answered = deque(), usual, [], []
        server = self

        class Handler(BaseHTTPRequestHandler):
            def handle_any(self):
                body = self.rfile.read(int(self.headers.get("content-length", 0)))
                headers = {name.lower(): value for name, value in self.headers.items()}
                server.requests.append(request := Request(self.command, self.path, headers, body))
                answer = server.script.popleft() if server.script else server.usual
                answer = answer(request) if callable(answer) else answer
                server.answered.append((request, answer.status))
                with suppress(OSError):
                    self.send_response(answer.status)
                    for header in (*answer.headers, ("content-length", len(answer.body))):
                        self.send_header(*header)
                    self.end_headers()
                    self.wfile.write(answer.body)

            do_GET = do_POST = do_PUT = do_DELETE = handle_any

            def log_message(self, *_):
                pass

        self._http = ThreadingHTTPServer(("127.0.0.1", 0), Handler)
        if tls:
            self._http.socket = tls.wrap_socket(self._http.socket, server_side=True)
        self.address = f"http{'s' * bool(tls)}://127.0.0.1:{self._http.server_port}"
        threading.Thread(target=self._http.serve_forever, args=(0.02,), daemon=True).start()

    def __enter__(self):
        return self

    def __exit__(self, *_):
        self._http.shutdown()
        self._http.server_close()


def forwarding_to(address):
    def forward(request):
        headers = {"content-type": request.headers.get("content-type", "application/json")}
        sent = urllib.request.Request(address + request.path, request.body or None, headers, method=request.method)
        try:
            answer = _DIRECT.open(sent, timeout=60)
        except urllib.error.HTTPError as error:
            answer = error
        with answer:
            return Answer(answer.status, answer.read(), (("content-type", "application/json"),))

    return forward


class Collector(MockServer):
    """A collector whose answers a test can choose. It decodes with OpenTelemetry's own protobuf definitions."""

    def __init__(self, tls=None):
        super().__init__(Answer(), tls)

    def records(self, name=""):
        """List the records of the requests that it accepted: each one's attributes, with its resource's."""
        found = []
        for request in [request for request, status in self.answered if status == 200]:
            body = gzip.decompress(request.body) if "content-encoding" in request.headers else request.body
            for group in ExportLogsServiceRequest.FromString(body).resource_logs:
                for record in (each for scope in group.scope_logs for each in scope.log_records):
                    facts = _table([*group.resource.attributes, *record.attributes])
                    own = {"body": _plain(record.body), "time": record.time_unix_nano / 1e9}
                    found += [facts | own | {"severity": record.severity_number}] if record.event_name == name else []
        return found

    def lines(self):
        return [each["body"] for each in self.records()]


def _table(pairs):
    return {each.key: _plain(each.value) for each in pairs}


def _plain(value):
    inner = getattr(value, kind := value.WhichOneof("value"))
    return (
        _table(inner.values)
        if kind == "kvlist_value"
        else [*map(_plain, inner.values)]
        if kind == "array_value"
        else inner
    )


def own_certificate(folder):
    """Make a server's context for 127.0.0.1, and the file with which a client can trust it."""
    certificate, key = folder / "certificate.pem", folder / "key.pem"
    words = "req -x509 -newkey ec -pkeyopt ec_paramgen_curve:P-256 -nodes -days 1 -subj /CN=test -addext"
    command = [need("openssl"), *words.split(), "subjectAltName=IP:127.0.0.1", "-keyout", key, "-out", certificate]
    subprocess.run(command, check=True, capture_output=True)
    context = ssl.SSLContext(ssl.PROTOCOL_TLS_SERVER)
    context.load_cert_chain(certificate, key)
    return context, str(certificate)
