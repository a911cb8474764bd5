"""The bridge in and the proxy out. Every connection here is aimed at a listener of the test's own."""

import os
import shutil
import socket
from contextlib import closing, contextmanager, suppress
from http.client import HTTPConnection
from ipaddress import ip_address

import psutil
import pytest

from darkfactory.adapters.sandbox import Proxy
from darkfactory.adapters.sandbox.proxy import is_elsewhere
from tests.support.loopback import serving
from tests.support.repos import write
from tests.support.sandboxes import KINDS, WALLS, linux_only, output_of, sandbox_in
from tests.support.waiting import eventually


@pytest.fixture
def server():
    with serving(lambda request: (200, {}, request.body or "hello")) as running:
        yield running


@contextmanager
def proxy_to_loopback(allowed):
    """A proxy for which this machine's loopback stands in for a registry."""
    proxy = Proxy(allowed, permits=lambda address: address.is_loopback)
    with proxy.serving(socket.socket()) as port:
        yield proxy, port


def fetch(port, target, body=None, headers=None, tunnel=None):
    with closing(HTTPConnection("127.0.0.1", port, timeout=20)) as connection:
        if tunnel:
            connection.set_tunnel(*tunnel)
        connection.request("POST" if body else "GET", target, body, headers or {})
        response = connection.getresponse()
        return response.status, response.read()


def ask_proxy(request):
    """A command that sends a request line to the proxy and prints the answer."""
    return (
        'at=${http_proxy#*//}; login=$(printf %s "${at%@*}" | base64); exec 3<>/dev/tcp/127.0.0.1/${at##*:};'
        rf" printf '{request} HTTP/1.1\r\nProxy-Authorization: Basic %s\r\n\r\n' $login >&3; cat <&3"
    )


@pytest.fixture(scope="module", params=WALLS)
def sandbox(tmp_path_factory, request):
    folder = tmp_path_factory.mktemp("network")
    with sandbox_in(folder, kind=request.param, registry_hosts=("localhost",)) as opened:
        yield opened


@linux_only
def test_the_hosts_loopback_is_out_of_reach(sandbox, server):
    outcome = sandbox.run(f"exec 3<>/dev/tcp/127.0.0.1/{server.server_port}", timeout=20)
    assert "refused" in outcome.output


@pytest.mark.parametrize("kind", KINDS)
def test_the_bridge_leads_to_the_application_while_it_is_open(tmp_path, kind):
    page = bytes(range(256)) * 20_000
    write(tmp_path, {"tree/page": page})
    with sandbox_in(tmp_path, kind=kind) as sandbox:
        inner = sandbox.free_port()
        with sandbox.bridge(inner) as outer:
            with pytest.raises(ConnectionError):
                fetch(outer, "/page")
            application = sandbox.start(f"python3 -m http.server --bind 127.0.0.1 {inner}")
            eventually(lambda: "Serving" in application.output())
            assert fetch(outer, "/page") == (200, page)
            idle = socket.create_connection(("127.0.0.1", outer), timeout=20)
        with idle, suppress(ConnectionResetError):
            assert idle.recv(1) == b""


@pytest.mark.parametrize("allowed", [None, ["localhost"]])
@pytest.mark.parametrize("form", ["CONNECT localhost:{}", "GET http://localhost:{}/"])
def test_the_proxy_never_leads_to_this_machine(sandbox, server, allowed, form):
    with sandbox.registries(allowed) as proxy:
        answer = output_of(sandbox, ask_proxy(form.format(server.server_port)), env=proxy.env)
    assert answer.startswith("HTTP/1.1 403")
    assert "own machine" in answer
    assert (proxy.used, proxy.refused, server.requests) == (set(), {"localhost"}, [])
    assert [problem.rpartition(" ")[2] for problem in proxy.problems] == ["registries"]


def test_the_operators_hosts_join_the_list_and_the_way_out_closes(sandbox, server):
    listed, unlisted = (
        ask_proxy(f"CONNECT {host}:{server.server_port}") for host in ("localhost", "127.0.0.1")
    )
    with sandbox.registries([]) as proxy:
        assert "not an allowed registry" in output_of(sandbox, unlisted, env=proxy.env)
        assert "own machine" in output_of(sandbox, listed, env=proxy.env)
    assert "Connection refused" in sandbox.run(listed, timeout=20, env=proxy.env).output


def test_an_allowed_host_is_reached_by_tunnel_and_by_plain_http(server):
    body = b"wheel" * 500_000
    origin = f"localhost:{server.server_port}"
    with proxy_to_loopback(["LocalHost."]) as (proxy, port):
        assert fetch(port, "/a", body, tunnel=("localhost", server.server_port)) == (200, body)
        headers = {"Host": "other", "Proxy-Connection": "keep-alive", "Accept": "text/html"}
        assert fetch(port, f"http://{origin}/b?c=d", body, headers) == (200, body)
        assert fetch(port, f"http://127.0.0.1:{server.server_port}/")[0] == 403
    assert (proxy.used, proxy.refused) == ({"localhost"}, {"127.0.0.1"})
    _, asked = server.requests
    path, sent = asked.path, asked.headers
    assert (path, sent.get_all("Host"), sent["Accept"]) == ("/b?c=d", [origin], "text/html")
    assert "Proxy-Connection" not in sent


