"""A folder served on loopback as a public bucket is: with ranges, and a listing of its files."""

import hashlib
import threading
from contextlib import contextmanager
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from pathlib import Path
from urllib.parse import parse_qs, unquote, urlsplit
from xml.sax.saxutils import escape

PAGE_SIZE = 2


class FileServer(ThreadingHTTPServer):
    """`requests` holds each path with its Range header.

    Each entry of `faults` spoils one request for a Parquet file: "cut", "garble", or a status such as 503.
    """

    def __init__(self, folder, *, ranges=True, listing=True):
        super().__init__(("127.0.0.1", 0), _Handler)
        self.folder, self.ranges, self.listing = Path(folder), ranges, listing
        self.url = f"http://127.0.0.1:{self.server_port}"
        self.requests = []
        self.faults = []

    @property
    def downloads(self):
        return [(path, start) for path, start in self.requests if path.endswith(".parquet")]


@contextmanager
def serve_folder(folder, **options):
    with FileServer(folder, **options) as server:
        thread = threading.Thread(target=server.serve_forever, kwargs={"poll_interval": 0.01})
        thread.start()
        try:
            yield server
        finally:
            server.shutdown()
            thread.join()


class _Handler(BaseHTTPRequestHandler):
    def do_GET(self):
        address = urlsplit(self.path)
        path, query = unquote(address.path).lstrip("/"), parse_qs(address.query)
        self.server.requests.append((path, self.headers["Range"]))
        file = self.server.folder / path
        if "prefix" in query and self.server.listing:
            self.reply(200, self.listing(query["prefix"][0], query.get("marker", [""])[0]))
        elif ".." in path or not file.is_file():
            self.reply(404, b"")
        else:
            faults = self.server.faults if path.endswith(".parquet") else []
            self.send_file(file.read_bytes(), faults.pop(0) if faults else None)

    def send_file(self, content, fault):
        if isinstance(fault, int):
            return self.reply(fault, b"")
        if fault == "garble":
            content = content[::-1]
        if not (self.headers["Range"] and self.server.ranges):
            return self.reply(200, content, cut=fault == "cut")
        start = int(self.headers["Range"].removeprefix("bytes=").rstrip("-"))
        if start >= len(content):
            return self.reply(416, b"")
        span = f"bytes {start}-{len(content) - 1}/{len(content)}"
        return self.reply(206, content[start:], cut=fault == "cut", span=span)

    def reply(self, status, content, *, cut=False, span=None):
        self.send_response(status)
        self.send_header("Content-Length", str(len(content)))
        if span:
            self.send_header("Content-Range", span)
        self.end_headers()
        self.wfile.write(content[: len(content) // 2] if cut else content)

    def listing(self, prefix, marker):
        folder = self.server.folder
        files = {path.relative_to(folder).as_posix(): path for path in folder.rglob("*") if path.is_file()}
        keys = sorted(key for key in files if key.startswith(prefix) and key > marker)
        entries = "".join(
            f"<Contents><Key>{escape(key)}</Key><Size>{files[key].stat().st_size}</Size>"
            f'<ETag>"{hashlib.md5(files[key].read_bytes()).hexdigest()}"</ETag></Contents>'
            for key in keys[:PAGE_SIZE]
        )
        more = f"<IsTruncated>{str(len(keys) > PAGE_SIZE).lower()}</IsTruncated>"
        namespace = "http://doc.s3.amazonaws.com/2006-03-01"
        return f'<ListBucketResult xmlns="{namespace}">{more}{entries}</ListBucketResult>'.encode()

    def log_message(self, *_):
        pass
