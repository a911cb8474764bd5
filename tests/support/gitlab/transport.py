"""HTTP on loopback, and the faults that strike between a client and GitLab."""

import gzip
import socket
import sys
import threading
from contextlib import contextmanager, suppress
from http import HTTPStatus
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from urllib.parse import unquote

from tests.support.gitlab import api, git_http
from tests.support.gitlab.api.parameters import parse_form
from tests.support.gitlab.exchange import Record, Reply, as_json, as_text


class _Handler(BaseHTTPRequestHandler):
    protocol_version = "HTTP/1.1"
    disable_nagle_algorithm = True

    def answer(self):
        gitlab, content = self.server.gitlab, self._content()
        record, serve = self._record()
        fault = None if self.server.foreign else gitlab.faults.intercept(record)
        reply = None
        if fault is None or fault.after:
            try:
                reply = serve(gitlab, record, content)
            except Exception as crash:
                gitlab.crashes.append(crash)
                reply = as_json(500, {"message": "500 Internal Server Error"})
        if fault:
            reply = self._suffer(fault)
        elif reply.write and gitlab.faults.drops(record, reply.write):
            reply = None
        if reply is None:
            self.close_connection = True
            return
        record.status = reply.status
        self._send(reply)

    do_GET = do_HEAD = do_POST = do_PUT = do_PATCH = do_DELETE = answer

    def _record(self):
        gitlab = self.server.gitlab
        path, _, query = self.path.partition("?")
        is_api = path.startswith(f"{gitlab.root}/api/v4/")
        is_git = not is_api and path.startswith(f"{gitlab.root}/") and ".git/" in path
        path = unquote(path.removeprefix(gitlab.root).removeprefix("/api/v4"))
        record = Record(
            self.command, path, parse_form(query), gitlab.clock.now(), is_git, self.path, self.headers
        )
        own_log = gitlab.git_requests if is_git else gitlab.requests
        (self.server.requests if self.server.foreign else own_log).append(record)
        return record, api.serve if is_api else git_http.serve if is_git else lambda *_: _page(404)

    def _content(self):
        if self.headers.get("Transfer-Encoding") == "chunked":
            content = b""
            while size := int(self.rfile.readline(), 16):
                content += self.rfile.read(size + 2)[:-2]
            self.rfile.readline()
        else:
            content = self.rfile.read(int(self.headers.get("Content-Length", 0)))
        return gzip.decompress(content) if self.headers.get("Content-Encoding") == "gzip" else content

    def _suffer(self, fault):
        gitlab = self.server.gitlab
        if fault.kind == "hang":
            gitlab.stopping.wait(fault.seconds)
            return None
        if fault.kind == "redirect":
            return Reply(fault.status, headers={"Location": gitlab.elsewhere.url + self.path})
        headers = {} if fault.retry_after is None else {"Retry-After": fault.retry_after}
        if fault.status == 429:
            return as_text(429, "Retry later\n", headers)
        if fault.status > 500:
            return _page(fault.status, headers)
        return as_json(
            fault.status, {"message": f"{fault.status} {HTTPStatus(fault.status).phrase}"}, headers
        )

    def _send(self, reply):
        self.send_response(reply.status)
        for name, value in (reply.headers | {"Content-Length": len(reply.content)}).items():
            self.send_header(name, str(value))
        self.end_headers()
        if self.command != "HEAD":
            self.wfile.write(reply.content)

    def date_time_string(self, _timestamp=None):
        return super().date_time_string(self.server.gitlab.clock.now())

    def log_message(self, *_):
        pass


def _page(status, headers=None):
    page = f"<!DOCTYPE html>\n<html><body><h1>{status}</h1></body></html>\n"
    return as_text(status, page, {"Content-Type": "text/html"} | (headers or {}))


class _Listener(ThreadingHTTPServer):
    request_queue_size = 128

    def __init__(self, gitlab, context, foreign):
        super().__init__(("127.0.0.1", 0), _Handler)
        self.gitlab, self.context, self.foreign = gitlab, context, foreign
        self.url = f"{'https' if context else 'http'}://127.0.0.1:{self.server_port}"
        self.requests, self.connections = [], set()

    def get_request(self):
        connection, address = super().get_request()
        if self.context:
            connection = self.context.wrap_socket(connection, server_side=True, do_handshake_on_connect=False)
        self.connections.add(connection)
        return connection, address

    def close_request(self, request):
        self.connections.discard(request)
        super().close_request(request)

    def handle_error(self, *_):
        """A client that hangs up, or distrusts the certificate, is no crash."""
        if not isinstance(error := sys.exception(), OSError) and not self.gitlab.stopping.is_set():
            self.gitlab.crashes.append(error)


@contextmanager
def listening(gitlab, context, foreign=False):
    with _Listener(gitlab, context, foreign) as listener:
        threading.Thread(target=listener.serve_forever, args=(0.02,), daemon=True).start()
        try:
            yield listener
        finally:
            listener.shutdown()
            for connection in list(listener.connections):
                with suppress(OSError):
                    connection.shutdown(socket.SHUT_RDWR)