def test_open_tunnels_are_cut_at_both_ends_when_the_proxy_closes():
    with socket.create_server(("127.0.0.1", 0)) as registry:
        with proxy_to_loopback(None) as (_, port):
            client = socket.create_connection(("127.0.0.1", port), timeout=20)
            client.sendall(b"CONNECT 127.0.0.1:%d HTTP/1.1\r\n\r\nearly" % registry.getsockname()[1])
            far_end, _ = registry.accept()
            assert b" 200 " in client.recv(100)
            assert far_end.recv(100) == b"early"
        with client, far_end:
            assert (client.recv(1), far_end.recv(1)) == (b"", b"")


@pytest.mark.parametrize("head", [b"", b"nonsense", b"GET /path HTTP/1.1", b"CONNECT localhost:x HTTP/1.1"])
def test_a_malformed_request_is_answered(head):
    with proxy_to_loopback([]) as (_, port), socket.create_connection(("127.0.0.1", port), 20) as client:
        client.sendall(head + b"\r\n\r\n")
        assert client.recv(100).startswith(b"HTTP/1.1 400")


def test_on_a_shared_loopback_the_proxy_serves_only_its_own_setup(tmp_path, server):
    target = f"http://localhost:{server.server_port}/"
    with sandbox_in(tmp_path, kind="none") as sandbox, sandbox.registries([]) as proxy:
        port = int(proxy.env["http_proxy"].rpartition(":")[2])
        assert fetch(port, target)[0] == 407
        assert fetch(port, target, headers={"Proxy-Authorization": "Basic c2V0dXA6é"})[0] == 407
        assert "not an allowed registry" in output_of(sandbox, ask_proxy(f"GET {target}"), env=proxy.env)


def test_the_address_rule():
    local = "127.0.0.1 127.9.9.9 ::1 0.0.0.0 0.1.2.3 :: fe80::1%1 224.0.0.1 ::ffff:127.0.0.1 ::127.0.0.1"
    metadata = "169.254.169.254 ::ffff:169.254.169.254 64:ff9b::a9fe:a9fe fd00:ec2::254 100.100.100.200"
    own = [
        entry.address
        for entries in psutil.net_if_addrs().values()
        for entry in entries
        if entry.family in (socket.AF_INET, socket.AF_INET6)
    ]
    remote = ["203.0.113.7", "10.213.57.91", "2001:db8::7", "64:ff9b::cb00:7107"]
    every = [*local.split(), *metadata.split(), *own, *remote]
    assert [address for address in every if is_elsewhere(ip_address(address))] == remote


def test_index_settings_are_passed_on_without_credentials(tmp_path, monkeypatch):
    pip = (
        "[global]\nindex-url = https://mirror.example/simple\ncert = ~/company.pem\nextra-index-url =\n"
        "  https://pat:dummy-secret@private.example/simple\n  https://more.example/simple\n  file:///wheels"
    )
    npm = "@shop:registry = https://npm.example/\n//npm.example/:_authToken=dummy-secret"
    write(tmp_path / "pat", {".config/pip/pip.conf": pip, ".npmrc": npm, "company.pem": "authority"})
    for name in list(os.environ):
        if name.startswith(("PIP_", "XDG_")):
            monkeypatch.delenv(name)
    monkeypatch.setenv("HOME", str(tmp_path / "pat"))
    monkeypatch.setenv("NPM_CONFIG_REGISTRY", "https://npm.example/all/")
    monkeypatch.setenv("UV_INDEX_URL", "https://private.example/simple?token=dummy-secret")
    monkeypatch.setenv("UV_DEFAULT_INDEX", "https://pat:dummy-secret@known.example/simple")
    monkeypatch.setenv("GOPROXY", "https://machine.example")

    with sandbox_in(tmp_path) as sandbox, sandbox.registries([]) as proxy:
        assert output_of(sandbox, 'cat "$PIP_CERT"', env=proxy.env) == "authority"
    settings = {"registries": "https://:dummy-secret@known.example", "env": {"GOPROXY": "off"}}
    with sandbox_in(tmp_path, **settings) as sandbox, sandbox.registries([]) as private:
        shown = output_of(sandbox, "echo $UV_DEFAULT_INDEX $GOPROXY", env=private.env)
    assert shown == "https://known.example/simple off"
    assert proxy.env["PIP_INDEX_URL"] == "https://mirror.example/simple"
    assert proxy.env["PIP_EXTRA_INDEX_URL"] == "https://more.example/simple"
    assert proxy.env["npm_config_registry"] == "https://npm.example/all/"
    assert proxy.env["npm_config_@shop:registry"] == "https://npm.example/"
    assert "dummy-secret" not in str(proxy.env)


def test_pip_installs_and_the_hosts_that_it_used_are_enough_for_a_later_install(tmp_path):
    install = ".venv/bin/pip install --retries 0"
    with sandbox_in(tmp_path) as sandbox:
        with sandbox.registries(None) as first:
            output_of(sandbox, f"python3 -m venv .venv && {install} six", 300, env=first.env)
        with sandbox.registries([]) as closed:
            assert not sandbox.run(f"{install} idna", timeout=300, env=closed.env).ok
        with sandbox.registries(first.used) as later:
            output_of(sandbox, f"{install} idna", 300, env=later.env)
        output_of(sandbox, ".venv/bin/python -c 'import idna, six'")
    assert closed.refused
    assert closed.refused <= first.used


@pytest.mark.skipif(not shutil.which("npm"), reason="npm is not installed")
def test_npm_installs(sandbox):
    with sandbox.registries(None) as proxy:
        output_of(sandbox, "npm install --no-audit is-number@7", 300, env=proxy.env)
    assert output_of(sandbox, "node -p \"require('is-number')(7)\"") == "true"
    assert proxy.used
