"""A file host on loopback that can misbehave as real ones do."""

import threading
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer


class Host(ThreadingHTTPServer):
    def __init__(self):
        super().__init__(("127.0.0.1", 0), _Handler)
        self.url = f"http://127.0.0.1:{self.server_port}"
        self.files, self.extra_headers, self.requests = {}, {}, []
        self.faults = []  # for the next requests: a status, one with its headers, or "cut"
        threading.Thread(target=self.serve_forever, args=[0.02], daemon=True).start()

    def __exit__(self, *details):
        self.shutdown()
        self.server_close()


class _Handler(BaseHTTPRequestHandler):
    def do_GET(self):
        self.server.requests.append((self.path, dict(self.headers)))
        body = self.server.files.get(self.path.partition("?")[0])
        fault = self.server.faults.pop(0) if self.server.faults else None
        if isinstance(fault, tuple):
            self.send_response(fault[0])
            for name, value in {**fault[1], "Content-Length": "0"}.items():
                self.send_header(name, value)
            self.end_headers()
            return
        if body is None or isinstance(fault, int):
            self.send_error(fault or 404)
            return
        headers = {"ETag": f'"{len(body)}"', **self.server.extra_headers}
        start = 0
        if self.headers.get("If-Range") == headers["ETag"]:
            start = int(self.headers["Range"].removeprefix("bytes=").rstrip("-"))
        self.send_response(206 if start else 200)
        for name, value in {**headers, "Content-Length": len(body) - start}.items():
            self.send_header(name, str(value))
        self.end_headers()
        self.wfile.write(body[start : (start + len(body)) // 2 if fault == "cut" else None])

    def log_message(self, *arguments):
        pass
