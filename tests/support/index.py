"""A package index on loopback, with packages small enough to make on the spot."""

import hashlib
import io
import tarfile
import threading
import zipfile
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer


def wheel(name, version, source, *, requires=(), tag="py3-none-any"):
    info, stream = f"{name}-{version}.dist-info", io.BytesIO()
    files = {
        **(source if isinstance(source, dict) else {f"{name}.py": source}),
        f"{info}/METADATA": f"Metadata-Version: 2.1\nName: {name}\nVersion: {version}\n"
        + "".join(f"Requires-Dist: {one}\n" for one in requires),
        f"{info}/WHEEL": f"Wheel-Version: 1.0\nRoot-Is-Purelib: true\nTag: {tag}\n",
        f"{info}/RECORD": "",
    }
    with zipfile.ZipFile(stream, "w") as archive:
        for path, text in files.items():
            archive.writestr(zipfile.ZipInfo(path), text)
    return f"{name}-{version}-{tag}.whl", stream.getvalue()


def source_package(name, version, backend):
    files = {
        "PKG-INFO": f"Metadata-Version: 2.2\nName: {name}\nVersion: {version}\n",
        "pyproject.toml": f'[build-system]\nrequires=["{backend}"]\nbuild-backend="{backend}"',
    }
    stream = io.BytesIO()
    with tarfile.open(fileobj=stream, mode="w:gz") as archive:
        for path, text in files.items():
            entry = tarfile.TarInfo(f"{name}-{version}/{path}")
            entry.size = len(text)
            archive.addfile(entry, io.BytesIO(text.encode()))
    return f"{name}-{version}.tar.gz", stream.getvalue()


def build_backend(version):
    """Builds the package `built`, which tells the version of the backend that built it."""
    file, content = wheel("built", "1.0", f"BACKEND = {version!r}")
    source = f"""
import pathlib
def build_wheel(folder, config_settings=None, metadata_directory=None):
    pathlib.Path(folder, {file!r}).write_bytes({content!r})
    return {file!r}
"""
    return wheel("backend", version, source)


class Index(ThreadingHTTPServer):
    def __init__(self, path="simple", *, with_hashes=True):
        super().__init__(("127.0.0.1", 0), _Handler)
        self.url = f"http://127.0.0.1:{self.server_port}/{path}"
        self.with_hashes, self.authorization = with_hashes, None
        self.files, self.requests = {}, []
        self.serving_files = threading.Event()
        self.serving_files.set()
        threading.Thread(target=self.serve_forever, args=[0.02], daemon=True).start()

    def add(self, *packages):
        self.files.update(packages)

    def close(self):
        self.serving_files.set()
        self.shutdown()
        self.server_close()

    def handle_error(self, request, client_address):
        """A client that a test has killed leaves a broken pipe."""


class _Handler(BaseHTTPRequestHandler):
    def do_GET(self):
        self.server.requests.append(self.path)
        name = self.path.rstrip("/").rpartition("/")[2]
        if self.server.authorization not in (None, self.headers.get("Authorization")):
            self.send_error(401)
            return
        if self.path.startswith("/files/"):
            self.server.serving_files.wait()
            body = self.server.files[name]
        else:
            body = "".join(
                f'<a href="/files/{file}{self._fragment(content)}">{file}</a>'
                for file, content in self.server.files.items()
                if file.startswith(f"{name.replace('-', '_')}-")
            ).encode()
        self.send_response(200 if body else 404)
        self.send_header("Content-Type", "text/html")
        self.send_header("Content-Length", str(len(body)))
        self.end_headers()
        if self.command == "GET":
            self.wfile.write(body)

    do_HEAD = do_GET

    def _fragment(self, content):
        return f"#sha256={hashlib.sha256(content).hexdigest()}" if self.server.with_hashes else ""

    def log_message(self, *arguments):
        pass
