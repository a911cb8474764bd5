"""A Python and npm registry on loopback that demands a login for everything under /private."""

import hashlib
import io
import json
import tarfile
import zipfile
from base64 import b64encode
from contextlib import contextmanager
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from urllib.parse import unquote

from darkfactory.adapters.sandbox.authority import Authority
from tests.support.loopback import in_background

PASSWORD, TOKEN = "dummy/pass@word-1234", "dummy-token-567890"
BASIC = b64encode(f"pat:{PASSWORD}".encode()).decode()
WHEEL = "shop_tax-1.0-py3-none-any.whl"


def _wheel():
    files = {
        "shop_tax.py": "RATE = 19\n",
        "shop_tax-1.0.dist-info/METADATA": "Metadata-Version: 2.1\nName: shop-tax\nVersion: 1.0\n",
        "shop_tax-1.0.dist-info/WHEEL": "Wheel-Version: 1.0\nRoot-Is-Purelib: true\nTag: py3-none-any\n",
        "shop_tax-1.0.dist-info/RECORD": "",
    }
    with zipfile.ZipFile(content := io.BytesIO(), "w") as archive:
        for name, text in files.items():
            archive.writestr(name, text)
    return content.getvalue()


def _tarball(manifest):
    with tarfile.open(fileobj=(content := io.BytesIO()), mode="w:gz") as archive:
        for name, text in {"package.json": json.dumps(manifest), "index.js": "exports.rate = 19"}.items():
            entry = tarfile.TarInfo(f"package/{name}")
            entry.size = len(text)
            archive.addfile(entry, io.BytesIO(text.encode()))
    return content.getvalue()


def _pages(url):
    # Its install script keeps the environment that it was given.
    manifest = {"name": "@shop/tax", "version": "1.0.0", "scripts": {"postinstall": "env >seen"}}
    tarball = _tarball(manifest)
    dist = {
        "tarball": f"{url}/private/npm/@shop/tax/-/tax-1.0.0.tgz",
        "shasum": hashlib.sha1(tarball).hexdigest(),
    }
    versions = {"1.0.0": manifest | {"dist": dist, "hasInstallScript": True}}
    listing = {"name": "@shop/tax", "dist-tags": {"latest": "1.0.0"}, "versions": versions}
    return {
        "/private/pypi/simple/shop-tax/": ("text/html", f'<a href="../../{WHEEL}">{WHEEL}</a>'.encode()),
        f"/private/pypi/{WHEEL}": ("application/zip", _wheel()),
        "/private/npm/@shop/tax": ("application/json", json.dumps(listing).encode()),
        "/private/npm/@shop/tax/-/tax-1.0.0.tgz": ("application/octet-stream", tarball),
        "/public": ("text/plain", b"public"),
    }


class _Handler(BaseHTTPRequestHandler):
    def do_GET(self):
        path, login = unquote(self.path), self.headers.get("Authorization")
        sent = self.rfile.read(int(self.headers.get("Content-Length", 0)))
        self.server.requests.append((self.command, self.path, self.headers, sent))
        wanted = f"Bearer {TOKEN}" if path.startswith("/private/npm") else f"Basic {BASIC}"
        kind, body = self.server.pages.get(path, ("text/plain", b""))
        refused = path.startswith("/private") and login != wanted
        self.send_response(401 if refused else 200 if body else 404)
        self.send_header("Content-Type", kind)
        self.send_header("Set-Cookie", f"session={BASIC}")
        if kind != "application/json":
            self.send_header("Content-Length", "0" if refused else str(len(body)))
        self.end_headers()
        if self.command != "HEAD" and not refused:
            self.wfile.write(body)

    do_HEAD = do_POST = do_PUT = do_DELETE = do_GET

    def log_message(self, *_):
        pass


@contextmanager
def registry_server(certificate=None):
    """With a path for its authority's `certificate`, it speaks HTTPS. `logins` is the operator's setting."""
    with ThreadingHTTPServer(("127.0.0.1", 0), _Handler) as server:
        scheme, place = "https" if certificate else "http", f"localhost:{server.server_port}"
        if certificate:
            authority = Authority()
            certificate.write_bytes(authority.certificate)
            server.socket = authority.serving("localhost").wrap_socket(server.socket, server_side=True)
        server.url, server.requests = f"{scheme}://{place}", []
        server.pages = _pages(server.url)
        server.logins = f"{scheme}://pat:dummy%2Fpass%40word-1234@{place}/private {scheme}://:{TOKEN}@{place}/private/npm/"
        with in_background(server):
            yield server
