"""Local HTTP servers: small ones for faults and for the Hub, and real programs."""

import json
import os
import signal
import subprocess
import threading
import time
from contextlib import contextmanager, suppress
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from urllib.request import urlopen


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


@contextmanager
def started(command, port, log, probe):
    """Runs a server until the block ends, which starts once the path `probe` answers."""
    url = f"http://127.0.0.1:{port}"
    with log.open("w") as file:
        process = subprocess.Popen(list(map(str, command)), stdout=file, stderr=file, start_new_session=True)
    try:
        while True:
            assert process.poll() is None, log.read_text()
            with suppress(OSError), urlopen(url + probe):
                break
            time.sleep(0.2)
        yield url
    finally:
        with suppress(ProcessLookupError):
            os.killpg(process.pid, signal.SIGKILL)
        process.wait()
