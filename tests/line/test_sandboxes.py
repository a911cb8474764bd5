"""Whole runs with no fixed path for the checkout, with shared ports, and with a private registry."""

import json

from darkfactory.adapters.sandbox import SandboxSettings
from tests.support.cast import call, submit
from tests.support.loopback import serving
from tests.support.meddling import begin, faults, shell, told
from tests.support.registry import BASIC, PASSWORD, WHEEL, registry_server


def download(url):
    return f"python3 -Ic \"import urllib.request as r; r.urlretrieve('{url}', 'deps/wheel')\""


def downloading(url):
    """A configuration whose setup, like a virtualenv, works only in the folder in which it ran."""
    setup = [f"mkdir -p deps; pwd >deps/where; {download(url)}"]
    checks = ['test -s deps/wheel -a "$(cat deps/where)" = "$PWD" -a ! -e deps/tampered', "sh check.sh"]
    return {"darkfactory.toml": f"setup = {json.dumps(setup)}\nchecks = {json.dumps(checks)}"}


def test_on_sandbox_runtime_each_folder_is_set_up_once_and_from_a_private_registry(world, cast):
    look = shell(f"touch deps/tampered; git log --format=%s; cat {world.home.path}/ledger.db")
    cast.will("coder", [look, *submit({"broken": ""})], [shell("rm broken"), *submit({"a.py": ""})])
    with registry_server() as registry:
        world.sandbox = SandboxSettings(kind="sandbox-runtime", registries=registry.logins)
        begin(world, downloading(f"{registry.url}/private/pypi/{WHEEL}")).until("merge")

    assert [len(found) for found in faults(world)] == [1, 0]
    assert "first\ncat: " in told(cast, "coder")
    places = [file.read_text() for file in world.home.work(world.id).glob(f"{'?' * 32}/tree/deps/where")]
    assert len(registry.requests) == len(places) == len(set(places)) > 1


def test_a_registrys_login_is_masked_and_a_refused_one_is_explained(world, cast):
    with registry_server() as registry:
        world.sandbox = SandboxSettings(registries=registry.logins.replace("567890", "expired"))
        files = {"notes.txt": f"{PASSWORD} {BASIC}", "setup.sh": "true"}
        files["darkfactory.toml"] = 'setup = ["sh setup.sh"]\nchecks = ["true"]'
        *writes, _ = submit({"setup.sh": download(f"{registry.url}/private/npm/a")})
        cast.will("coder", [shell("cat notes.txt"), *writes, call("run_setup")], submit({"setup.sh": ":"}))
        begin(world, files).until("merge")

    assert "[masked] [masked]" in told(cast, "coder")
    assert "answered 401: the operator can check its login" in told(cast, "coder")


def test_on_shared_ports_a_service_that_is_someone_elses_is_never_used(world):
    world.sandbox = SandboxSettings(kind="none")
    with serving(lambda request: (200, {}, "")) as theirs:
        ready = f"exec 3<>/dev/tcp/127.0.0.1/{theirs.server_port}"
        config = f'checks = ["true"]\n[services.db]\nstart = "sleep 600"\nready = "{ready}"'
        asking = begin(world, {"darkfactory.toml": config}).settle().asking
    assert "write $DB_PORT in place of" in asking.text
