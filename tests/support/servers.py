"""Small local HTTP servers, for faults and for the Hub."""

import json
import threading
from contextlib import contextmanager, suppress
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer


@contextmanager
def serving(answer):
    """`answer(method, path, headers, body)` returns a status and a JSON value, or bytes, and perhaps more headers."""

    class Handler(BaseHTTPRequestHandler):
        def handle_any(self):
            body = self.rfile.read(int(self.headers.get("Content-Length", 0)))
            status, value, *more = answer(self.command, self.path, self.headers, body)
            data = value if isinstance(value, bytes) else json.dumps(value).encode()
            with suppress(ConnectionError):  # the client timed out
                self.send_response(status)
                for header in {
                    "Content-Type": "application/json",
                    "Content-Length": len(data),
                    "Retry-After-Ms": 1,
                    **dict(*more),
                }.items():
                    self.send_header(*header)
                self.end_headers()
                self.wfile.write(data)

        do_GET = do_POST = do_PUT = handle_any

        def log_message(self, *arguments):
            pass

    with ThreadingHTTPServer(("127.0.0.1", 0), Handler) as server:
        threading.Thread(target=server.serve_forever, args=[0.02], daemon=True).start()
        try:
            yield f"http://127.0.0.1:{server.server_port}"
        finally:
            server.shutdown()
