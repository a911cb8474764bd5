"""Private registries: real package managers download from one, and its login never enters the sandbox."""

import json
import socket
import sys
from contextlib import contextmanager
from pathlib import Path
from urllib.parse import urlsplit

import pytest
import requests

from darkfactory.actions.settings import operator_from_environment, typed_text_masker
from darkfactory.adapters.sandbox import Proxy
from darkfactory.adapters.sandbox.logins import parse_registries
from darkfactory.adapters.sandbox.private import PrivateRegistries
from darkfactory.adapters.sandbox.runtime import TOOLS
from darkfactory.core.errors import InputError
from tests.support.registry import BASIC, PASSWORD, TOKEN, WHEEL, registry_server
from tests.support.repos import write
from tests.support.sandboxes import KINDS, output_of, sandbox_in

PYTHON_TOOLS = Path(sys.prefix, "bin")
PROJECT = '[project]\nname = "shop"\nversion = "1"\nrequires-python = ">=3.8"\ndependencies = ["shop-tax"]\n'
MANIFEST = json.dumps({"name": "shop", "version": "1.0.0", "dependencies": {"@shop/tax": "1"}})
NODE_USE = "test -s node_modules/@shop/tax/seen && node -p \"require('@shop/tax').rate\""
# The install, a use of it, and the lock file.
MANAGERS = {
    "pip": (
        "python3 -m pip install -t lib -r requirements.txt",
        "PYTHONPATH=lib python3 -c 'import shop_tax; print(shop_tax.RATE)'",
        None,
    ),
    "uv": ("uv sync", ".venv/bin/python -c 'import shop_tax; print(shop_tax.RATE)'", "uv.lock"),
    "npm": ("npm install", NODE_USE, "package-lock.json"),
    "yarn": ("yarn install", NODE_USE, "yarn.lock"),
}


@pytest.fixture
def registry(tmp_path, monkeypatch):
    monkeypatch.setenv("SSL_CERT_FILE", str(tmp_path / "company.pem"))
    monkeypatch.delenv("PIP_FIND_LINKS", raising=False)
    with registry_server(tmp_path / "company.pem") as server:
        yield server


@pytest.fixture(scope="module")
def toolchain(tmp_path_factory):
    """uv and yarn, which are installed for the tests alone."""
    folder = tmp_path_factory.mktemp("toolchain")
    (folder / "bin").mkdir()
    programs = [(PYTHON_TOOLS / "uv").resolve(), TOOLS / "node_modules/yarn/bin/yarn"]
    for program in programs:
        (folder / "bin" / program.name).symlink_to(program)
    return tuple(map(str, [folder, programs[0].parent, TOOLS]))


@pytest.mark.parametrize("kind", KINDS)
def test_package_managers_download_and_leave_no_login_behind(tmp_path, registry, toolchain, kind):
    index = f"{registry.url}/private/pypi/simple"
    files = {
        "requirements.txt": f"--index-url {index}\nshop-tax\n",
        "pyproject.toml": f'{PROJECT}[[tool.uv.index]]\nurl = "{index}"\ndefault = true\n',
        "package.json": MANIFEST,
        ".npmrc": f"registry={registry.url}/private/npm/\n",
    }
    env = {"npm_config_registry": f"{registry.url}/private/npm/", "UV_PYTHON_DOWNLOADS": "never"}
    with sandbox_in(
        tmp_path, kind=kind, registries=registry.logins, toolchains=toolchain, env=env
    ) as sandbox:
        for name, (install, use, lock) in MANAGERS.items():
            write(tmp_path / "tree" / name, files)
            with sandbox.registries([]) as proxy:
                output_of(
                    sandbox, f"cd {name}; env >seen; cp $SSL_CERT_FILE .; {install}", 120, env=proxy.env
                )
            assert output_of(sandbox, f"cd {name}; {use}") == "19"
            assert not lock or f"{registry.url}/private/" in (tmp_path / "tree" / name / lock).read_text()

    left = [path for path in tmp_path.rglob("*") if path.is_file() and not path.is_symlink()]
    secrets = [secret.encode() for secret in (PASSWORD, "word-1234", TOKEN, BASIC, "PRIVATE KEY")]
    assert any("_cacache" in path.parts for path in left)
    assert [path for path in left for secret in secrets if secret in path.read_bytes()] == []
    assert {method for method, *_ in registry.requests} <= {"GET", "HEAD"}


@contextmanager
def client(folder, logins, allowed=()):
    """An HTTP client out here, which has what setup has."""
    with (
        sandbox_in(folder, kind="none", registries=logins) as sandbox,
        sandbox.registries(allowed) as proxy,
        requests.Session() as session,
    ):
        session.trust_env, session.verify = False, proxy.env["SSL_CERT_FILE"]
        session.proxies = dict.fromkeys(("http", "https"), proxy.env["https_proxy"])
        yield session, proxy


