"""The small HTTP server that both services use."""

import json
import os
import traceback
from http.server import BaseHTTPRequestHandler
from socketserver import ThreadingTCPServer


class Server(ThreadingTCPServer):
    allow_reuse_address = True
    daemon_threads = True

    def handle_error(self, *_):
        """Log a request's exception as JSON too, and go on serving."""
        print(json.dumps({"level": "error", "stack": traceback.format_exc()}))


def serve(answer):
    """Listen on $PORT. `answer(path)` gives the status and the text for each request, which is logged as JSON."""

    class Handler(BaseHTTPRequestHandler):
        def do_GET(self):
            status, text = answer(self.path)
            print(json.dumps({"path": self.path, "status": status}))
            self.send_response(status)
            self.send_header("Content-Type", "text/plain; charset=utf-8")
            self.end_headers()
            self.wfile.write(f"{text}\n".encode())

        def log_request(self, *_):
            """The line of JSON takes the place of the usual log line."""

    port = int(os.environ["PORT"])
    with Server(("127.0.0.1", port), Handler) as server:
        print(f"listening on port {port}")
        server.serve_forever()