@pytest.mark.parametrize("secure", [True, False])
def test_the_login_only_downloads_and_only_under_its_path(tmp_path, registry, secure):
    with registry_server() as plain, client(tmp_path, f"{registry.logins} {plain.logins}") as (session, _):
        server = registry if secure else plain
        wheel = f"{server.url}/private/pypi/{WHEEL}"
        headers = {"X-HTTP-Method-Override": "DELETE", "Authorization": "Bearer mine", "Host": "other"}
        answer = session.get(wheel, headers=headers, data="more")
        assert (answer.content, answer.cookies) == (server.pages[urlsplit(wheel).path][1], {})
        assert [session.request(verb, wheel).status_code for verb in ("PUT", "POST", "DELETE")] == [405] * 3
        for path in ("/public", "/privateer", "/private/..%2fpublic"):
            assert "not an allowed registry" in session.get(server.url + path).text
    [(method, _, sent, body)] = server.requests
    assert (method, body, sent["Host"]) == ("GET", b"", urlsplit(wheel).netloc)
    assert (sent.get_all("Authorization"), sent["X-HTTP-Method-Override"]) == ([f"Basic {BASIC}"], None)


def test_the_rest_of_a_registrys_host_is_reached_without_the_login(tmp_path, registry):
    private = PrivateRegistries(parse_registries(registry.logins)[1:], [tmp_path / "company.pem"])
    write(tmp_path, {"bundle.pem": private.bundle})
    proxy = Proxy(None, permits=lambda address: address.is_loopback, private=private)
    with proxy.serving(socket.socket()), requests.Session() as session:
        session.trust_env, session.verify = False, str(tmp_path / "bundle.pem")
        session.proxies = {"https": proxy.env["https_proxy"]}
        assert session.post(f"{registry.url}/public", data="x" * 200_000).text == "public"
        assert session.get(f"{registry.url}/private/pypi/{WHEEL}").status_code == 401
    assert [(sent["Authorization"], len(body)) for *_, sent, body in registry.requests] == [
        (None, 200_000),
        (None, 0),
    ]
    assert "shorten that path" in proxy.problems[0]


@pytest.mark.parametrize("before", [0, 2**16 - 5])
def test_an_answer_that_holds_the_login_is_cut_off(tmp_path, registry, before):
    registry.pages["/private/whoami"] = ("application/json", b"x" * before + BASIC.encode())
    got = b""
    with client(tmp_path, registry.logins) as (session, proxy):
        answer = session.get(f"{registry.url}/private/whoami", stream=True)
        with pytest.raises(requests.RequestException):
            for piece in answer.iter_content(None):
                got += piece
    assert not got.strip(b"x")
    assert "held the login" in proxy.problems[0]


def test_a_wrong_login_is_explained(tmp_path, registry):
    with client(tmp_path, registry.logins.replace("1234", "4321")) as (session, proxy):
        assert session.get(f"{registry.url}/private/pypi/{WHEEL}").status_code == 403
    assert proxy.problems == [
        "localhost/private/ answered 401: the operator can check its login in the sandbox's registries"
    ]


def test_no_login_goes_to_a_server_that_cannot_prove_its_name(tmp_path, registry, monkeypatch):
    monkeypatch.delenv("SSL_CERT_FILE")
    with client(tmp_path, registry.logins) as (session, proxy):
        assert session.get(f"{registry.url}/private/pypi/{WHEEL}").status_code == 502
    assert "could not be verified" in proxy.problems[0]
    assert registry.requests == []


def test_which_addresses_a_login_is_for():
    [registry] = parse_registries("https://:token@Git.example/api/shop%2Fweb/npm")
    folder = "https://git.example/api/shop%2fweb/npm"
    covered = [
        folder,
        f"{folder}/@a%2fb?c=..",
        f"{folder}/a..b",
        "https://git.example.:443/api/shop/web/npm/a",
    ]
    upwards = [f"{folder}/{step}/user" for step in ("..", "%2e%2E", "%252e%252e", "..;", "a\\..\\..")]
    elsewhere = [f"{folder}x", folder.replace("https", "http"), folder.replace("example", "example:8443")]
    assert [url for url in covered + upwards + elsewhere if registry.covers(urlsplit(url))] == covered


def test_the_setting_comes_from_the_environment_and_stays_secret(monkeypatch):
    monkeypatch.setenv("DARKFACTORY_SANDBOX__REGISTRIES", "https://pat:dummy%2Fpass%40word-1234@a.example\n")
    settings = operator_from_environment().sandbox
    assert settings.secrets() == [PASSWORD, "dummy%2Fpass%40word-1234", BASIC]
    assert typed_text_masker().mask(f"it is {PASSWORD}") == "it is [masked]"
    assert "word-1234" not in f"{settings!r}{settings.model_dump_json()}{settings.private_registries()}"


@pytest.mark.parametrize(
    "address",
    [
        *(
            "hunter2",
            "ftp://a:hunter2@b",
            "https://hunter2@b",
            "https://a:hunter2/x@b",
            "https://a:1/hunter2@b",
        ),
        *("https://b?key=hunter2", "https://a:hunter2@", "https://:hunter2%0A@b", "https://:hunter2€@b"),
    ],
)
def test_a_malformed_address_is_refused_without_quoting_it(monkeypatch, address):
    monkeypatch.setenv("DARKFACTORY_SANDBOX__REGISTRIES", f"https://mirror.example {address}")
    with pytest.raises(InputError, match="DARKFACTORY_SANDBOX__REGISTRIES: address 2 is not") as raised:
        operator_from_environment()
    assert "hunter2" not in str(raised.value)
